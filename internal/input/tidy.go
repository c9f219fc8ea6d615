package input

import (
	"unicode/utf8"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A tidier drops spans that have been yielded, and repairs the others. It works
// on the encoded form. A batch that needs neither comes out as it went in.
type tidier struct {
	history *history
	survey  *survey
	// fresh says for each span of the survey whether it is new.
	fresh []bool
	// kept is the memory of the last batch that lost spans.
	kept []byte
}

func newTidier(h *history) *tidier { return &tidier{history: h, survey: newSurvey(h.seed)} }

// batch returns b tidied, valid until the next call, and counts its spans in sum.
func (t *tidier) batch(b otlpdata.Batch, sum *Summary) (otlpdata.Batch, error) {
	request, err := b.Request()
	if err != nil {
		return b, err
	}
	t.survey.request(request)
	if t.survey.irregular {
		sum.noteUnknownFields(request)
		request, err = regular(b)
		if err != nil {
			return b, err
		}
		t.survey.request(request)
		b = otlpdata.Encoded(request, len(t.survey.spans))
	}

	// In a loop of their own, the table's cache misses overlap.
	t.fresh = t.fresh[:0]
	for _, span := range t.survey.spans {
		t.fresh = append(t.fresh, t.history.seen.add(span.identity))
	}
	repeats := 0
	for i, span := range t.survey.spans {
		if t.fresh[i] {
			sum.count(span)
		} else {
			repeats++
		}
	}
	if repeats == 0 {
		return b, nil
	}
	sum.Repeats += repeats
	t.kept = appendFresh(t.kept[:0], request, t.fresh)
	return otlpdata.Encoded(t.kept, len(t.fresh)-repeats), nil
}

// appendFresh appends a request without those of its spans that are not fresh.
func appendFresh(dst, request []byte, fresh []bool) []byte {
	return wire.RequestMessage.Rewrite(dst, request, func(dst []byte, m *wire.Member, f wire.Field) ([]byte, bool) {
		if m.Message != wire.SpanMessage {
			return dst, false
		}
		if fresh[0] {
			dst = append(dst, f.Whole...)
		}
		fresh = fresh[1:]
		return dst, true
	})
}

// regular encodes a batch anew, as pdata understands it, and repairs its text.
// Later steps then see all that is in it: nothing hides from redaction in an
// unknown field, or in one that another overrides.
func regular(b otlpdata.Batch) ([]byte, error) {
	td, err := b.Traces()
	if err != nil {
		return nil, err
	}
	decoded := otlpdata.Decoded(td)
	request, err := decoded.Request()
	if err != nil {
		return nil, err
	}
	return wire.RequestMessage.Rewrite(make([]byte, 0, len(request)), request, repairText), nil
}

// repairText replaces each invalid byte of a string by U+FFFD, as JSON readers do.
func repairText(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	if member.Kind != wire.KindString || utf8.Valid(f.Content) {
		return dst, false
	}
	return wire.AppendBytes(dst, f.Tag, string([]rune(string(f.Content)))), true
}
