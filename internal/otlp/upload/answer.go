package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// A Verdict is what became of a request.
type Verdict uint8

// The verdicts.
const (
	// Taken says that the backend has the request, but for [Answer.Rejected].
	Taken Verdict = iota
	// TryAgain is what OTLP calls retryable, and any failure to reach the backend.
	TryAgain
	// TooLarge says that smaller requests may be taken.
	TooLarge
	// Refused says that the request will never be taken.
	Refused
	// Unknown is a failure that does not say whether the backend has any of the request.
	Unknown
)

// An Answer is what the error of an export means.
type Answer struct {
	Verdict Verdict
	// Pause is how long the backend asks to be left alone.
	Pause time.Duration
	// Rejected counts the spans that the backend left out of a request that it took.
	Rejected int64
}

// AnswerOf reads the error of a client or an exporter, and all errors that it wraps.
func AnswerOf(err error) Answer {
	if err == nil {
		return Answer{Verdict: Taken}
	}
	if answer, found := findAnswer(err); found {
		return answer
	}
	_, isNetwork := errors.AsType[net.Error](err) // So is a *url.Error, and a deadline.
	_, isSystem := errors.AsType[syscall.Errno](err)
	isCut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
	if isNetwork || isSystem || isCut {
		return Answer{Verdict: TryAgain}
	}
	return Answer{Verdict: Unknown}
}

// findAnswer searches err and what it wraps, outermost first.
func findAnswer(err error) (Answer, bool) {
	if err == nil {
		return Answer{}, false
	}
	for _, read := range []func(error) (Answer, bool){readPrivateType, readGRPCStatus, readText} {
		if answer, found := read(err); found {
			return answer, true
		}
	}
	wrapped := []error{errors.Unwrap(err)}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		wrapped = joined.Unwrap()
	}
	for _, inner := range wrapped {
		if answer, found := findAnswer(inner); found {
			return answer, true
		}
	}
	return Answer{}, false
}

// readPrivateType knows the official clients' own types of error by their fields.
func readPrivateType(err error) (Answer, bool) {
	v := reflect.ValueOf(err)
	switch {
	case v.Type() == reflect.TypeFor[falseSuccessError]():
		return Answer{Verdict: Refused}, true
	case v.Kind() != reflect.Struct || !strings.HasPrefix(v.Type().PkgPath(), officialPackages):
		return Answer{}, false
	}
	if rejected := v.FieldByName("RejectedItems"); rejected.CanInt() {
		return Answer{Verdict: Taken, Rejected: max(rejected.Int(), 0)}, true
	}
	if throttle := v.FieldByName("throttle"); throttle.CanInt() {
		return Answer{Verdict: TryAgain, Pause: time.Duration(throttle.Int())}, true
	}
	return Answer{}, false
}

// These match the failures that the official clients report only in words.
var (
	tooLargeText = regexp.MustCompile(`^(failed to send to \S+: 413|request (body|message) too large)`)
	refusedText  = regexp.MustCompile(`^failed to send to \S+: \d{3}`)
)

func readText(err error) (Answer, bool) {
	switch text := err.Error(); {
	case tooLargeText.MatchString(text):
		return Answer{Verdict: TooLarge}, true
	case refusedText.MatchString(text):
		return Answer{Verdict: Refused}, true
	}
	return Answer{}, false
}

type falseSuccessError string

func (e falseSuccessError) Error() string { return string(e) }

// FalseSuccess returns an error for an answer that the official HTTP client
// would take for delivery, or follow to one, though the spans are lost.
func FalseSuccess(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		// Unlike 307 and 308, these are followed by a GET without a body.
		return falseSuccessError(fmt.Sprintf(
			"%s: following it to %q would drop the spans; if that is the endpoint, name it",
			resp.Status, resp.Header.Get("Location")))
	}
	// A web UI answers any path with its page.
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode < http.StatusMultipleChoices && mediaType == "text/html" && resp.ContentLength != 0 {
		return falseSuccessError(
			"the answer is a web page, so this is no OTLP endpoint; those are usually on port 4318")
	}
	return nil
}
