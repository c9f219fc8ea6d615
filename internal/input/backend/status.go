package backend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/spanmark/spanmark/internal/format"
)

// A StatusError is a response that is no success.
type StatusError struct {
	Code int
	// Message is what the body says, as text.
	Message string
}

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code)))
	if e.Message != "" {
		text += fmt.Sprintf(": %.300q", e.Message)
	}
	if e.Code == http.StatusUnauthorized {
		text += "; --header gives it a token or a tenant"
	}
	return text
}

// maxErrorBytes is how much of a failure's body is read, packed and unpacked.
const maxErrorBytes = 64 << 10

func newStatusError(resp *http.Response, header Header) *StatusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // What came is worth showing.
	return &StatusError{Code: resp.StatusCode, Message: header.Hide(messageIn(textOf(body)))}
}

// textOf returns the start of a body, unpacked, or "" if that is not text.
func textOf(body []byte) string {
	var (
		content io.Reader = bytes.NewReader(body)
		err     error
	)
	switch {
	case bytes.HasPrefix(body, []byte("\x1f\x8b")):
		content, err = gzip.NewReader(content)
	case format.IsZstd(body):
		// Reading in step with its caller, the decoder holds nothing that needs closing.
		content, err = format.Limits{}.NewZstd(content)
	default:
		if deflated, err := zlib.NewReader(bytes.NewReader(body)); err == nil {
			content = deflated
		}
	}
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(content, maxErrorBytes)) // It may have been cut.
	if !strings.HasPrefix(http.DetectContentType(text), "text/") {
		return ""
	}
	return string(text)
}

var markup = regexp.MustCompile(`(?is)<(?:style|script|title)\b.*?</(?:style|script|title)>|<[^>]*>`)

// messageIn returns what a body says, on one line: without Jaeger's JSON around it, or a page's markup.
func messageIn(body string) string {
	var answer struct {
		Errors []struct{ Msg string }
		Error  struct{ Message string }
	}
	if json.Unmarshal([]byte(body), &answer) == nil {
		messages := []string{answer.Error.Message}
		for _, e := range answer.Errors {
			messages = append(messages, e.Msg)
		}
		body = cmp.Or(strings.Trim(strings.Join(messages, "; "), "; "), body)
	}
	if strings.HasPrefix(strings.TrimSpace(body), "<") {
		body = markup.ReplaceAllString(body, " ")
	}
	return strings.Join(strings.Fields(body), " ")
}
