package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// This file says what a person is shown of a report, in a terminal or on the HTML page.

// A writer makes the sections of a report, with the top entries of each.
type writer struct {
	*Report
	top int
}

// WriteText writes the overview and the [Report.Sections].
func (r *Report) WriteText(p *page.Page, top int) error {
	p.Flow(" · ", r.Overview()...)
	for _, section := range r.Sections(top) {
		p.Section(section)
	}
	return p.Flush()
}

// Sections returns the sections that are not empty, with the top rows of each table,
// or all if top is zero.
func (r *Report) Sections(top int) []page.Section {
	w := writer{r, top}
	timeSpent := w.operations
	if r.options.By != "" {
		timeSpent = w.groups
	}
	sections := []page.Section{
		w.crashes(),
		w.standstills(),
		w.clockShifts(),
		timeSpent(),
		w.contrasts(),
		w.repeats(),
		w.hotSpots(),
		w.failures(),
		w.slowPhases(),
		w.functions(),
		w.classLoaders(),
		w.slowestTraces(),
	}
	return slices.DeleteFunc(sections, func(s page.Section) bool { return s.Shown == 0 })
}

// Overview returns the items of the report's first line.
func (r *Report) Overview() []page.Text {
	s, count := r.Summary, termtext.Count[int]
	items := []page.Text{page.Bold.Text(count(s.Spans, "span")), page.Plain.Text(page.Traces(s.Traces, s.Tracks))}
	if s.Services == 1 && len(r.SlowestTraces) > 0 {
		items = append(items, page.Plain.Text(r.SlowestTraces[0].Service))
	} else {
		items = append(items, page.Plain.Text(count(s.Services, "service")))
	}
	if s.Errors > 0 {
		items = append(items, page.Red.Text(count(s.Errors, "error")))
	}
	if s.Unfinished > 0 {
		items = append(items, page.Yellow.Text(termtext.Number(s.Unfinished)+" unfinished"))
	}
	when := page.Plain.Textf("%s from %s UTC", page.Duration(s.Duration), s.Start.Format(time.DateTime))
	return append(items, when)
}

// tableSection returns the section of a table that shows some of all its rows.
func tableSection(title, order string, t *page.Table, shown, all int) page.Section {
	return page.Section{Title: title, Order: order, Table: t, Shown: shown, All: all}
}

func serviceColumn(spare int) page.Column {
	return page.Column{Title: "SERVICE", Name: 8, Spare: spare}
}

// service is nil if there is only one, which the summary names.
func (w writer) service(name string) page.Text {
	if w.Summary.Services == 1 {
		return nil
	}
	return page.Dim.Text(name)
}

// ShortID returns as much of a trace id as --trace needs to find it, given [IDDigits].
func ShortID(id string, digits int) string {
	if low, ok := strings.CutPrefix(id, "0000000000000000"); ok {
		return low
	}
	return id[:digits]
}

func (r *Report) shortID(id string) string { return ShortID(id, r.idDigits) }

// traceCell names a trace in a table.
func (r *Report) traceCell(style page.Style, id string) page.Text {
	return style.Text(r.shortID(id)).About(id)
}

// traceItem names a trace in a line.
func (r *Report) traceItem(id string) page.Text {
	return page.Dim.Text("trace " + r.shortID(id)).About(id)
}

func duration(d time.Duration) page.Text { return page.Plain.Text(page.Duration(d)) }

func ifAny(style page.Style, d time.Duration) page.Text {
	if d == 0 {
		return page.Dim.Text("-")
	}
	return style.Text(page.Duration(d))
}

func number(n int) page.Text { return page.Plain.Text(termtext.Number(n)) }

func errorCount(n int) page.Text {
	if n == 0 {
		return page.Dim.Text("-")
	}
	return page.Red.Text(termtext.Number(n))
}

func (w writer) slowPhases() page.Section {
	t := &page.Table{Columns: []page.Column{
		serviceColumn(5),
		{Title: "SPAN", Name: 10},
		{Title: "PHASE", Name: 14},
		{Title: "BLAMED", Bar: true, Meaning: "How many spans over budget spent the most time in this phase"},
		{Title: "TIME", Spare: 1, Meaning: "The phase's time in those spans"},
		{Title: "WORST", Spare: 2, Meaning: "The duration of the span that was furthest over its budget"},
		{Title: "BUDGET", Spare: 3},
		{Title: "TRACE", Name: 32, Spare: 4},
		{Title: "LONGEST TASK", Name: 12, Spare: 6},
		{Title: "CAUSE", Name: 20, Spare: 2, Meaning: "The function or wait with most of the phase, in the worst span"},
	}}
	shown := page.First(w.SlowPhases, w.top)
	for _, p := range shown {
		var budget, task, cause page.Text
		if p.Worst.CauseTime > 0 {
			cause = slices.Concat(page.Dim.Text(page.Duration(p.Worst.CauseTime)+" "), page.Plain.Text(p.Worst.Cause))
		}
		if p.Worst.Budget > 0 {
			budget = duration(p.Worst.Budget)
		}
		if p.Worst.TaskTime > 0 {
			task = slices.Concat(page.Plain.Text(p.Worst.Task), page.Dim.Text(" "+page.Duration(p.Worst.TaskTime)))
		}
		t.Add(
			page.Share(p.Count, shown[0].Count),
			w.service(p.Service),
			page.Plain.Text(p.Name.Name),
			page.Yellow.Text(p.Phase),
			number(p.Count),
			duration(p.Time),
			duration(p.Worst.Duration),
			budget,
			w.traceCell(page.Dim, p.Worst.TraceID),
			task,
			cause,
		)
	}
	return tableSection("Over budget", "by how often a phase is to blame", t, len(shown), len(w.SlowPhases))
}

