// Package stdouttrace reads what the Go SDK's stdouttrace exporter prints.
package stdouttrace

import (
	"io"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

// Detect reports whether head holds a span as the exporter prints it.
func Detect(head []byte) bool {
	return jsonstream.HasKey(head, "SpanContext") && jsonstream.HasKey(head, "TraceID")
}

// Read reads spans, which follow one another or are in an array.
func Read(src io.Reader, opt format.Options, sink format.Sink) error {
	r := reader{batch: format.Batcher{Sink: sink}}
	err := jsonstream.Read(src, opt.Limits, sink, func(d *jsonstream.Decoder) {
		r.d = d
		if d.Kind() == '{' {
			r.span()
			return
		}
		for range d.Records() {
			r.span()
		}
	})
	if err != nil {
		return err
	}
	if r.foreign > 0 {
		sink.Warn(format.Note("skipped " + termtext.Count(r.foreign, "record") + " of JSON other than spans"))
	}
	return r.batch.Flush()
}

type reader struct {
	d     *jsonstream.Decoder
	batch format.Batcher
	// foreign counts the logs and metrics that share the standard output.
	foreign int
}

func (r *reader) span() {
	resource, scope := pcommon.NewMap(), ptrace.NewScopeSpans()
	s := scope.Spans().AppendEmpty()
	var self, parent spanContext
	for name := range r.d.Object() {
		switch string(name) {
		case "Name":
			s.SetName(r.d.Str())
		case "SpanContext":
			self = r.context()
		case "Parent":
			parent = r.context()
		case "SpanKind":
			s.SetKind(ptrace.SpanKind(min(r.d.Uint(), math.MaxInt32)))
		case "StartTime":
			s.SetStartTimestamp(r.time())
		case "EndTime":
			s.SetEndTimestamp(r.time())
		case "Attributes":
			r.attributes(s.Attributes())
		case "Events":
			for range r.d.Array() {
				r.event(s.Events().AppendEmpty())
			}
		case "Links":
			for range r.d.Array() {
				r.link(s.Links())
			}
		case "Status":
			r.status(s.Status())
		case "DroppedAttributes":
			s.SetDroppedAttributesCount(r.count())
		case "DroppedEvents":
			s.SetDroppedEventsCount(r.count())
		case "DroppedLinks":
			s.SetDroppedLinksCount(r.count())
		case "Resource":
			r.attributes(resource)
		case "InstrumentationScope", "InstrumentationLibrary":
			if scope.Scope().Name() == "" {
				r.scope(scope)
			} else {
				r.d.Skip()
			}
		default:
			r.d.Skip()
		}
	}
	switch {
	case r.d.Failed() || self.bad || parent.bad:
	case !self.present:
		r.foreign++
	default:
		s.SetTraceID(self.trace)
		s.SetSpanID(self.span)
		s.SetParentSpanID(parent.span)
		s.TraceState().FromRaw(self.state)
		s.SetFlags(wire.Flags(trace.TraceFlags(self.flags[0]), parent.remote))
		r.d.Deliver(func() error { return r.batch.Add(resource, scope) })
	}
}

type spanContext struct {
	trace                pcommon.TraceID
	span                 pcommon.SpanID
	state                string
	flags                [1]byte
	remote, present, bad bool
}

func (r *reader) context() spanContext {
	c := spanContext{present: true}
	for name := range r.d.Object() {
		switch string(name) {
		case "TraceID":
			c.bad = !r.d.HexID(c.trace[:], "trace id") || c.bad
		case "SpanID":
			c.bad = !r.d.HexID(c.span[:], "span id") || c.bad
		case "TraceFlags":
			r.d.HexID(c.flags[:], "trace flags")
		case "TraceState":
			c.state = r.d.Str()
		case "Remote":
			c.remote = string(r.d.Text()) == "true"
		default:
			r.d.Skip()
		}
	}
	return c
}

func (r *reader) count() uint32 { return uint32(min(r.d.Uint(), math.MaxUint32)) }

// time reads a time. Go's zero time, which WithoutTimestamps prints, is 0.
func (r *reader) time() pcommon.Timestamp {
	text := r.d.Str()
	t, err := time.Parse(time.RFC3339Nano, strings.Replace(text, " ", "T", 1))
	if err != nil && text != "" {
		r.d.Damagef("%.40q is not a time in RFC 3339", text)
	}
	if t.IsZero() {
		return 0
	}
	if t.Unix() < 0 || t.After(time.Unix(0, math.MaxInt64)) {
		r.d.Damagef("%.40q lies outside the years 1970 to 2262", text)
		return 0
	}
	return pcommon.NewTimestampFromTime(t)
}

func (r *reader) event(e ptrace.SpanEvent) {
	for name := range r.d.Object() {
		switch string(name) {
		case "Name":
			e.SetName(r.d.Str())
		case "Time":
			e.SetTimestamp(r.time())
		case "Attributes":
			r.attributes(e.Attributes())
		case "DroppedAttributeCount":
			e.SetDroppedAttributesCount(r.count())
		default:
			r.d.Skip()
		}
	}
}

func (r *reader) link(links ptrace.SpanLinkSlice) {
	link := ptrace.NewSpanLink()
	var to spanContext
	for name := range r.d.Object() {
		switch string(name) {
		case "SpanContext":
			to = r.context()
		case "Attributes":
			r.attributes(link.Attributes())
		case "DroppedAttributeCount":
			link.SetDroppedAttributesCount(r.count())
		default:
			r.d.Skip()
		}
	}
	if to.present && !to.bad {
		link.SetTraceID(to.trace)
		link.SetSpanID(to.span)
		link.TraceState().FromRaw(to.state)
		link.SetFlags(wire.Flags(trace.TraceFlags(to.flags[0]), to.remote))
		link.MoveTo(links.AppendEmpty())
	}
}

func (r *reader) status(status ptrace.Status) {
	for name := range r.d.Object() {
		switch string(name) {
		case "Code":
			// The Go API numbers the codes otherwise than OTLP.
			switch string(r.d.Text()) {
			case "Error", "1":
				status.SetCode(ptrace.StatusCodeError)
			case "Ok", "2":
				status.SetCode(ptrace.StatusCodeOk)
			}
		case "Description":
			status.SetMessage(r.d.Str())
		default:
			r.d.Skip()
		}
	}
}

func (r *reader) scope(ss ptrace.ScopeSpans) {
	for name := range r.d.Object() {
		switch string(name) {
		case "Name":
			ss.Scope().SetName(r.d.Str())
		case "Version":
			ss.Scope().SetVersion(r.d.Str())
		case "SchemaURL":
			ss.SetSchemaUrl(r.d.Str())
		case "Attributes":
			r.attributes(ss.Scope().Attributes())
		default:
			r.d.Skip()
		}
	}
}
