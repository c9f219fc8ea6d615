package otlp

import (
	"io"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A transcoder turns JSON into encoded ResourceSpans messages in reader.buf.
type transcoder struct {
	*reader
	d *jsonstream.Decoder
}

func (r *reader) readJSON(src io.Reader, warnings format.Sink) error {
	return jsonstream.Read(src, r.limits, warnings, func(d *jsonstream.Decoder) {
		transcoder{r, d}.envelope()
	})
}

// envelope reads a request, or whatever programs put around or in place of one.
func (t transcoder) envelope() {
	switch t.d.Kind() {
	case '[':
		for range t.d.Records() {
			t.envelope()
		}
	case '{':
		t.object()
	default:
		t.d.Skip()
	}
}

// object reads an object, which is a ResourceSpans if it has the members of one.
func (t transcoder) object() {
	var (
		body         int // Where the body of the ResourceSpans starts, once it is open.
		members      int
		known, spans bool
		said         answer
	)
	for name := range t.d.Object() {
		members++
		if f := named(wire.ResourceSpansMessage, name); f != nil {
			if body == 0 {
				t.buf, body = wire.Open(t.buf[:0], wire.RequestItem)
			}
			spans = spans || f.Repeated
			t.field(f)
		} else if !said.read(t.d, name) && t.member(name, body == 0) {
			known = true
		}
	}
	if said.warn(t.sink, known) {
		known = true
	}
	if spans {
		t.buf = wire.Close(t.buf, body)
		t.d.Deliver(func() error { return t.add(t.buf, t.d.Offset()) })
	} else if !known && members > 0 && body == 0 && !t.d.Failed() {
		t.foreign++
	}
}

// member reads a member of an envelope, and reports whether it belongs in one.
func (t transcoder) member(name []byte, mayNest bool) bool {
	is := func(names ...string) bool {
		for _, want := range names {
			if spells(name, want) {
				return true
			}
		}
		return false
	}
	known := true
	switch {
	case mayNest && is("resourceSpans", "batches", "result", "trace"):
		t.envelope()
		return true
	case is("resourceMetrics", "scopeMetrics"):
		t.metrics++
	case is("resourceLogs", "scopeLogs"):
		t.logs++
	default:
		known = false
	}
	t.d.Skip()
	return known
}

// field transcodes a member's value, and reports whether the message that
// holds it still makes sense.
func (t transcoder) field(f *wire.Member) bool {
	if !f.Repeated {
		return t.value(f)
	}
	if f.Message == wire.SpanMessage || f.Message == wire.ScopeSpansMessage {
		for range t.d.Records() {
			t.value(f)
		}
		return true
	}
	for range t.d.Array() {
		t.value(f)
	}
	return true
}

func (t transcoder) value(f *wire.Member) bool {
	if t.d.Kind() == 'n' && !f.Repeated {
		t.d.Skip()
		return true
	}
	if f.Kind != wire.KindMessage {
		return t.scalar(f)
	}
	start, body, sound := len(t.buf), 0, true
	if f.Message == wire.SpanMessage && t.d.Kind() != '{' {
		sound = false // Object reports it.
	}
	t.buf, body = wire.Open(t.buf, f.Tag)
	for name := range t.d.Object() {
		if inner := named(f.Message, name); inner == nil {
			t.d.Skip()
		} else if !t.field(inner) {
			sound = false
		}
	}
	// A ScopeSpans that is cut short is worth keeping, for the spans before the cut.
	if !sound || t.d.Failed() && f.Message != wire.ScopeSpansMessage {
		t.buf = t.buf[:start]
		return true
	}
	t.buf = wire.Close(t.buf, body)
	if err := t.limits.CheckRecord(int64(len(t.buf))); err != nil {
		t.d.Deliver(func() error { return err })
	}
	return true
}
