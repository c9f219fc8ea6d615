package report

import (
	"cmp"
	"time"

	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// These sections are the tables that sum up spans: by operation, by attribute and by error.

var figureColumns = []page.Column{
	{Title: "COUNT"},
	{Title: "ERR", Spare: 1, Meaning: "The spans that failed"},
	{Title: "TOTAL", Spare: 4, Meaning: "The sum of the spans' durations, parallel and nested ones included"},
	{Title: "SELF", Meaning: "The time in which the spans waited for no child"},
	{Title: "P50", Spare: 5, Meaning: "Half of the spans took at most this long"},
	{Title: "P95", Spare: 6, Meaning: "95% of the spans took at most this long"},
	{Title: "P99", Spare: 2, Meaning: "99% of the spans took at most this long"},
	{Title: "CRIT", Bar: true, Meaning: "The share of the critical path: of the time that the roots waited"},
}

// cells returns the given names, and a cell for each of figureColumns.
func (f Figures) cells(names ...page.Text) []page.Text {
	return append(names,
		number(f.Count),
		errorCount(f.Errors),
		duration(f.Total),
		duration(f.Self),
		duration(f.P50),
		duration(f.P95),
		duration(f.P99),
		page.Bold.Text(page.Percent(f.CriticalShare)),
	)
}

func (w writer) operations() page.Section {
	t := &page.Table{Columns: append([]page.Column{serviceColumn(3), {Title: "SPAN", Name: 13}}, figureColumns...)}
	shown := page.First(w.Operations, w.top)
	for _, op := range shown {
		cells := op.cells(w.service(op.Service), page.Plain.Text(op.Name.Name))
		t.Add(page.Share(op.Critical, shown[0].Critical), cells...)
	}
	return tableSection("Where the time went", "by share of the critical path", t, len(shown), len(w.Operations))
}

func (g Group) label() page.Text {
	if g.Value == nil {
		return page.Dim.Text("(none)")
	}
	return page.Plain.Text(cmp.Or(page.OneLine(*g.Value), `""`))
}

func (w writer) groups() page.Section {
	columns := append([]page.Column{{Title: w.options.By, Name: 16}}, figureColumns...)
	columns[len(columns)-1].Bar = false
	withBelow := page.Column{Title: "WITH BELOW", Bar: true, Meaning: "CRIT, with the spans below that lack the key"}
	t := &page.Table{Columns: append(columns, withBelow)}
	shown := page.First(w.Groups, w.top)
	var largest time.Duration
	for _, g := range shown {
		largest = max(largest, g.Inclusive)
	}
	for _, g := range shown {
		cells := append(g.cells(g.label()), page.Bold.Text(page.Percent(g.InclusiveShare)))
		t.Add(page.Share(g.Inclusive, largest), cells...)
	}
	const order = "by share of the critical path, with the spans below"
	return tableSection("Where the time went", order, t, len(shown), len(w.Groups))
}

func (w writer) failures() page.Section {
	t := &page.Table{Columns: []page.Column{
		serviceColumn(3),
		{Title: "SPAN", Name: 10},
		{Title: "COUNT", Meaning: "The spans in which this error began, without those that passed it on"},
		{Title: "FAILED REQUESTS", Spare: 2, Meaning: "The traces in which it went up to the root"},
		{Title: "TRACE", Name: 32, Spare: 1},
		{Title: "MESSAGE", Name: 20},
	}}
	shown := page.First(w.Failures, w.top)
	for _, f := range shown {
		message := page.Dim.Text("(none)")
		if f.Message != "" {
			message = page.Red.Text(page.OneLine(f.Message))
		}
		t.Add(
			0,
			w.service(f.Service),
			page.Plain.Text(f.Name.Name),
			number(f.Count),
			errorCount(f.FailedRequests),
			w.traceCell(page.Dim, f.TraceID),
			message,
		)
	}
	return tableSection("Errors", "by where they began", t, len(shown), len(w.Failures))
}
