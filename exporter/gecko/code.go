package gecko

import (
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// This file leads the call tree on from a span into the functions of its samples, and from a
// wait into its stack.

// A divider gives stretches of one span's self time to the span's stack, and to the stacks of
// code under it.
//
// A sample stands for all those of its stack, so only the first of their times is known. Each
// gets its share in one piece, from that time on if the span has time to spare.
type divider struct {
	*profile
	under    stackIndex
	category categoryIndex
	// shares are the samples that are still owed time. Each Weight is what is owed.
	shares []spantree.Sample
	// spare is the time that is still to stay on the span itself.
	spare time.Duration
}

// newDivider returns a divider for stretches of a span's self time. Their total is asked for
// only if the span has samples. The span's own stack is under.
func (p *profile) newDivider(s spantree.Span, under stackIndex, total func(spantree.Span) time.Duration) divider {
	d := divider{profile: p, under: under, category: p.places[s.Index()].category}
	if s.IsWait() {
		text, _ := s.Attributes().Get(marker.KeyStack)
		d.under = p.tables.codeStackUnder(under, text.Str(), d.category)
		return d
	}
	d.shares = slices.DeleteFunc(s.Samples(), func(sample spantree.Sample) bool { return sample.Background })
	if len(d.shares) > 0 {
		d.spare = spantree.Apportion(d.shares, total(s), s.SelfTime())
	}
	return d
}

// add takes the stretches in order.
func (d *divider) add(stretch spantree.Interval) {
	give := func(stack stackIndex, most time.Duration) time.Duration {
		given := min(most, stretch.Duration())
		if given > 0 {
			d.samples.add(spantree.Interval{Start: stretch.Start, End: stretch.Start + int64(given)}, stack)
			stretch.Start += int64(given)
		}
		return given
	}
	for len(d.shares) > 0 && stretch.Duration() > 0 {
		next := &d.shares[0]
		if next.Weight == 0 {
			d.shares = d.shares[1:]
		} else if untilSeen := time.Duration(next.Time - stretch.Start); untilSeen > 0 && d.spare > 0 {
			d.spare -= give(d.under, min(untilSeen, d.spare))
		} else {
			next.Weight -= give(d.tables.codeStackUnder(d.under, next.Stack, d.category), next.Weight)
		}
	}
	give(d.under, stretch.Duration())
}

// sampleSelf samples the part of a span's self time that lies in window. A window other than
// the span's own interval is only for waits, which have no samples.
func (p *profile) sampleSelf(s spantree.Span, under stackIndex, window spantree.Interval) {
	d := p.newDivider(s, under, spantree.Span.SelfTime)
	for segment := range s.SelfSegmentsWithin(window) {
		d.add(segment)
	}
}

func (p *profile) sampleSelfTime() {
	for s := range p.tree.Spans() {
		p.sampleSelf(s, p.places[s.Index()].stack, s.Interval())
	}
}

func (p *profile) sampleCriticalPath() {
	for s := range p.tree.Spans() {
		d := p.newDivider(s, p.places[s.Index()].stack, spantree.Span.CriticalTime)
		for segment := range s.CriticalSegments() {
			d.add(segment)
		}
	}
}
