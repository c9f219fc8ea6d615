// Package pyconsole reads what the ConsoleSpanExporter of OpenTelemetry's Python
// SDK prints. That leaves out a span's scope and flags, and has times to the
// microsecond.
package pyconsole

import (
	"regexp"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/logscan"
)

// Format is the exporter's output.
var Format = jsonstream.Format{
	Form: logscan.Form{
		Signatures:    []string{"context.span_id kind parent_id", "context.span_id start_time end_time"},
		Telltales:     []string{"parent_id", "end_time", "links", "resource", "schema_url"},
		BareNonFinite: true,
	},
	NewReader: func(_ format.Options, sink format.Sink) jsonstream.RecordReader {
		return &reader{batch: format.Batcher{Sink: sink}}
	},
}

// Detect reports whether head holds a span as the exporter prints it.
func Detect(head []byte) bool {
	has := func(key string) bool { return jsonstream.HasKey(head, key) }
	return has("context") && has("span_id") && has("trace_state")
}

type reader struct {
	d     *jsonstream.Decoder
	batch format.Batcher
}

// Finish implements [jsonstream.RecordReader].
func (r *reader) Finish() error { return r.batch.Flush() }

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

func (r *reader) span() {
	d := r.d
	resource, scope := pcommon.NewMap(), ptrace.NewScopeSpans()
	s := scope.Spans().AppendEmpty()
	var self spanContext
	var parent pcommon.SpanID
	var schemaURL string
	parentOK := true
	for name := range d.Object() {
		switch string(name) {
		case "name":
			s.SetName(d.Str())
		case "context":
			self = r.context()
		case "kind":
			s.SetKind(r.kind())
		case "parent_id":
			parentOK = d.HexID(parent[:], "span id")
		case "start_time":
			s.SetStartTimestamp(d.Time())
		case "end_time":
			s.SetEndTimestamp(d.Time())
		case "status":
			r.status(s.Status())
		case "attributes":
			d.Map(s.Attributes())
		case "events":
			for range d.Array() {
				r.event(s.Events().AppendEmpty())
			}
		case "links":
			for range d.Array() {
				r.link(s.Links())
			}
		case "resource":
			schemaURL = r.resource(resource)
		default:
			d.SkipUnknown()
		}
	}
	if d.Failed() || self.bad || !parentOK {
		return
	}
	if self.trace.IsEmpty() && self.span.IsEmpty() {
		d.Damagef("left out an object without the ids of a context")
		return
	}
	s.SetTraceID(self.trace)
	s.SetSpanID(self.span)
	s.SetParentSpanID(parent)
	s.TraceState().FromRaw(self.state)
	d.Deliver(func() error { return r.batch.AddWithSchema(resource, schemaURL, scope) })
}

type spanContext struct {
	trace pcommon.TraceID
	span  pcommon.SpanID
	state string
	bad   bool
}

func (r *reader) context() (c spanContext) {
	for name := range r.d.Object() {
		switch string(name) {
		case "trace_id":
			c.bad = !r.d.HexID(c.trace[:], "trace id") || c.bad
		case "span_id":
			c.bad = !r.d.HexID(c.span[:], "span id") || c.bad
		case "trace_state":
			c.state = r.traceState()
		default:
			r.d.SkipUnknown()
		}
	}
	return c
}

// statePair matches a pair in Python's text for a list of them: ['{key=a, value=b}'].
// A value has no comma, so the pair ends at the last brace before one.
var statePair = regexp.MustCompile(`\{key=([^,]+), value=([^,]*)\}['"]`)

var unescapePython = strings.NewReplacer(`\\`, `\`, `\'`, `'`)

// traceState reads a trace state, and returns it as W3C spells it.
func (r *reader) traceState() string {
	text := r.d.Str()
	if text == "[]" || text == "{}" || text == "" {
		return ""
	}
	var pairs []string
	for _, m := range statePair.FindAllStringSubmatch(text, -1) {
		pairs = append(pairs, m[1]+"="+unescapePython.Replace(m[2]))
	}
	if len(pairs) == 0 {
		r.d.Damagef("%.40q is no list of keys and values", text)
	}
	return strings.Join(pairs, ",")
}

var kinds = map[string]ptrace.SpanKind{
	"":         ptrace.SpanKindUnspecified,
	"INTERNAL": ptrace.SpanKindInternal,
	"SERVER":   ptrace.SpanKindServer,
	"CLIENT":   ptrace.SpanKindClient,
	"PRODUCER": ptrace.SpanKindProducer,
	"CONSUMER": ptrace.SpanKindConsumer,
}

func (r *reader) kind() ptrace.SpanKind {
	text := r.d.Str()
	kind, ok := kinds[strings.TrimPrefix(text, "SpanKind.")]
	if !ok {
		r.d.Damagef("the kind %.40q is unknown", text)
	}
	return kind
}

var statusCodes = map[string]ptrace.StatusCode{
	"":      ptrace.StatusCodeUnset,
	"UNSET": ptrace.StatusCodeUnset,
	"OK":    ptrace.StatusCodeOk,
	"ERROR": ptrace.StatusCodeError,
}

func (r *reader) status(status ptrace.Status) {
	for name := range r.d.Object() {
		switch string(name) {
		case "status_code":
			text := r.d.Str()
			code, ok := statusCodes[text]
			if !ok {
				r.d.Damagef("the status code %.40q is unknown", text)
			}
			status.SetCode(code)
		case "description":
			status.SetMessage(r.d.Str())
		default:
			r.d.SkipUnknown()
		}
	}
}

func (r *reader) event(e ptrace.SpanEvent) {
	for name := range r.d.Object() {
		switch string(name) {
		case "name":
			e.SetName(r.d.Str())
		case "timestamp":
			e.SetTimestamp(r.d.Time())
		case "attributes":
			r.d.Map(e.Attributes())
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
		case "context":
			to = r.context()
		case "attributes":
			r.d.Map(link.Attributes())
		default:
			r.d.SkipUnknown()
		}
	}
	if !to.bad {
		link.SetTraceID(to.trace)
		link.SetSpanID(to.span)
		link.TraceState().FromRaw(to.state)
		link.MoveTo(links.AppendEmpty())
	}
}

// resource reads a resource, which early releases print as its attributes alone.
func (r *reader) resource(attrs pcommon.Map) (schemaURL string) {
	members := pcommon.NewMap()
	r.d.Map(members)
	if inner, ok := members.Get("attributes"); ok && inner.Type() == pcommon.ValueTypeMap {
		if url, ok := members.Get("schema_url"); ok {
			schemaURL = url.AsString()
		}
		members = inner.Map()
	}
	members.MoveTo(attrs)
	return schemaURL
}
