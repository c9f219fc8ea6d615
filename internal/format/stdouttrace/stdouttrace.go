// Package stdouttrace reads what the Go SDK's stdouttrace exporter prints.
package stdouttrace

import (
	"io"
	"math"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/logscan"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

// Detect reports whether head holds a span as the exporter prints it.
func Detect(head []byte) bool {
	return jsonstream.HasKey(head, "SpanContext") && jsonstream.HasKey(head, "TraceID")
}

// Format is the exporter's output: spans that follow one another or are in an array.
var Format = jsonstream.Format{
	Form: logscan.Form{
		Signatures: []string{"SpanContext.SpanID Parent.", "SpanContext.SpanID StartTime", "SpanContext.SpanID Events"},
		Telltales: []string{
			"SpanKind", "DroppedLinks", "ChildSpanCount", "InstrumentationScope", "InstrumentationLibrary",
		},
	},
	NewReader: func(_ format.Options, sink format.Sink) jsonstream.RecordReader {
		return &reader{batch: format.Batcher{Sink: sink}}
	},
}

// Read reads the exporter's output.
func Read(src io.Reader, opt format.Options, sink format.Sink) error {
	return Format.Read(src, opt, sink)
}

// Record implements [jsonstream.RecordReader].
func (r *reader) Record(d *jsonstream.Decoder) {
	r.d = d
	if d.Kind() == '{' {
		r.span()
		return
	}
	for range d.Records() {
		r.span()
	}
}

// Finish implements [jsonstream.RecordReader].
func (r *reader) Finish() error {
	if r.foreign > 0 {
		r.batch.Sink.Warn(format.Note("skipped " + termtext.Count(r.foreign, "record") + " of JSON other than spans"))
	}
	return r.batch.Flush()
}

type reader struct {
	d     *jsonstream.Decoder
	batch format.Batcher
	// foreign counts the objects in an array of spans that are none.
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
			s.SetStartTimestamp(r.d.Time())
		case "EndTime":
			s.SetEndTimestamp(r.d.Time())
		case "Attributes":
			r.attributes(s.Attributes())
		case "Events", "MessageEvents":
			for range r.d.Array() {
				r.event(s.Events().AppendEmpty())
			}
		case "Links":
			for range r.d.Array() {
				r.link(s.Links())
			}
		case "Status":
			r.status(s.Status())
		case "DroppedAttributes", "DroppedAttributeCount":
			s.SetDroppedAttributesCount(r.count())
		case "DroppedEvents", "DroppedMessageEventCount":
			s.SetDroppedEventsCount(r.count())
		case "DroppedLinks", "DroppedLinkCount":
			s.SetDroppedLinksCount(r.count())
		case "Resource":
			r.attributes(resource)
		case "InstrumentationScope", "InstrumentationLibrary":
			if scope.Scope().Name() == "" {
				r.scope(scope)
			} else {
				r.d.Skip()
			}
		case "ChildSpanCount":
			r.d.Skip()
		default:
			r.oldMember(s, &parent, name)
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

// oldMember reads a member that spans had before release 1.0 of the SDK.
func (r *reader) oldMember(s ptrace.Span, parent *spanContext, name []byte) {
	switch string(name) {
	case "ParentSpanID":
		parent.bad = !r.d.HexID(parent.span[:], "span id")
	case "HasRemoteParent":
		parent.remote = r.isTrue()
	case "StatusMessage":
		s.Status().SetMessage(r.d.Str())
	case "StatusCode":
		code := r.d.Str()
		if code == "2" {
			// At first the codes were gRPC's, where this is an error. Later it was Ok.
			r.d.Damagef("the status code 2 can mean Ok or Error, and is left unset")
			return
		}
		r.setCode(s.Status(), code)
	default:
		r.d.SkipUnknown()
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
		r.contextMember(&c, name)
	}
	return c
}

func (r *reader) contextMember(c *spanContext, name []byte) {
	switch string(name) {
	case "TraceID":
		c.bad = !r.d.HexID(c.trace[:], "trace id") || c.bad
	case "SpanID":
		c.bad = !r.d.HexID(c.span[:], "span id") || c.bad
	case "TraceFlags":
		if r.d.Kind() == '0' {
			c.flags[0] = byte(r.d.Uint()) // Before release 1.0 they were a number.
		} else {
			r.d.HexID(c.flags[:], "trace flags")
		}
	case "TraceState":
		c.state = r.d.Str()
	case "Remote":
		c.remote = r.isTrue()
	default:
		r.d.SkipUnknown()
	}
}

func (r *reader) isTrue() bool {
	text := string(r.d.Text())
	if text != "true" && text != "false" && text != "" {
		r.d.Damagef("%.40q is neither true nor false", text)
	}
	return text == "true"
}

func (r *reader) count() uint32 { return uint32(min(r.d.Uint(), math.MaxUint32)) }

func (r *reader) event(e ptrace.SpanEvent) {
	for name := range r.d.Object() {
		switch string(name) {
		case "Name":
			e.SetName(r.d.Str())
		case "Time":
			e.SetTimestamp(r.d.Time())
		case "Attributes":
			r.attributes(e.Attributes())
		case "DroppedAttributeCount":
			e.SetDroppedAttributesCount(r.count())
		default:
			r.d.SkipUnknown()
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
			r.contextMember(&to, name) // Before release 1.0, a link had these itself.
			to.present = to.present || !to.span.IsEmpty()
		}
	}
	if !to.present && !r.d.Failed() {
		r.d.Damagef("left out a link without a SpanContext")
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
			r.setCode(status, r.d.Str())
		case "Description":
			status.SetMessage(r.d.Str())
		default:
			r.d.SkipUnknown()
		}
	}
}

// setCode takes a code by its name, or by its number in the Go API, which is not OTLP's.
func (r *reader) setCode(status ptrace.Status, code string) {
	switch strings.ToLower(code) {
	case "unset", "0", "":
	case "error", "1":
		status.SetCode(ptrace.StatusCodeError)
	case "ok", "2":
		status.SetCode(ptrace.StatusCodeOk)
	default:
		r.d.Damagef("the status code %.40q is unknown", code)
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
			r.d.SkipUnknown()
		}
	}
}
