package explain

import (
	"cmp"
	"slices"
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
	if code := firstText(attributes, "http.response.status_code", "http.status_code"); code >= "400" {
		return "HTTP " + code
	}
	if code := firstText(attributes, "rpc.grpc.status_code"); code != "" && code != "0" {
		return "gRPC status " + code
	}
	return firstText(attributes, "error.type", "rpc.response.status_code")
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
