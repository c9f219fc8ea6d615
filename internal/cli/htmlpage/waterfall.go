package htmlpage

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/cli/waterfall"
	"github.com/spanmark/spanmark/internal/termtext"
)

const (
	// With the number of rows and longestPiece, these two bound a waterfall, so that the
	// first always fits in waterfallBytes.
	barCells  = 500
	noteBytes = 60_000

	// deepestIndent is the last depth that style.css has a class for.
	deepestIndent = 12
	// unbroken is a width at which no line is broken, which is left to the browser.
	unbroken = math.MaxInt32
)

// waterfalls are the charts that fit on a page.
type waterfalls struct {
	// traces has the most deserving first.
	traces []*traceView
	links  linker
	// wanted counts the traces that deserved a chart.
	wanted int
}

// A traceView is a chart as the template "trace" takes it.
type traceView struct {
	ID      string
	Root    text
	Figures []text
	Shifts  []template.HTML
	Ticks   []tickView
	// Width is the number of cells in a bar, and Grid the path of the lines at the ticks.
	Width int
	Grid  string
	Rows  []*rowView
	// Linked names other traces, and Resources has the details of those in resources.
	Linked, Resources []template.HTML

	chart *waterfall.Chart
	// resources numbers, from 1, the resources that the details name.
	resources map[*spantree.Resource]int
}

type tickView struct{ Percent, Label string }

type rowView struct {
	Indent int
	// Depth is set if it is more than the indent shows.
	Depth       int
	Mark, Label text
	Time        string
	Bar         []barPath
	Notes       template.HTML
	// Spans has the details of some of the row's spans, and Missing counts the others.
	Spans   []template.HTML
	Missing string

	row waterfall.Row
}

// newWaterfalls draws traces, without their details, until one does not fit.
func newWaterfalls(charter *waterfall.Charter, wanted []spantree.Trace) *waterfalls {
	w := &waterfalls{links: linker{}, wanted: len(wanted)}
	space := room{waterfallBytes}
	for _, trace := range wanted {
		if !w.add(newTraceView(charter.Chart(trace)), &space) {
			break
		}
	}
	return w
}

// add reports whether a chart fits.
func (w *waterfalls) add(view *traceView, space *room) bool {
	if !space.take(render("trace", view)) {
		return false
	}
	w.traces = append(w.traces, view)
	w.links[view.ID] = true
	return true
}

func newTraceView(chart *waterfall.Chart) *traceView {
	var unlinked linker
	root := chart.Trace.Root()
	view := &traceView{
		ID:        spantree.HexID(chart.Trace.ID()),
		Root:      unlinked.text(operationText(root.Service(), root.Name())),
		Figures:   unlinked.texts(append(chart.Figures(), chart.Start())),
		Width:     barCells,
		chart:     chart,
		resources: map[*spantree.Resource]int{},
	}
	for _, shift := range chart.ClockShifts() {
		view.Shifts = append(view.Shifts, unlinked.paragraph(shift))
	}
	const labelCells = barCells / 7
	for _, tick := range chart.Ticks(barCells, labelCells) {
		view.Grid += fmt.Sprintf("M%d 0v24", tick.Cell)
		if tick.Cell+labelCells/2 <= barCells {
			view.Ticks = append(view.Ticks, tickView{percent(float64(tick.Cell) / barCells), tick.Label})
		}
	}
	space := room{noteBytes}
	for _, row := range chart.Rows {
		r := &rowView{
			Indent:  min(row.Depth, deepestIndent),
			Mark:    unlinked.text(row.Mark),
			Label:   unlinked.text(row.Label),
			Time:    termpage.Duration(row.Time),
			Bar:     barPaths(chart.Bar(row, barCells)),
			Notes:   drawNotes(chart.Notes(row, unbroken), &space),
			Missing: termtext.Count(row.Spans, "span"),
			row:     row,
		}
		if row.Depth > deepestIndent {
			r.Depth = row.Depth
		}
		view.Rows = append(view.Rows, r)
	}
	return view
}

func operationText(service, name string) termpage.Text {
	return slices.Concat(termpage.Dim.Text(service), termpage.Space(1), termpage.Bold.Text(name))
}

// bySlowness draws the charts of a report.
func (w *waterfalls) bySlowness(summary report.Summary) section {
	views := map[spantree.Trace]*traceView{}
	var traces []spantree.Trace
	for _, view := range w.traces {
		views[view.chart.Trace] = view
		traces = append(traces, view.chart.Trace)
	}
	spantree.ByStart(traces)
	traces = spantree.BySlowness(traces)
	spantree.FailedFirst(traces)

	var inOrder []*traceView
	for _, trace := range traces {
		inOrder = append(inOrder, views[trace])
	}
	order := "the slowest first"
	if len(traces) > 0 && traces[0].Failed() {
		order = "failed requests first, then the slowest"
	}
	counts := termpage.Section{Shown: len(traces), All: max(summary.Traces+summary.Tracks, len(traces))}
	return w.section(inOrder, counts.Subtitle(order))
}

func (w *waterfalls) section(views []*traceView, order string) section {
	var signs waterfall.Signs
	for _, view := range views {
		signs.Add(view.chart.Signs)
	}
	body := []template.HTML{render("legend", w.links.texts(signs.Legend()))}
	for _, view := range views {
		body = append(body, render("trace", view))
	}
	return section{
		Title:    "Waterfalls",
		Subtitle: order + " · click a span for its details",
		Body:     body,
		LeftOut:  leftOut(w.wanted-len(views), "more waterfall"),
	}
}

// A barPath is the parts of a bar that look alike.
type barPath struct{ Class, Path string }

func barPaths(cells []waterfall.Cell) (paths []barPath) {
	byClass := map[string]string{}
	for start := 0; start < len(cells); {
		class, end := cellClass(cells[start]), start+1
		for end < len(cells) && cellClass(cells[end]) == class {
			end++
		}
		if class != "" {
			byClass[class] += fmt.Sprintf("M%d 12h%d", start, end-start)
		}
		start = end
	}
	for class, path := range byClass {
		paths = append(paths, barPath{class, path})
	}
	slices.SortFunc(paths, func(a, b barPath) int { return cmp.Compare(a.Class, b.Class) })
	return paths
}

func cellClass(c waterfall.Cell) string {
	switch {
	case c.Empty():
		return ""
	case c.Critical() && c.Failed():
		return "crit failed"
	case c.Critical():
		return "crit"
	case c.Failed():
		return "wait failed"
	}
	return "wait"
}

// A note is a line below a row or a finding.
type note struct {
	Text text
	// IsClue says that the line belongs to the one before.
	IsClue bool
}

func notesOf(lines []termpage.Text) (notes []note) {
	var unlinked linker
	for _, line := range lines {
		t := unlinked.text(line)
		isClue := len(t) > 0 && strings.TrimSpace(t[0].Text) == ""
		if isClue {
			t = t[1:]
		}
		notes = append(notes, note{t, isClue})
	}
	return notes
}

// drawNotes lets no row take more than half of the room that is left.
func drawNotes(lines []termpage.Text, space *room) template.HTML {
	if len(lines) == 0 {
		return ""
	}
	part := render("notes", notesOf(lines))
	if len(part) <= space.left/2 && space.take(part) {
		return part
	}
	return render("notes", notesOf([]termpage.Text{termpage.Dim.Text(leftOut(len(lines), "note"))}))
}
