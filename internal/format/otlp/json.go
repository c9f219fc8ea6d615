package otlp

import (
	"fmt"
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
	return jsonstream.Read(src, r.limits, warnings, r.Record)
}

// Record implements [jsonstream.RecordReader].
func (r *reader) Record(d *jsonstream.Decoder) { transcoder{r, d}.envelope() }

// Finish implements [jsonstream.RecordReader].
func (r *reader) Finish() error { return r.finish(nil) }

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
		t.d.SkipUnknown()
	}
}

// object reads an object, which is a ResourceSpans if it has the members of one.
func (t transcoder) object() {
	var (
		body         int // Where the body of the ResourceSpans starts, once it is open.
		members      int
		known, spans bool
		said         answer
		unknown      string // The last member that belongs nowhere.
	)
	for name := range t.d.Object() {
		members++
		if f := named(wire.ResourceSpansMessage, name); f != nil {
			if body == 0 {
				t.buf, body = wire.Open(t.buf[:0], wire.RequestItem)
			}
			spans = spans || f.Repeated
			t.field(f)
			continue
		}
		if said.read(t.d, name) {
			continue
		}
		if t.member(name, body == 0) {
			known = true
			continue
		}
		unknown = t.stray(name)
	}
	if body != 0 && !known && unknown != "" {
		t.sink.Warn(format.UnknownField("resourceSpans." + unknown))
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

// stray passes over a member that belongs in no envelope, and returns its name.
func (t transcoder) stray(name []byte) string {
	text := fmt.Sprintf("%.40s", name)
	t.d.Skip()
	if spells([]byte(text), "endTimeUnixNano") {
		t.d.Damagef("left out a span that is in no list of scopeSpans")
	}
	return text
}

// member reads a member of an envelope. It reports false, and reads nothing, if
// the member does not belong in one.
func (t transcoder) member(name []byte, mayNest bool) bool {
	is := func(names ...string) bool {
		for _, want := range names {
			if spells(name, want) {
				return true
			}
		}
		return false
	}
	switch {
	case mayNest && is("resourceSpans", "batches", "result", "trace"):
		t.envelope()
		return true
	case is("resourceMetrics", "scopeMetrics"):
		t.metrics++
	case is("resourceLogs", "scopeLogs"):
		t.logs++
	default:
		return false
	}
	t.d.Skip()
	return true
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
			t.unknown(f.Message, name)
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
