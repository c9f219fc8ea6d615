package explain

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// Message returns why a span failed: in its own words or else by a code. It is empty
// if the span does not say.
func Message(s spantree.Span) string {
	if words := wordsOf(s); words != "" {
		return words
	}
	attributes := s.Attributes()
	if code := httpStatus(attributes); code >= 400 {
		return "HTTP " + strconv.Itoa(code)
	}
	if code, _ := strconv.Atoi(firstText(attributes, "rpc.grpc.status_code")); code > 0 && code < len(grpcCodes) {
		return "gRPC " + grpcCodes[code]
	}
	return firstText(attributes, "error.type", "rpc.response.status_code")
}

// grpcCodes names gRPC's status codes, by number.
var grpcCodes = []string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
	"INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// httpStatus returns the code of an HTTP answer, or 0. Some tracers write it as text.
func httpStatus(attributes spantree.Attributes) int {
	code, _ := strconv.Atoi(firstText(attributes, "http.response.status_code", "http.status_code"))
	return code
}

// wordsOf returns a span's status message, with what it last threw or logged as an error.
func wordsOf(s spantree.Span) string {
	var thrown, logged string
	for e := range s.Events() {
		thrown = cmp.Or(firstText(e.Attributes, "exception.message", "exception.type"), thrown)
		if isError(e) {
			logged = cmp.Or(errorText(e.Attributes), firstText(e.Attributes, "message", "log.message"), e.Name, logged)
		}
	}
	if logged == "error" || logged == "exception" {
		logged = ""
	}
	status := strings.TrimSpace(s.Details().StatusMessage)
	detail := cmp.Or(thrown, logged, errorText(s.Attributes()))
	switch {
	case strings.Contains(status, detail):
		return status
	case strings.Contains(detail, status):
		return detail
	}
	return status + " (" + detail + ")"
}

// errorKeys are the attributes in which loggers give an error's text.
var errorKeys = []string{"error.message", "error.msg", "error.object", "error", "err"}

func errorText(attributes spantree.Attributes) string {
	for _, key := range errorKeys {
		// In OpenTracing, "error" is a flag.
		v, _ := attributes.Get(key)
		if text := strings.TrimSpace(v.Str()); text != "" && text != "true" && text != "false" {
			return text
		}
	}
	return ""
}

// levelKeys are the attributes in which loggers give a line's severity.
var levelKeys = []string{"level", "log.level", "log.severity", "severity"}

// isError reports whether an event is an exception, or a log line about an error.
func isError(e spantree.Event) bool {
	level := strings.ToLower(firstText(e.Attributes, levelKeys...))
	return e.Name == "exception" || e.Name == "error" ||
		slices.Contains([]string{"error", "fatal", "panic", "critical"}, level) ||
		errorText(e.Attributes) != "" || firstText(e.Attributes, "exception.message") != ""
}

// firstText returns the value of the first of the keys that has one.
func firstText(attributes spantree.Attributes, keys ...string) string {
	for _, key := range keys {
		v, _ := attributes.Get(key)
		if text := strings.TrimSpace(v.String()); text != "" {
			return text
		}
	}
	return ""
}
