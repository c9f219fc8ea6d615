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
	// isLost says that the ring no longer has it.
	isLost bool
	// hasLocalParent says that its parent is of this process, though the reading may lack that.
	hasLocalParent bool
	// isKept says that a target's trace is kept.
	isKept bool
	// name is empty unless it is open.
	name string
	// readUntil is the time of the last reading that saw it, and so up to which it has its pauses and its
	// background's waits. wasRead is false if it has that time only from a snapshot or a parent, which may
	// not have known of it.
	readUntil int64
	wasRead   bool
	// resumed is nil unless an earlier reading has left it open.
	resumed *bookmark
	// root is its outermost known ancestor, which stands for the request.
	root  *span
	depth int
}

// hasNews reports whether a reading would have anything for the span.
func (s *span) hasNews() bool { return s.end > s.Done || s.resumed != nil }

// unexplainedFrom returns the time after which nothing is known of the span.
func (s *span) unexplainedFrom() int64 { return max(s.start, s.Done) }

// An outline is what it takes to tell a span's time from that of the others.
type outline struct {
	period
	parentID                                             trace.SpanID
	goroutine                                            int64
	isClient, isSampled, hasLocalParent, mayBeHandedOver bool
}

// outline returns that of the span, which ends at the time until if it is open.
func (s *span) outline(until int64) outline {
	return outline{
		period: period{s.start, min(s.end, until)}, parentID: s.parentID, goroutine: s.Goroutine,
		isClient: s.IsClient, isSampled: s.isSampled, hasLocalParent: s.hasLocalParent,
		mayBeHandedOver: s.MayBeHandedOver,
	}
}

func (r *reading) add(ids record.IDs, o outline) *span {
	s := &span{
		reading: r, parentID: o.parentID, start: o.start, end: max(o.end, o.start),
		isSampled: o.isSampled, hasLocalParent: o.hasLocalParent,
	}
	s.Span = inside.Span{
		Trace: ids.Trace, ID: ids.Span, Goroutine: o.goroutine,
		IsClient: o.isClient, MayBeHandedOver: o.mayBeHandedOver,
	}
	r.spans[ids] = s
	return s
}

// note adds a span as it was at the time until. Of one that comes twice, the later has its end.
func (r *reading) note(recorded record.Span) {
	ids, end := recorded.IDs(), recorded.End()
	if recorded.Start() > r.until {
		return
	}
	if end == 0 || end > r.until {
		end = never
	}
	mayBeHandedOver := end == never || recorded.EndedElsewhere()
	if known := r.spans[ids]; known != nil {
		if end < known.end {
			known.end, known.MayBeHandedOver = max(end, known.start), mayBeHandedOver
		}
		return
	}
	s := r.add(ids, outline{
		period: period{recorded.Start(), end}, parentID: recorded.Parent(), goroutine: recorded.Goroutine(),
		isClient: recorded.IsClient(), isSampled: recorded.Sampled(), hasLocalParent: !recorded.LocalRoot(),
		mayBeHandedOver: mayBeHandedOver,
	})
	if end == never {
		s.name = recorded.Name()
	}
}

// link returns the spans in order of start, and gives each its place in the tree.
func (r *reading) link() []*span {
	spans := slices.SortedFunc(maps.Values(r.spans), func(a, b *span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	firstRoots := map[trace.TraceID]*span{}
	for _, s := range spans {
		s.root = s
		// A parent that starts later has no root yet. Leaving it out rules out cycles.
		parent := r.spans[record.IDs{Trace: s.Trace, Span: s.parentID}]
		switch first := firstRoots[s.Trace]; {
		case parent != nil && parent != s && parent.root != nil:
			s.Parent, s.root, s.depth = &parent.Span, parent.root, parent.depth+1
		case first == nil:
			firstRoots[s.Trace] = s
		case s.hasLocalParent: // It has outlasted its parent, and is no request of its own.
			s.root, s.depth = first, 1
		}
		s.IsForOuter = !s.isTarget
		if s.Parent != nil && s.isTarget && !s.wasRead {
			// A span that its parent's last reading did not see may be backdated. The parent has had that time.
			s.Done, s.readUntil = max(s.Done, parent.Done), max(s.readUntil, parent.readUntil)
		}
	}
	return spans
}
