package gecko

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/spantree"
)

// A sampler turns stretches of time into the weighted samples of one thread.
//
// The viewer counts a sample's whole weight at its time, and changes colour
// halfway between two samples. So a stretch is cut on a grid, for a zoom into
// it to find its weight there, and is closed by a sample that weighs nothing.
type sampler struct {
	zero int64
	grid int64
	// minClosed is the length from which a stretch is closed.
	minClosed int64
	samples   []sample
}

type sample struct {
	time, weight int64
	stack        stackIndex
}

const (
	// The grid makes about cutsPerSpan cuts for each span, within bounds.
	cutsPerSpan, minCuts, maxCuts = 32, 2000, 100_000
	// In a profile with more spans, stretches shorter than the grid stay open.
	maxSpansAllClosed = 100_000
)

func (p *profile) newSampler() sampler {
	var self, busy float64
	for s := range p.tree.Spans() {
		self += float64(s.SelfTime())
	}
	for _, proc := range p.processes {
		for _, l := range proc.lanes {
			busy += l.busy
		}
	}
	cuts := min(max(cutsPerSpan*p.tree.Len(), minCuts), maxCuts)
	s := sampler{zero: p.zero, grid: roundUp(max(self, busy) / float64(cuts))}
	// A tree has at most two self segments for each span.
	s.samples = make([]sample, 0, 2*(p.tree.Len()+cuts))
	if p.tree.Len() > maxSpansAllClosed {
		s.minClosed = s.grid
	}
	return s
}

// roundUp returns a number of one significant digit, which is short as text.
func roundUp(x float64) int64 {
	x = min(max(x, 1), 9e18)
	unit := math.Pow10(int(math.Log10(x)))
	return int64(math.Ceil(x/unit) * unit)
}

func (s *sampler) add(stretch spantree.Interval, stack stackIndex) {
	from, to := stretch.Start-s.zero, stretch.End-s.zero
	for from < to {
		weight := min(to-from, s.grid-from%s.grid)
		s.samples = append(s.samples, sample{from, weight, stack})
		from += weight
	}
	if stretch.End-stretch.Start >= s.minClosed {
		s.samples = append(s.samples, sample{to, 0, stack})
	}
}

// write writes the samples, and forgets them.
func (s *sampler) write(o *output) {
	slices.SortFunc(s.samples, func(a, b sample) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.stack, b.stack))
	})
	var last int64
	o.open(`{"weightType":"tracing-ms","timeDeltas":`)
	for at := range s.withGaps {
		o.next()
		o.millis(at.time - last)
		last = at.time
	}
	o.close()
	o.open(`,"weight":`)
	for at := range s.withGaps {
		o.next()
		o.millis(at.weight)
	}
	o.close()
	length := 0
	o.open(`,"stack":`)
	for at := range s.withGaps {
		o.next()
		o.optional(int32(at.stack))
		length++
	}
	o.close()
	endTable(o, length)
	s.samples = s.samples[:0]
}

// withGaps yields the sorted samples, and others with no stack where nothing ran.
func (s *sampler) withGaps(yield func(sample) bool) {
	var covered int64
	for i, at := range s.samples {
		gap := i > 0 && at.time > covered
		if gap && !yield(sample{covered, 0, none}) {
			return
		}
		if gap && at.time-covered >= s.minClosed && !yield(sample{at.time, 0, none}) {
			return
		}
		if !yield(at) {
			return
		}
		covered = max(covered, at.time+at.weight)
	}
	if len(s.samples) > 0 {
		yield(sample{covered, 0, none})
	}
}
