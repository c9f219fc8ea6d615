package inside

import (
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// Findings that were shown under an open span can end up in another. They take along where they were shown,
// so that the caller can withdraw them there.

// An Origin is a span under which findings were shown.
type Origin struct {
	Trace trace.TraceID
	ID    trace.SpanID
}

// maxOrigins bounds those of one span, which may stay open while any number of others hand back to it.
const maxOrigins = 1000

// MarkShown makes an open span an origin of what its own goroutine has done in it.
func (s *Span) MarkShown() { s.own.addOrigin(Origin{s.Trace, s.ID}) }

// TakeOrigins returns the other spans that are origins of what the span has yielded since the last call.
func (s *Span) TakeOrigins() []Origin {
	origins := s.yieldedOrigins
	s.yieldedOrigins = nil
	return slices.DeleteFunc(origins, func(o Origin) bool { return o == Origin{s.Trace, s.ID} })
}

func (f *findings) addOrigin(o Origin) {
	if !slices.Contains(f.origins, o) {
		f.addOrigins([]Origin{o})
	}
}

// addOrigins drops the oldest past the limit.
func (f *findings) addOrigins(more []Origin) {
	f.origins = append(f.origins, more...)
	excess := max(len(f.origins)-maxOrigins, 0)
	f.origins = f.origins[excess:]
}
