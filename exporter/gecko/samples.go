package gecko

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/geckofile"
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

	// The columns that are written after the first.
	weights []byte
	stacks  []int32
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

// write writes the samples, with no stack where nothing ran, and forgets them.
func (s *sampler) write(o *output) {
	slices.SortFunc(s.samples, func(a, b sample) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.stack, b.stack))
	})
	var last, covered int64
	emit := func(at sample) {
		o.next()
		o.millis(at.time - last)
		last = at.time
		s.weights, s.stacks = append(geckofile.AppendMillis(s.weights, at.weight), ','), append(s.stacks, int32(at.stack))
	}
	o.open(`{"weightType":"tracing-ms","timeDeltas":`)
	for i, at := range s.samples {
		if i > 0 && at.time > covered {
			emit(sample{covered, 0, none})
			if at.time-covered >= s.minClosed {
				emit(sample{at.time, 0, none})
			}
		}
		emit(at)
		covered = max(covered, at.time+at.weight)
	}
	if len(s.samples) > 0 {
		emit(sample{covered, 0, none})
	}
	o.close()
	o.list(`,"weight":`, s.weights)
	optionalColumn(o, `,"stack":`, s.stacks)
	endTable(o, len(s.stacks))
	s.samples, s.weights, s.stacks = s.samples[:0], s.weights[:0], s.stacks[:0]
}
