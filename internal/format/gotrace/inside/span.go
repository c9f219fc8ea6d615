package inside

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A Span is a piece of work that a goroutine started.
type Span struct {
	// Trace is zero if the mapper is to choose it.
	Trace     trace.TraceID
	ID        trace.SpanID
	Goroutine int64
	// Parent is nil if it is not known.
	Parent *Span
	// IsClient says that the span is a call to another process.
	IsClient bool
	// MayBeHandedOver says that its goroutine is not known to end it. If it outlasts the span around it, it was.
	MayBeHandedOver bool
	// HasOutlasted is set by a tracker when that happens.
	HasOutlasted bool
	// SeemsHandedOver is the caller's guess for an open span, on which [Tracker.Finish] and [Tracker.Guess] act.
	SeemsHandedOver bool
	// IsForOuter says that only what it hands back is wanted. It takes Done and CutAt from the span around it.
	IsForOuter bool
	// Done is the time up to which all that had ended was found before. CutAt is the time up to
	// which the waits that had not ended were found too.
	Done, CutAt int64
	// Started has the goroutines that were started in it. A tracker adds those that it sees.
	Started []int64

	start int64
	// isRestored says that it was open when an earlier tracker stopped, at the time Done.
	isRestored, isClosed bool
	// outer and inner are its neighbours among the open spans that its goroutine started.
	outer, inner *Span
	// own is what that goroutine did, and background what the goroutines did that it started.
	own, background findings
	// yieldedOrigins are for [Span.TakeOrigins].
	yieldedOrigins []record.IDs
	// covered has the times at which the span had a child open, in order. While openChildren is
	// positive, the last has not ended.
	covered      []period
	openChildren int
}

// IDs returns its trace id and its span id.
func (s *Span) IDs() record.IDs { return record.IDs{Trace: s.Trace, Span: s.ID} }

// Outer returns the open span around it on its goroutine, or nil.
func (s *Span) Outer() *Span { return s.outer }

type period struct{ start, end int64 }

func (p period) duration() int64 { return p.end - p.start }

// overlap returns how much of p lies between two times.
func (p period) overlap(from, until int64) int64 { return max(min(p.end, until)-max(p.start, from), 0) }

func (s *Span) noteChildOpened(now int64) {
	if s.openChildren == 0 {
		s.covered = append(s.covered, period{now, never})
	}
	s.openChildren++
}

func (s *Span) noteChildClosed(now int64) {
	s.openChildren--
	if s.openChildren == 0 && len(s.covered) > 0 {
		s.covered[len(s.covered)-1].end = now
	}
}

// coveredIn returns for how much of a period the span had a child open.
func (s *Span) coveredIn(p period) (sum int64) {
	byEnd := func(c period, start int64) int { return cmp.Compare(c.end, start) }
	first, _ := slices.BinarySearchFunc(s.covered, p.start, byEnd)
	for _, c := range s.covered[first:] {
		if c.start >= p.end {
			break
		}
		sum += c.overlap(p.start, p.end)
	}
	return sum
}

// maxAncestors bounds the search for a span among another's ancestors, whose number an input controls.
const maxAncestors = 64

// contains reports whether another span is s, or lies under it.
func (s *Span) contains(other *Span) bool {
	for range maxAncestors {
		if other == nil || other == s {
			break
		}
		other = other.Parent
	}
	return other == s
}

// isOwnWork reports whether a wait was only for what the span's children, its goroutines or the
// process that it calls were doing. Those say more about that time than the wait does.
func (s *Span) isOwnWork(w *wait) bool {
	switch {
	case w.isHeld:
		return slices.Contains(w.ownWorkOf, s.ID)
	case w.cause == Network:
		return s.IsClient
	case !w.cause.isForWork():
		return false
	case w.endedBy != nil && w.endedBy.span != nil:
		return s.contains(w.endedBy.span)
	case w.endedBy != nil && s.IsClient: // A connection's goroutine has handed over the answer, or itself.
		return w.stack == nil || !w.stack.isInPool
	}
	uncovered := w.duration() - s.coveredIn(w.period)
	return uncovered < max(w.duration()/10, min(LongWait, w.duration()))
}
