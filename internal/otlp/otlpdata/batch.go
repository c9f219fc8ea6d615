package otlpdata

import "go.opentelemetry.io/collector/pdata/ptrace"

// A Batch is spans in the form in which they were made: an encoded OTLP request,
// pdata, or both. It changes form only for a step that needs one that it lacks, so
// spans that nothing looks into are never decoded. A step that changes the spans
// makes a new batch of the form that it changed.
type Batch struct {
	// request is nil if the batch is only decoded.
	request []byte
	// traces is the zero value if the batch is only encoded. Then spans is set.
	traces ptrace.Traces
	spans  int
}

// Encoded returns a batch of a well-formed request that has so many spans. The
// batch shares the request's memory, so whoever is handed one copies what it keeps.
func Encoded(request []byte, spans int) Batch { return Batch{request: request, spans: spans} }

// Decoded returns a batch that owns td.
func Decoded(td ptrace.Traces) Batch { return Batch{traces: td} }

// Both returns a batch that shares a request, and owns td, which is what the
// request decodes to.
func Both(request []byte, td ptrace.Traces) Batch { return Batch{request: request, traces: td} }

// HasTraces reports whether [Batch.Traces] has nothing to decode.
func (b Batch) HasTraces() bool { return b.traces != ptrace.Traces{} }

// SpanCount returns the number of spans.
func (b Batch) SpanCount() int {
	if b.HasTraces() {
		return b.traces.SpanCount()
	}
	return b.spans
}

// Request returns the batch as an encoded request. If the batch had none, it
// keeps this one for the steps that follow.
func (b *Batch) Request() (request []byte, err error) {
	if b.request == nil && b.HasTraces() {
		b.request, err = new(ptrace.ProtoMarshaler).MarshalTraces(b.traces)
	}
	return b.request, err
}

// Traces returns the batch as pdata, which the caller then owns.
func (b Batch) Traces() (ptrace.Traces, error) {
	if b.HasTraces() {
		return b.traces, nil
	}
	return Decode(b.request)
}

// Decoding returns a function that hands each batch to take as pdata.
func Decoding(take func(ptrace.Traces) error) func(Batch) error {
	return func(b Batch) error {
		td, err := b.Traces()
		if err != nil {
			return err
		}
		return take(td)
	}
}
