package otlp

import (
	"bytes"
	"fmt"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// An answer is what a backend says beside the spans in an envelope. Tempo has a status
// and a message there, and Jaeger's API v3 an error.
type answer struct {
	partial bool
	message string
	failure string
}

// isAnswerWithoutSpans reports whether head is all that Jaeger or Tempo says of a trace that it cannot give.
func isAnswerWithoutSpans(head []byte) bool {
	has := func(key string) bool { return jsonstream.HasKey(head, key) }
	const most = 4 << 10
	return len(head) < most && bytes.HasPrefix(head, []byte("{")) &&
		(has("error") && has("httpCode") || has("trace") && bytes.Contains(head, []byte(`"PARTIAL"`)))
}

// read reads a member of an envelope, and reports whether it is one of those.
// Lines of a log have members of these names too, of any kind.
func (a *answer) read(d *jsonstream.Decoder, name []byte) bool {
	switch string(name) {
	case "status":
		a.partial = textOrNothing(d) == "PARTIAL"
	case "message":
		a.message = textOrNothing(d)
	case "error":
		a.failure = jaegerError(d)
	default:
		return false
	}
	return true
}

// jaegerError returns the message of an error in the form that Jaeger gives it, or "".
func jaegerError(d *jsonstream.Decoder) string {
	if d.Kind() != '{' {
		d.Skip()
		return ""
	}
	message, hasCode := "", false
	for name := range d.Object() {
		hasCode = hasCode || spells(name, "httpCode")
		if string(name) == "message" {
			message = textOrNothing(d)
		} else {
			d.Skip()
		}
	}
	if !hasCode {
		return ""
	}
	return message
}

func textOrNothing(d *jsonstream.Decoder) string {
	if d.Kind() == '"' {
		return d.Str()
	}
	d.Skip()
	return ""
}

// warn passes on what the backend said, and reports whether that was anything. A status
// is Tempo's only beside a trace.
func (a *answer) warn(sink format.Sink, hasTrace bool) bool {
	switch {
	case a.failure != "":
		sink.Warn(format.Missing(fmt.Sprintf("Jaeger reported an error: %.300q", a.failure)))
	case a.partial && hasTrace && a.message == "":
		sink.Warn(format.Missing("Tempo says that the trace is partial"))
	case a.partial && hasTrace:
		sink.Warn(format.Missing(fmt.Sprintf("Tempo says that the trace is partial: %.300q", a.message)))
	default:
		return false
	}
	return true
}
