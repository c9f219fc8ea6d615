package scrub

import (
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A slow-phase verdict quotes the name of another span. Some values are looked for only in
// the name of their own span, so a quote has to be hidden as that name is.

// A quote is a span name that an attribute in the span's trace repeats.
type quote struct {
	trace [16]byte
	name  string
}

// quoteIn returns the quote that an encoded attribute of the current span makes, if any.
func (s *Scrubber) quoteIn(attribute []byte) (quote, bool) {
	key, value, _ := wire.SplitAttribute(attribute)
	if string(key) != "spanmark.slow_phase" && string(key) != "spanmark.slow_phase.task" {
		return quote{}, false
	}
	for f := range wire.Fields(value) {
		if f.Tag == wire.ValueString {
			return quote{s.at.Trace, string(f.Content)}, true
		}
	}
	return quote{}, false
}

// noteQuote adds the quote that an encoded attribute makes, if any, to s.quotes.
func (s *Scrubber) noteQuote(attribute []byte) {
	if q, ok := s.quoteIn(attribute); ok {
		s.quotes[q] = q.name
	}
}

// hideQuotes is an editor that changes no field. It hides in s.quotes what is hidden in
// the names of the quoted spans.
func (s *Scrubber) hideQuotes(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	s.follow(member, f)
	if member == spanName {
		q := quote{s.at.Trace, string(f.Content)}
		if text, quoted := s.quotes[q]; quoted {
			s.quotes[q] = s.secrets.HideInName(text, s.at)
		}
	}
	return dst, false
}
