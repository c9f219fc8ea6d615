package waterfall

import (
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// What a cell of a bar shows. The thin ones are for less than half a cell.
const (
	critical     = "█"
	criticalThin = "▏"
	running      = "─"
	runningThin  = "·"
)

// A track has, for each cell of a bar, how much of it some intervals cover.
type track struct {
	when  spantree.Interval
	cells []float64
}

func (d *drawing) newTrack() track { return track{d.when, make([]float64, d.barWidth)} }

// add leaves a trace of even an interval that lasts no time.
func (t track) add(i spantree.Interval) {
	scale := float64(len(t.cells)) / float64(max(t.when.Duration(), 1))
	from, to := float64(i.Start-t.when.Start)*scale, float64(i.End-t.when.Start)*scale
	first := min(int(from), len(t.cells)-1)
	for c := first; c == first || c < len(t.cells) && float64(c) < to; c++ {
		t.cells[c] += max(min(to, float64(c+1))-max(from, float64(c)), math.SmallestNonzeroFloat64)
	}
}

func (d *drawing) bar(r *row) (bar page.Text) {
	covered, onPath, failed := d.newTrack(), d.newTrack(), d.newTrack()
	for _, part := range r.covered {
		covered.add(part)
	}
	for _, s := range r.spans {
		if s.Status() == ptrace.StatusCodeError {
			failed.add(s.Interval())
		}
	}
	for s := range d.spansOf(r) {
		for part := range s.CriticalSegments() {
			onPath.add(part)
		}
	}
	var run strings.Builder
	style := page.Plain
	for c := range covered.cells {
		glyph, next := covered.glyph(c, onPath.cells[c])
		if failed.cells[c] > covered.cells[c]/2 {
			next = page.Red
		}
		if next != style {
			bar, style = append(bar, style.Text(run.String())...), next
			run.Reset()
		}
		run.WriteString(glyph)
	}
	return append(bar, style.Text(run.String())...)
}

func (t track) glyph(c int, onPath float64) (string, page.Style) {
	half := func(c int) bool { return c >= 0 && c < len(t.cells) && t.cells[c] >= 0.5 }
	switch share := t.cells[c]; {
	case onPath >= 0.5:
		return critical, page.Cyan
	case half(c):
		return running, page.Plain
	case share == 0 || half(c-1) || half(c+1):
		return " ", page.Plain
	case onPath > share/2:
		return criticalThin, page.Cyan
	}
	return runningThin, page.Plain
}

// axis marks round times from the trace's start. Each label begins at its time.
func (d *drawing) axis() string {
	const labelWidth = 9
	length := float64(max(d.when.Duration(), 1))
	least := max(1, length*labelWidth/float64(d.barWidth))
	power := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * power
	for _, multiple := range []float64{5, 2, 1} {
		if multiple*power >= least {
			step = multiple * power
		}
	}
	var axis []rune
	for at := 0.0; at < length; at += step {
		cell, label := int(math.Round(at/length*float64(d.barWidth))), []rune(tick(time.Duration(at)))
		if cell+len(label) > d.barWidth {
			break
		}
		axis = append(append(axis, []rune(strings.Repeat(" ", max(cell-len(axis), 0)))...), label...)
	}
	return string(axis)
}

var roundFigures = strings.NewReplacer(".00", "", ".0m", "m", ".0s", "s", ".0µ", "µ")

func tick(d time.Duration) string { return roundFigures.Replace(page.Duration(d)) }
