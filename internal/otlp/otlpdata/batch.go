package otlpdata

import "go.opentelemetry.io/collector/pdata/ptrace"

// A Batch is spans in the form in which they were made: an encoded OTLP request,
// or pdata. It changes form only for a step that needs the other, so spans that
// nothing looks into are never decoded.
type Batch struct {
	// A batch is encoded if request is not nil, and else decoded.
	request []byte
	spans   int
	traces  ptrace.Traces
}

// Encoded returns a batch of a well-formed request that has so many spans. The
// batch shares the request's memory, so whoever is handed one copies what it keeps.
func Encoded(request []byte, spans int) Batch { return Batch{request: request, spans: spans} }

// Decoded returns a batch that owns td.
func Decoded(td ptrace.Traces) Batch { return Batch{traces: td} }

// SpanCount returns the number of spans.
func (b Batch) SpanCount() int {
	if b.request != nil {
		return b.spans
	}
	return b.traces.SpanCount()
}

// Request returns the batch as an encoded request.
func (b Batch) Request() ([]byte, error) {
	if b.request != nil {
		return b.request, nil
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(b.traces)
}

// Traces returns the batch as pdata, which the caller then owns.
func (b Batch) Traces() (ptrace.Traces, error) {
	if b.request != nil {
		return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(b.request)
	}
	return b.traces, nil
}
