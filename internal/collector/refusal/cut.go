package refusal

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// A Range is the spans of a batch whose numbers are From or more, and less than To.
type Range struct{ From, To int }

// Len returns the number of spans.
func (r Range) Len() int { return max(r.To-r.From, 0) }

// after returns r as it is numbered once so many spans are left out before it.
func (r Range) after(spans int) Range { return Range{From: r.From - spans, To: r.To - spans} }

// within returns what r has of the first so many spans.
func (r Range) within(spans int) Range { return Range{From: max(r.From, 0), To: min(r.To, spans)} }

// Cut returns a part of td: td itself if the part is all of it, and otherwise a copy. The copy has
// the scopes that stand for marker types, even if they have no spans, since events need them.
func Cut(td ptrace.Traces, part Range) ptrace.Traces {
	if part.Len() == td.SpanCount() {
		return td
	}
	cut := ptrace.NewTraces()
	for _, rs := range td.ResourceSpans().All() {
		spans := 0
		for _, ss := range rs.ScopeSpans().All() {
			spans += ss.Spans().Len()
		}
		if part.within(spans).Len() > 0 {
			copyPart(rs, part, cut.ResourceSpans().AppendEmpty())
		}
		part = part.after(spans)
	}
	return cut
}

func copyPart(from ptrace.ResourceSpans, part Range, to ptrace.ResourceSpans) {
	from.Resource().CopyTo(to.Resource())
	to.SetSchemaUrl(from.SchemaUrl())
	for _, ss := range from.ScopeSpans().All() {
		own := part.within(ss.Spans().Len())
		part = part.after(ss.Spans().Len())
		if own.Len() == 0 && !otlpdata.HasSchema(ss) {
			continue
		}
		kept := to.ScopeSpans().AppendEmpty()
		ss.Scope().CopyTo(kept.Scope())
		kept.SetSchemaUrl(ss.SchemaUrl())
		for i := own.From; i < own.To; i++ {
			ss.Spans().At(i).CopyTo(kept.Spans().AppendEmpty())
		}
	}
}
