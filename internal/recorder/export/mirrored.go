package export

import (
	"bytes"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// withholdMirrored has every mirrored span of an earlier run withheld before it is processed.
// The other provider's processors and exporters might have hidden its values, and no later
// run can give it to them.
func (l *Leftovers) withholdMirrored() {
	process := l.Process
	l.Process = func(s record.Span, origin wire.Origin, isExported bool) record.Span {
		if s.Mirrored() {
			s = withhold(s)
		}
		return process(s, origin, isExported)
	}
}

// withhold flags a span only if it loses something. So the span of a file that is withheld
// as a whole gets the flag once.
func withhold(s record.Span) record.Span {
	withheld := wire.SpanMessage.Rewrite(s.Head(), s.Fields(), redact.Withhold)
	if bytes.Equal(withheld, s) {
		return s
	}
	return wire.AppendFlag(withheld, marker.KeyWithheld)
}
