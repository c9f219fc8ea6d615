package output

import (
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/scrub"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// rewritten returns src as edit changes it. A batch in which edit replaces no
// field stays as it is, and so keeps its decoded form if it has one.
func rewritten(src Source, edit wire.Editor) Source {
	return func(yield func(otlpdata.Batch) error) error {
		var edited []byte
		return src(func(b otlpdata.Batch) error {
			request, err := b.Request()
			if err != nil {
				return err
			}
			edited = wire.RequestMessage.Rewrite(edited[:0], request, edit)
			if !slices.Equal(edited, request) {
				b = otlpdata.Encoded(edited, b.SpanCount())
			}
			return yield(b)
		})
	}
}

// Redact returns src with the values of some attributes hidden, and their copies too. The
// patterns, of which there may be none, are those of [redact.Keys]. If there are any, it
// yields nothing until all is read. Then idle is given each pattern that hid nothing.
func Redact(src Source, patterns []string, idle func(pattern string)) Source {
	matches := redact.Keys(patterns)
	if matches == nil {
		return src
	}
	return func(yield func(otlpdata.Batch) error) error {
		r := redactor{matches: matches, unused: slices.Clone(patterns), verdicts: map[string]bool{}}
		scrubber := scrub.New(r.hides)
		var spanCounts []int
		err := src(func(b otlpdata.Batch) error {
			request, err := b.Request()
			scrubber.Add(request)
			spanCounts = append(spanCounts, b.SpanCount())
			clear(r.verdicts)
			return err
		})
		if err != nil {
			return err
		}
		for _, pattern := range r.unused {
			idle(pattern)
		}
		return scrubber.Each(func(request []byte) error {
			spans := spanCounts[0]
			spanCounts = spanCounts[1:]
			return yield(otlpdata.Encoded(request, spans))
		})
	}
}

type redactor struct {
	matches func(key string) bool
	// unused has the patterns that have hidden nothing yet.
	unused []string
	// verdicts says for each key of one batch whether it is hidden.
	verdicts map[string]bool
}

func (r *redactor) hides(encodedKey []byte) bool {
	if hide, known := r.verdicts[string(encodedKey)]; known {
		return hide
	}
	key := string(encodedKey)
	hide := key != "" && r.matches(key)
	r.verdicts[key] = hide
	if hide {
		r.unused = slices.DeleteFunc(r.unused, func(p string) bool { return redact.Keys([]string{p})(key) })
	}
	return hide
}

// SpellNonFinite returns src with NaN and the infinities as strings, and counts
// them in changed. With one of those in a trace, Jaeger's UI fails for every
// search that finds it.
func SpellNonFinite(src Source, changed *int) Source {
	return rewritten(src, func(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
		if member.Kind != wire.KindDouble {
			return dst, false
		}
		var text string
		switch x := math.Float64frombits(f.Uint()); {
		case math.IsNaN(x):
			text = "NaN"
		case math.IsInf(x, 1):
			text = "Infinity"
		case math.IsInf(x, -1):
			text = "-Infinity"
		default:
			return dst, false
		}
		*changed++
		return wire.AppendBytes(dst, wire.ValueString, text), true
	})
}