func (w writer) functions() page.Section {
	const mostCallers = 3
	t := &page.Table{Columns: []page.Column{
		serviceColumn(2),
		{Title: "FUNCTION", Name: 16},
		{Title: "CALLS"},
		{Title: "TOTAL", Spare: 1, Meaning: "The time in the function and in those that it called"},
		{Title: "SELF", Bar: true, Meaning: "The time in the function itself"},
	}}
	shown := page.First(w.Functions, w.top)
	for _, f := range shown {
		t.Add(
			page.Share(f.Self, shown[0].Self),
			w.service(f.Service),
			page.Plain.Text(f.Name.Name),
			number(f.Calls),
			duration(f.Total),
			page.Bold.Text(page.Duration(f.Self)),
		)
		callers := page.First(f.Callers, min(w.top, mostCallers))
		for _, c := range callers {
			t.Add(
				0,
				nil,
				page.Dim.Text("  ← "+c.Name),
				page.Dim.Text(termtext.Number(c.Calls)),
				ifAny(page.Dim, c.Total),
				nil,
			)
		}
		if more := len(f.Callers) - len(callers); more > 0 {
			t.Add(0, nil, page.Dim.Text("  ← "+termtext.Count(more, "more caller")), nil, nil, nil)
		}
	}
	return tableSection("Functions", "by self time, with ← callers", t, len(shown), len(w.Functions))
}

func (w writer) classLoaders() page.Section {
	t := &page.Table{Columns: []page.Column{
		serviceColumn(3),
		{Title: "LOADER", Name: 10},
		{Title: "TYPE", Name: 16, Spare: 1},
		{Title: "ID", Name: 6},
		{Title: "PARENT", Name: 6, Spare: 4},
		{Title: "CLASSES", Meaning: "The classes that it defined"},
		{Title: "DELEGATED", Spare: 2, Meaning: "The classes that it was asked for, and another loader defined"},
		{Title: "TIME", Bar: true},
	}}
	shown := page.First(w.ClassLoaders, w.top)
	for _, l := range shown {
		var parent page.Text
		if l.ParentID != "" {
			parent = page.Dim.Text(l.ParentID)
		}
		t.Add(
			page.Share(l.LoadTime, shown[0].LoadTime),
			w.service(l.Service),
			page.Plain.Text(cmp.Or(l.Name, "(unnamed)")),
			page.Plain.Text(l.Type),
			page.Dim.Text(l.ID),
			parent,
			number(l.Classes),
			number(l.Delegated),
			ifAny(page.Bold, l.LoadTime),
		)
	}
	return tableSection("Class loaders", "by load time", t, len(shown), len(w.ClassLoaders))
}

func (w writer) slowestTraces() page.Section {
	t := &page.Table{Columns: []page.Column{
		{Title: "TRACE", Name: 32},
		serviceColumn(5),
		{Title: "ROOT", Name: 13},
		{Title: "SPANS", Spare: 4},
		{Title: "ERR", Spare: 1, Meaning: "The spans that failed; ✗ if the request as a whole did"},
		{Title: "TIME", Bar: true},
		{Title: "MOSTLY IN", Name: 16, Spare: 3, Meaning: "The name with the largest share of the critical path"},
		{Title: "AFTER THE ROOT", Name: 20, Spare: 2, Meaning: "How long work went on after the root, and in what"},
	}}
	var longest time.Duration
	for _, trace := range w.SlowestTraces {
		longest = max(longest, trace.Duration)
	}
	for _, trace := range w.SlowestTraces {
		var mostly, after page.Text
		if late := trace.AfterRoot; late != nil && page.WorthTelling(late.Duration, trace.Duration) {
			after = slices.Concat(page.Dim.Text(page.Offset(late.Duration)+" "), page.Plain.Text(late.Name.Name))
		}
		errors := errorCount(trace.Errors)
		if trace.Failed {
			errors = slices.Concat(page.Red.Text("✗ "), errors)
		}
		if b := trace.Bottleneck; b != nil {
			share := page.Dim.Text(page.Percent(b.CriticalShare)).Right(5)
			mostly = slices.Concat(share, page.Space(1), page.Plain.Text(b.Name.Name))
		}
		t.Add(
			page.Share(trace.Duration, longest),
			w.traceCell(page.Plain, trace.TraceID),
			w.service(trace.Service),
			page.Plain.Text(trace.Name.Name),
			number(trace.Spans),
			errors,
			page.Bold.Text(page.Duration(trace.Duration)),
			mostly,
			after,
		)
	}
	title := "Slowest traces"
	if w.Summary.Tracks > 0 {
		title += " and tracks"
	}
	if w.options.FailedFirst {
		title += ", failed requests first"
	}
	all := w.Summary.Traces + w.Summary.Tracks
	section := tableSection(title, "by the time of the root", t, len(w.SlowestTraces), all)
	section.Advice = "draw one with show --trace"
	return section
}
