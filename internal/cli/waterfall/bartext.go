package waterfall

import (
	"strings"

	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// What a cell of a bar shows in a terminal. The thin ones are for less than half a cell.
const (
	critical     = "█"
	criticalThin = "▏"
	running      = "─"
	runningThin  = "·"
)

func barText(cells []Cell) (bar page.Text) {
	var run strings.Builder
	style := page.Plain
	for _, cell := range cells {
		glyph, next := cell.glyph()
		if cell.Failed() {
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

func (c Cell) glyph() (string, page.Style) {
	switch {
	case c.onPath >= 0.5:
		return critical, page.Cyan
	case c.covered >= 0.5:
		return running, page.Plain
	case c.Empty():
		return " ", page.Plain
	case c.Critical():
		return criticalThin, page.Cyan
	}
	return runningThin, page.Plain
}

// axis marks round times from the trace's start. Each label begins at its time.
func (d drawing) axis(barWidth int) string {
	const labelWidth = 9
	var axis []rune
	for _, tick := range d.Ticks(barWidth, labelWidth) {
		label := []rune(tick.Label)
		if tick.Cell+len(label) > barWidth {
			break
		}
		padding := strings.Repeat(" ", max(tick.Cell-len(axis), 0))
		axis = append(axis, []rune(padding)...)
		axis = append(axis, label...)
	}
	return string(axis)
}
