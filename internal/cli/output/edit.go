package output

import (
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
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
