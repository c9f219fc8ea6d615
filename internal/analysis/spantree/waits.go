package spantree

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/spanmark/spanmark/marker"
)

// This file has the spans that are no work of their own, but say what went on inside their parent.

// A role says what a span stands for.
type role uint8

const (
	ordinaryRole role = iota
	// waitRole is a time in which a goroutine was blocked. Such a span has no children.
	waitRole
	// carrierRole is a synthetic child that holds samples or short waits which came too late
	// for its parent. It lasts no time.
	carrierRole
)

// IsWait reports whether the span is a wait. A wait in the background is [Span.Detached].
func (s Span) IsWait() bool { return s.node().role == waitRole }

// IsPartOfParent reports whether the span only says what went on inside its parent: it is a
// wait, or it carries the parent's samples. Only some traces have such spans, so figures by
// operation leave them out, and use [Span.OwnTime] and [Span.OwnCriticalTime].
func (s Span) IsPartOfParent() bool {
	n := s.node()
	return n.role != ordinaryRole && n.parent != none
}

// HasInsides reports whether any span may have waits or samples.
func (t *Tree) HasInsides() bool { return t.hasInsides }

func isInsideKey(key string) bool {
	return key == marker.KeySampleWeight || strings.HasPrefix(key, "wait.")
}

// findRoles marks the waits and the carriers among l.spans, whose parents are known.
func (l *linker) findRoles() {
	keys := l.tree.keys
	for i := range l.spans {
		s := &l.spans[i]
		if isWait(s.stored.attributes(keys)) {
			s.role = waitRole
		} else if s.parent != none && s.stored.isCarrier(keys) {
			s.role = carrierRole
		}
	}
	for _, s := range l.spans {
		if s.parent != none {
			l.spans[s.parent].role = ordinaryRole
		}
	}
	for i := range l.spans {
		s := &l.spans[i]
		if s.role == carrierRole {
			s.interval.End = s.interval.Start
		} else if s.role == waitRole && s.stored.flag(marker.KeyWaitBackground, keys) {
			s.detached = true
		}
	}
}

func isWait(attributes Attributes) bool {
	_, hasReason := attributes.Get(marker.KeyWait)
	return hasReason && typeOf(attributes) == marker.TypeWait
}

func typeOf(attributes Attributes) string {
	v, _ := attributes.Get(marker.KeyType)
	return v.Str()
}

func (s *storedSpan) isCarrier(keys *keyTable) bool {
	if !s.flag(marker.KeySynthetic, keys) {
		return false
	}
	for e := range s.events(keys) {
		if e.IsSum() {
			return true
		}
	}
	return false
}

// divideAmongWaits finds the self time of each wait that its parent had to wait for. That is
// the time which no ordinary sibling covers, and no earlier wait.
func (t *Tree) divideAmongWaits() {
	t.waited = map[int32][]Interval{}
	var free []Interval
	for parent := range t.Spans() {
		var takenUntil int64
		isFirst := true
		for wait := range parent.Children() {
			if !wait.node().isAwaitedWait() {
				continue
			}
			if isFirst {
				isFirst = false
				free = slices.AppendSeq(free[:0], parent.ordinaryGaps(allTime))
			}
			claim := wait.Interval().Clip(Interval{takenUntil, allTime.End})
			t.waited[wait.index] = slices.Collect(clipAll(free, claim))
			takenUntil = claim.End
		}
	}
}

// isAwaitedWait reports whether the node is a wait that held up its parent.
func (n *node) isAwaitedWait() bool { return n.role == waitRole && !n.detached && n.parent != none }

// clipAll yields the parts of sorted intervals that lie in window.
func clipAll(sorted []Interval, window Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		first := sort.Search(len(sorted), func(i int) bool { return sorted[i].End > window.Start })
		for _, whole := range sorted[first:] {
			part := whole.Clip(window)
			if part.isEmpty() || !yield(part) {
				return
			}
		}
	}
}

// OwnSegmentsWithin is [Span.SelfSegmentsWithin], with the time that the span's waits took from it.
func (s Span) OwnSegmentsWithin(window Interval) iter.Seq[Interval] {
	return s.ordinaryGaps(s.Interval().Clip(window))
}

// ordinaryGaps yields the parts of window that no ordinary child takes.
func (s Span) ordinaryGaps(window Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) { s.yieldGaps(window, false, yield) }
}

// OwnTime returns the self time that the span would have if its waits had not been recorded.
func (s Span) OwnTime() time.Duration { return s.OwnTimeWithin(s.Interval()) }

// OwnTimeWithin returns the part of [Span.OwnTime] that lies in window.
func (s Span) OwnTimeWithin(window Interval) (sum time.Duration) {
	for segment := range s.OwnSegmentsWithin(window) {
		sum += segment.Duration()
	}
	return sum
}

// Waits yields the waits directly under the span, by start. Some may be [Span.Detached].
func (s Span) Waits() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		if !s.tree.hasInsides {
			return
		}
		for child := range s.Children() {
			if child.IsWait() && !yield(child) {
				return
			}
		}
	}
}

// OwnCriticalTime returns the critical time of the span and its waits. It is zero for a span
// that [Span.IsPartOfParent], so its sum over a trace is [Trace.Duration] too.
func (s Span) OwnCriticalTime() time.Duration {
	if s.IsPartOfParent() {
		return 0
	}
	sum := s.CriticalTime()
	for wait := range s.Waits() {
		sum += wait.CriticalTime()
	}
	return sum
}
