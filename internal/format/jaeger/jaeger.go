// Package jaeger reads the JSON that Jaeger's UI downloads and its HTTP API
// returns, and undoes Jaeger's translation from OTLP.
package jaeger

import (
	"io"

	"go.opentelemetry.io/collector/pdata/pcommon"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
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

// Read reads traces in Jaeger's JSON.
func Read(src io.Reader, opt format.Options, sink format.Sink) error {
	r := reader{batch: format.Batcher{Sink: sink}}
	err := jsonstream.Read(src, opt.Limits, sink, func(d *jsonstream.Decoder) {
		r.d = d
		r.envelope()
	})
	if err != nil {
		return err
	}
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
			r.d.Skip()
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
		if err := r.batch.Add(process, s.scope); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) process() pcommon.Map {
	attrs, service := pcommon.NewMap(), ""
	for name := range r.d.Object() {
		switch string(name) {
		case "serviceName":
			service = r.d.Str()
		case "tags":
			r.tags(attrs)
		default:
			r.d.Skip()
		}
	}
	// The second is what Jaeger puts for none.
	if service != "" && service != "OTLPResourceNoServiceName" {
		attrs.PutStr(string(semconv.ServiceNameKey), service)
	}
	return attrs
}
