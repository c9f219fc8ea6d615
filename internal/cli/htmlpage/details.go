package htmlpage

import (
	"html/template"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/cli/waterfall"
	"github.com/spanmark/spanmark/internal/termtext"
)

const (
	// spansPerRow is how many spans of a folded row get details.
	spansPerRow = 25

	// A span's details may take an equal share of the room, within these bounds. A span
	// that its chart blames may take the most.
	leastSpanBytes, mostSpanBytes = 4_000, 64_000
	// resourceBytes bounds the details of one resource.
	resourceBytes = 8_000
	// wrapperBytes is more than the tags around a list of details take, with its note on
	// what is left out.
	wrapperBytes = 300
)

// An example is a span whose details are to be shown in a row.
type example struct {
	trace *traceView
	row   *rowView
	span  spantree.Span
	// blamed says that the chart blames the span, and that it is the first such of its row.
	blamed bool
}

// addDetails fills the rows with the details of their spans, and adds no more than the room
// to the page. The blamed spans come first, then one span of each other row, then a second
// of each folded row, and so on.
func (w *waterfalls) addDetails(space *room) {
	var blamed []example
	var others [][]example // By row.
	for _, trace := range w.traces {
		for _, row := range trace.Rows {
			var examples []example
			for _, s := range trace.chart.Examples(row.row, spansPerRow) {
				examples = append(examples, example{trace: trace, row: row, span: s})
			}
			if trace.chart.Blames(examples[0].span) {
				examples[0].blamed = true
				blamed = append(blamed, examples[0])
				examples = examples[1:]
			}
			others = append(others, examples)
		}
	}
	for _, trace := range w.traces {
		for _, linked := range trace.chart.LinkedTraces() {
			if part := w.links.paragraph(linked); space.take(part) {
				trace.Linked = append(trace.Linked, part)
			}
		}
	}
	examples := slices.Concat(blamed, inTurns(others))
	for i, e := range examples {
		size := max(space.left/(len(examples)-i), leastSpanBytes)
		if e.blamed {
			size = max(size, space.left/(2*(len(blamed)-i)))
		}
		if !w.addSpan(e, min(size, mostSpanBytes), space) {
			return
		}
	}
}

// addSpan adds about size bytes of a span's details to its row, and its resource to its
// trace. It adds nothing and returns false if those do not fit.
func (w *waterfalls) addSpan(e example, size int, space *room) bool {
	trace, row, s := e.trace, e.row, e.span
	var resource template.HTML
	number := trace.resources[s.Resource()]
	if number == 0 {
		number = len(trace.resources) + 1
		list := w.newDetailList(resourceBytes)
		waterfall.ResourceDetails(s.Resource(), list.add)
		resource = list.render(termpage.Dim.Text("Resource " + termtext.Number(number) + ": " + s.Service()))
	}
	list := w.newDetailList(size)
	trace.chart.SpanDetails(s, number, list.add)
	var title termpage.Text
	if row.row.Spans > 1 {
		title = exampleTitle(s, trace.chart)
	} else {
		list.entries = slices.Insert(list.entries, 0, nameEntry(s))
	}
	span := list.render(title)

	// The count of the missing spans gains a word with the first span that is shown.
	const more = "more "
	if !space.take(span + resource + more) {
		return false
	}
	row.Spans = append(row.Spans, span)
	row.Missing = ""
	if missing := row.row.Spans - len(row.Spans); missing > 0 {
		row.Missing = termtext.Count(missing, more+"span")
	}
	trace.resources[s.Resource()] = number
	trace.Resources = append(trace.Resources, resource)
	return true
}

// nameEntry gives a span's name, which its row may have cut short.
func nameEntry(s spantree.Span) template.HTML {
	const longest = 1000
	return render("detail", detailView{Class: "b", Value: block(s.Name(), longest)})
}

// exampleTitle tells a span from the others of its row.
func exampleTitle(s spantree.Span, chart *waterfall.Chart) termpage.Text {
	offset := termpage.Offset(time.Duration(s.Interval().Start - chart.When.Start))
	return slices.Concat(chart.Mark(s), termpage.Space(1), termpage.Plain.Text(s.Name()), termpage.Space(1),
		termpage.Bold.Text(termpage.Duration(s.Duration())), termpage.Dim.Text(" at "+offset))
}

// A detailList draws the details that fit its room, and counts the others.
type detailList struct {
	links   linker
	space   room
	entries []template.HTML
	missing int
}

// A detailView is a detail as the template "detail" takes it.
type detailView struct {
	Nested, IsAttribute bool
	Facts               []text
	Key, Value          string
	Class, Trace        string
}

func (w *waterfalls) newDetailList(size int) *detailList {
	return &detailList{links: w.links, space: room{size - wrapperBytes}}
}

func (l *detailList) add(d waterfall.Detail) {
	const leastUseful = 400
	if l.space.left < leastUseful {
		l.missing++
		return
	}
	view := detailView{
		Nested:      d.Nested,
		IsAttribute: d.Kind == waterfall.Attribute,
		Facts:       l.links.texts(d.Facts),
		Key:         plain(d.Key),
		// A long value leaves room for those that follow.
		Value: block(d.Text, l.space.left/3),
		Class: classes[d.Style],
		Trace: l.links.target(d.Trace),
	}
	part := render("detail", view)
	if len(part) > l.space.left/2 {
		// Escaping makes one byte into as many as five.
		view.Value = block(d.Text, l.space.left/10)
		part = render("detail", view)
	}
	if !l.space.take(part) {
		l.space.left = 0
		l.missing++
		return
	}
	l.entries = append(l.entries, part)
}

// render returns the list. With a title, the list is closed until that is clicked.
func (l *detailList) render(title termpage.Text) template.HTML {
	return render("details", struct {
		Title   text
		Entries []template.HTML
		LeftOut string
	}{l.links.text(title), l.entries, leftOut(l.missing, "more line")})
}
