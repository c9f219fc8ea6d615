package inside

import (
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// Findings that were shown under an open span can end up in another. They take along their origins: the spans
// under which they were shown, so that the caller can withdraw them there.

// maxOrigins bounds those of one span, which may stay open while any number of others hand back to it.
const maxOrigins = 1000

// MarkShown makes an open span an origin of what its own goroutine has done in it.
func (s *Span) MarkShown() { s.own.addOrigin(s.IDs()) }

// TakeOrigins returns the other spans that are origins of what the span has yielded since the last call.
func (s *Span) TakeOrigins() []record.IDs {
	origins := s.yieldedOrigins
	s.yieldedOrigins = nil
	return slices.DeleteFunc(origins, func(o record.IDs) bool { return o == s.IDs() })
}

func (f *findings) addOrigin(o record.IDs) {
	if !slices.Contains(f.origins, o) {
		f.addOrigins([]record.IDs{o})
	}
}

// addOrigins drops the oldest past the limit.
func (f *findings) addOrigins(more []record.IDs) {
	f.origins = append(f.origins, more...)
	excess := max(len(f.origins)-maxOrigins, 0)
	f.origins = f.origins[excess:]
}
