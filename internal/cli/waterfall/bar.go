package waterfall

import (
	"math"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// A Cell is one of the equal parts of a chart's time. It has the shares of that part in
// which a row's spans ran, ended the critical path, and ran only to fail.
type Cell struct {
	covered, onPath, failed float64
	// roundedOff says that less than half of it is covered, beside a cell with more.
	roundedOff bool
}

// Empty reports whether nothing is drawn in the cell.
func (c Cell) Empty() bool { return c.covered == 0 || c.roundedOff }

// Critical reports whether most of what ran in the cell was on the critical path.
func (c Cell) Critical() bool { return c.onPath > c.covered/2 }

// Failed reports whether most of what ran in the cell failed.
func (c Cell) Failed() bool { return c.failed > c.covered/2 }

// A track has, for each cell of a bar, how much of it some intervals cover.
type track struct {
	when  spantree.Interval
	cells []float64
}

// add leaves a trace of even an interval that lasts no time.
func (t track) add(i spantree.Interval) {
	scale := float64(len(t.cells)) / float64(max(t.when.Duration(), 1))
	from, to := float64(i.Start-t.when.Start)*scale, float64(i.End-t.when.Start)*scale
	first := min(int(from), len(t.cells)-1)
	for c := first; c == first || c < len(t.cells) && float64(c) < to; c++ {
		t.cells[c] += max(min(to, float64(c+1))-max(from, float64(c)), math.SmallestNonzeroFloat64)
	}
}

// Bar returns a row's bar as so many cells.
func (c *Chart) Bar(r Row, width int) []Cell {
	newTrack := func() track { return track{c.When, make([]float64, width)} }
	covered, onPath, failed := newTrack(), newTrack(), newTrack()
	for _, part := range r.row.covered {
		covered.add(part)
	}
	for _, s := range r.row.spans {
		if s.Failed() {
			failed.add(s.Interval())
		}
	}
	for s := range c.spansOf(r.row) {
		for part := range s.CriticalSegments() {
			onPath.add(part)
		}
	}
	cells := make([]Cell, width)
	half := func(i int) bool { return i >= 0 && i < width && covered.cells[i] >= 0.5 }
	for i := range cells {
		roundedOff := !half(i) && (half(i-1) || half(i+1))
		cells[i] = Cell{covered.cells[i], onPath.cells[i], failed.cells[i], roundedOff}
	}
	return cells
}

// A Tick is a round time from the trace's start.
type Tick struct {
	// Cell is the index of the cell that begins nearest to the time.
	Cell  int
	Label string
}

// Ticks returns ticks for bars of a width, which are at least labelWidth cells apart.
func (c *Chart) Ticks(width, labelWidth int) (ticks []Tick) {
	length := float64(max(c.When.Duration(), 1))
	least := max(1, length*float64(labelWidth)/float64(width))
	power := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * power
	for _, multiple := range []float64{5, 2, 1} {
		if multiple*power >= least {
			step = multiple * power
		}
	}
	for at := 0.0; at < length; at += step {
		cell := int(math.Round(at / length * float64(width)))
		ticks = append(ticks, Tick{cell, page.RoundDuration(time.Duration(at))})
	}
	return ticks
}
