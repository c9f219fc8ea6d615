package pdatamap

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// A Request is a batch of spans on its way into a [mapper.Stream]. The caller first
// forwards its ordinary spans, and then calls Commit if that worked or Abort if
// not. In between, the stream may be used for other requests and for flushes.
type Request struct {
	*mapper.Request
	spans ptrace.Traces
	taken []bool
}

// Begin starts to take a batch of ordinary spans and marker spans. It does not
// change td, so a request that is aborted can be tried again as it is.
func Begin(s *mapper.Stream, td ptrace.Traces) *Request {
	r := &Request{Request: s.Begin(), spans: td}
	if otlpdata.HasMarkers(td) {
		reader := markerReader{origins: r.Origins(), add: r.Add, addMalformed: r.AddMalformed}
		r.taken = reader.read(td)
	}
	switch {
	case r.Markers() > 0 && r.Markers() == len(r.taken):
		r.spans = ptrace.NewTraces()
	case r.Markers() > 0 || holdsUnder(s, td):
		r.spans = copyOrdinary(td, r.taken)
		addEvents(r.spans, r.Pass)
	}
	return r
}

// holdsUnder reports whether markers are held under a span of td.
func holdsUnder(s *mapper.Stream, td ptrace.Traces) bool {
	for span := range otlpdata.Spans(td) {
		if s.HoldsUnder(trace.TraceID(span.TraceID()), trace.SpanID(span.SpanID())) {
			return true
		}
	}
	return false
}

// Spans returns the ordinary spans, with the events that they have gained. It is
// the batch itself if that has nothing to do with markers.
func (r *Request) Spans() ptrace.Traces { return r.spans }

// Taken says for each span of the batch whether it is one of the request's markers.
// It may be nil if none is.
func (r *Request) Taken() []bool { return r.taken }
