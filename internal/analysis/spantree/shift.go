package spantree

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A Shift says how the spans of a host were moved to correct its clock.
type Shift struct {
	// Host is the machine's name or, if it has none, the service's.
	Host string
	// Least and Most bound what was added to the times. They are negative for a
	// clock that is ahead.
	Least, Most   time.Duration
	Spans, Traces int
}

// A shiftList joins the shifts of each host. The zero value is ready.
type shiftList struct {
	hosts  internTable[string]
	shifts []Shift // By index into hosts.
}

func (l *shiftList) add(more Shift) {
	index := int(l.hosts.intern(more.Host))
	if index == len(l.shifts) {
		l.shifts = append(l.shifts, more)
		return
	}
	s := &l.shifts[index]
	s.Least, s.Most = min(s.Least, more.Least), max(s.Most, more.Most)
	s.Spans += more.Spans
	s.Traces += more.Traces
}

// Shifts returns the corrections in the trace. The caller must not change the slice.
func (t Trace) Shifts() []Shift { return t.tree.shifts[t.id] }

// Shifts returns the corrections in all traces, by host, the largest first.
func (t *Tree) Shifts() []Shift {
	var all shiftList
	for _, trace := range t.traces {
		for _, shift := range trace.Shifts() {
			all.add(shift)
		}
	}
	size := func(s Shift) time.Duration { return max(s.Most, -s.Least) }
	slices.SortStableFunc(all.shifts, func(a, b Shift) int { return cmp.Compare(size(b), size(a)) })
	return all.shifts
}

// Shift returns what was added to the span's times to correct its host's clock.
func (s Span) Shift() time.Duration {
	n := s.node()
	if !n.shifted {
		return 0
	}
	return time.Duration(n.Start - s.moved() - n.stored.repairedInterval(0).Start)
}

// TimeOf returns when one of the span's events happened, by the corrected clock.
func (s Span) TimeOf(e Event) int64 {
	given := int64(min(e.Time, math.MaxInt64))
	corrected := addOffsets(given, int64(s.Shift()))
	return max(addOffsets(corrected, s.moved()), 0)
}
