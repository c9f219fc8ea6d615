package jaeger

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// errors reads the errors of an answer of Jaeger's API. Each stands for something
// that was asked for and is missing, so it is damage.
func (r *reader) errors() {
	if r.d.Kind() != jsontext.KindBeginArray {
		r.d.Skip()
		return
	}
	for range r.d.Array() {
		if r.d.Kind() != jsontext.KindBeginObject {
			r.d.Skip()
			continue
		}
		var message, about string
		for name := range r.d.Object() {
			switch string(name) {
			case "msg":
				message = r.d.Str()
			case "traceID":
				about = fmt.Sprintf(" for trace %.32s", r.d.Text())
			default:
				r.d.Skip()
			}
		}
		if message != "" {
			r.batch.Sink.Warn(format.Missing(fmt.Sprintf("Jaeger reported an error%s: %.300q", about, message)))
		}
	}
}

// warnings reads those of a span. Most are about clocks and parents, which analysis sees
// for itself. One says that Jaeger left spans out.
func (r *reader) warnings() {
	if r.d.Kind() != jsontext.KindBeginArray {
		r.d.Skip()
		return
	}
	for range r.d.Array() {
		if text := r.d.Text(); bytes.HasPrefix(text, []byte("trace has more than ")) {
			r.batch.Sink.Warn(format.Missing(fmt.Sprintf("Jaeger says that a trace is partial: %.300q", text)))
		}
	}
}
