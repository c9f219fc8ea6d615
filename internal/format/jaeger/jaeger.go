// Package jaeger reads the JSON that Jaeger's UI downloads and its HTTP API
// returns, and undoes Jaeger's translation from OTLP.
package jaeger

import (
	"io"

	"go.opentelemetry.io/collector/pdata/pcommon"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/logscan"
	"github.com/spanmark/spanmark/internal/termtext"
)

// Detect reports whether head starts Jaeger's JSON.
func Detect(head []byte) bool {
	has := func(keys ...string) bool { return jsonstream.HasKey(head, keys...) }
	return has("traceID", "spanID") && has("operationName", "spans", "processes") ||
		has("processes") && has("serviceName") ||
		has("data") && has("total") && has("limit") && has("errors") ||
		has("data") && has("errors") && has("msg") && has("code", "traceID")
}

// Format is Jaeger's JSON: a trace, an answer of the API, or a span as Jaeger's stores hold it.
var Format = jsonstream.Format{
	Form: logscan.Form{
		Signatures: []string{
			"spans.traceID", "spans.operationName", "traceID spans.", "spans. processes.",
			"data.traceID data.spans", "data.spans data.processes", "data.traceID data.processes",
			"data total limit errors", "data errors.code errors.msg",
			"spanID operationName startTime duration",
		},
		Telltales: []string{"processID", "refType", "processes", "serviceName"},
	},
	NewReader: func(_ format.Options, sink format.Sink) jsonstream.RecordReader {
		return &reader{batch: format.Batcher{Sink: sink}}
	},
}

// Read reads traces in Jaeger's JSON.
func Read(src io.Reader, opt format.Options, sink format.Sink) error {
	return Format.Read(src, opt, sink)
}

// Record implements [jsonstream.RecordReader].
func (r *reader) Record(d *jsonstream.Decoder) {
	r.d = d
	r.envelope()
}

// Finish implements [jsonstream.RecordReader].
func (r *reader) Finish() error {
	sink := r.batch.Sink
	if r.clamped > 0 {
		spans := termtext.Count(r.clamped, "span")
		sink.Warn(format.Note("set the duration of " + spans + " to zero: it was negative or near 2^64"))
	}
	if r.foreign > 0 {
		sink.Warn(format.Note("skipped " + termtext.Count(r.foreign, "record") + " of JSON other than Jaeger's traces"))
	}
	return r.batch.Flush()
}

type reader struct {
	d                *jsonstream.Decoder
	batch            format.Batcher
	clamped, foreign int
}

// envelope reads a trace, a list of them, or a response with either as its data.
func (r *reader) envelope() {
	if r.d.Kind() == '[' {
		for range r.d.Records() {
			r.envelope()
		}
		return
	}
	// A trace's processes follow its spans, so those wait.
	var spans []span
	processes := map[string]pcommon.Map{}
	known := r.d.Kind() != '{'
	var lone *draft // The object itself, if it turns out to be a span.
	for name := range r.d.Object() {
		switch string(name) {
		case "data":
			known = true
			r.envelope()
		case "spans":
			known = true
			for range r.d.Records() {
				if s, ok := r.span(); ok {
					spans = append(spans, s)
				}
			}
		case "errors":
			r.errors()
		case "processes":
			for id := range r.d.Object() {
				key := string(id)
				processes[key] = r.process()
			}
		default:
			lone = r.loneMember(lone, name)
		}
	}
	if !known && lone != nil && lone.named {
		known = true
		if s, ok := r.complete(lone); ok {
			spans = append(spans, s)
		}
	}
	if !known && !r.d.Failed() {
		r.foreign++
	}
	r.d.Deliver(func() error { return r.add(spans, processes) })
}

func (r *reader) add(spans []span, processes map[string]pcommon.Map) error {
	for _, s := range spans {
		process, ok := processes[s.processID]
		if !ok {
			process = s.process
		}
		if !ok && s.processID != "" && process.Len() == 0 && !r.d.Failed() {
			r.d.Damagef("a span's processID %.40q names no process, so its service is unknown", s.processID)
		}
		if err := r.batch.Add(process, s.scope); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) process() pcommon.Map {
	attrs, fields, service := pcommon.NewMap(), pcommon.NewMap(), ""
	for name := range r.d.Object() {
		switch string(name) {
		case "serviceName":
			service = r.d.Str()
		case "tags":
			r.tags(attrs)
		case "tag":
			r.d.Map(fields)
		default:
			r.d.SkipUnknown()
		}
	}
	addFields(attrs, fields)
	// The second is what Jaeger puts for none.
	if service != "" && service != "OTLPResourceNoServiceName" {
		attrs.PutStr(string(semconv.ServiceNameKey), service)
	}
	return attrs
}
