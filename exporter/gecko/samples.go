package gecko

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A sampler turns stretches of time into the weighted samples of one thread.
//
// The viewer counts a sample's whole weight at its time, and changes colour
// halfway between two samples. So a stretch is cut on a grid, for a zoom into
// it to find its weight there, and is closed by a sample that weighs nothing.
//
// That makes about ten samples a span. For a profile too large for those, the
// samples of one stack in one cell of the grid are merged. Sums stay exact.
type sampler struct {
	zero, end int64
	grid      int64
	samples   []sample
	merged    map[cell]int // Indexes of samples. Nil unless they are merged.
}

type sample struct {
	time, weight int64
	stack        stackIndex
}

type cell struct{ column, stack int32 }

const (
	// The grid makes about cutsPerSpan cuts for each span, within bounds.
	cutsPerSpan, minCuts, maxCuts = 32, 2000, 100_000
	// Past maxDetailedSpans, samples are merged in at most mergedColumns cells:
	// one for each pixel of a wide timeline.
	maxDetailedSpans, mergedColumns = 250_000, 2000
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
	s := sampler{zero: p.zero, end: p.whole.End - p.zero, grid: roundUp(max(self, busy) / float64(cuts))}
	if p.tree.Len() > p.maxDetailedSpans {
		s.grid, s.merged = max(s.grid, roundUp(float64(s.end)/mergedColumns)), map[cell]int{}
	} else {
		// A tree has at most two self segments for each span.
		s.samples = make([]sample, 0, 4*p.tree.Len()+cuts)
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
		piece := sample{from, min(to-from, s.grid-from%s.grid), stack}
		if s.merged == nil || !s.merge(piece) {
			s.samples = append(s.samples, piece)
		}
		from += piece.weight
	}
	if s.merged == nil {
		s.samples = append(s.samples, sample{to, 0, stack})
	}
}

// merge adds a piece to the sample of its cell. If there is none, or it is
// full, the next sample becomes that.
func (s *sampler) merge(piece sample) bool {
	c := cell{int32(piece.time / s.grid), int32(piece.stack)}
	i, ok := s.merged[c]
	if !ok || s.samples[i].weight > math.MaxInt64-piece.weight {
		s.merged[c] = len(s.samples)
		return false
	}
	s.samples[i].time = min(s.samples[i].time, piece.time)
	s.samples[i].weight += piece.weight
	return true
}

// reach returns the end of the time that a sample stands for.
func (s *sampler) reach(at sample) int64 {
	if s.merged == nil {
		return at.time + at.weight
	}
	return at.time + min(s.grid-at.time%s.grid, s.end-at.time)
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
	if s.samples = s.samples[:0]; s.merged != nil {
		s.merged = map[cell]int{}
	}
}

// withGaps yields the sorted samples, and others with no stack where nothing ran.
func (s *sampler) withGaps(yield func(sample) bool) {
	var covered int64
	for i, at := range s.samples {
		if i > 0 && at.time > covered && (!yield(sample{covered, 0, none}) || !yield(sample{at.time, 0, none})) {
			return
		}
		if !yield(at) {
			return
		}
		covered = max(covered, s.reach(at))
	}
	if len(s.samples) > 0 {
		yield(sample{covered, 0, none})
	}
}
