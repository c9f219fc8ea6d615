package goruntime

import (
	"cmp"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A span is one of the recorder's, in its tree.
type span struct {
	inside.Span
	// reading is the one that has noted it.
	reading    *reading
	parentID   trace.SpanID
	start, end int64
	isSampled  bool
	isTarget   bool
	// isKept says that a target's trace is kept.
	isKept bool
	// resumed is nil unless a target is read on from where an earlier reading has left it open.
	resumed *bookmark
	// root is its outermost known ancestor, which stands for the request.
	root  *span
	depth int
}

func (s *span) ids() record.IDs { return record.IDs{Trace: s.Trace, Span: s.ID} }

// unexplainedFrom returns the time after which nothing is known of the span.
func (s *span) unexplainedFrom() int64 { return max(s.start, s.Done) }

// note adds a span as it was at the time until. Of one that comes twice, the later has its end.
func (r *reading) note(recorded record.Span) {
	ids, end := recorded.IDs(), recorded.End()
	if recorded.Start() > r.until {
		return
	}
	if end == 0 || end > r.until {
		end = never
	}
	if known := r.spans[ids]; known != nil {
		known.end = min(known.end, max(end, known.start))
		return
	}
	s := &span{reading: r, parentID: recorded.Parent(), start: recorded.Start(), isSampled: recorded.Sampled()}
	s.Span = inside.Span{Trace: ids.Trace, ID: ids.Span, Goroutine: recorded.Goroutine(), IsClient: recorded.IsClient()}
	s.end = max(end, s.start)
	r.spans[ids] = s
}

// link returns the spans in order of start, and gives each its place in the tree.
func (r *reading) link() []*span {
	spans := slices.SortedFunc(maps.Values(r.spans), func(a, b *span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	for _, s := range spans {
		s.root = s
		// A parent that starts later has no root yet. Leaving it out rules out cycles.
		parent := r.spans[record.IDs{Trace: s.Trace, Span: s.parentID}]
		if parent != nil && parent != s && parent.root != nil {
			s.Parent, s.root, s.depth = &parent.Span, parent.root, parent.depth+1
		}
		if !s.isTarget && s.Parent != nil {
			s.Done = s.Parent.Done // What it finds can only be handed back to that.
		}
	}
	return spans
}
