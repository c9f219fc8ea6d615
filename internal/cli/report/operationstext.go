package report

import (
	"cmp"
	"time"

	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// These sections are the tables that sum up spans: by operation, by attribute and by error.

var figureColumns = []page.Column{
	{Title: "COUNT"},
	{Title: "ERR", Spare: 1},
	{Title: "TOTAL", Spare: 4},
	{Title: "SELF"},
	{Title: "P50", Spare: 5},
	{Title: "P95", Spare: 6},
	{Title: "P99", Spare: 2},
	{Title: "CRIT", Bar: true},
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

func (w writer) operations() {
	t := &page.Table{Columns: append([]page.Column{serviceColumn(3), {Title: "SPAN", Name: 13}}, figureColumns...)}
	shown := first(w.Operations, w.top)
	for _, op := range shown {
		cells := op.cells(w.service(op.Service), page.Plain.Text(op.Name.Name))
		t.Add(page.Share(op.Critical, shown[0].Critical), cells...)
	}
	w.section("Where the time went", "by share of the critical path", t, len(shown), len(w.Operations))
}

func (w writer) groups() {
	columns := append([]page.Column{{Title: w.options.By, Name: 16}}, figureColumns...)
	columns[len(columns)-1].Bar = false
	t := &page.Table{Columns: append(columns, page.Column{Title: "WITH BELOW", Bar: true})}
	shown := first(w.Groups, w.top)
	var largest time.Duration
	for _, g := range shown {
		largest = max(largest, g.Inclusive)
	}
	for _, g := range shown {
		value := page.Dim.Text("(none)")
		if g.Value != nil {
			value = page.Plain.Text(cmp.Or(page.OneLine(*g.Value), `""`))
		}
		cells := append(g.cells(value), page.Bold.Text(page.Percent(g.InclusiveShare)))
		t.Add(page.Share(g.Inclusive, largest), cells...)
	}
	const order = "by share of the critical path, with the spans below"
	w.section("Where the time went", order, t, len(shown), len(w.Groups))
}

func (w writer) failures() {
	t := &page.Table{Columns: []page.Column{
		serviceColumn(3),
		{Title: "SPAN", Name: 10},
		{Title: "COUNT"},
		{Title: "FAILED REQUESTS", Spare: 2},
		{Title: "TRACE", Name: 32, Spare: 1},
		{Title: "MESSAGE", Name: 20},
	}}
	shown := first(w.Failures, w.top)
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
			page.Dim.Text(w.shortID(f.TraceID)),
			message,
		)
	}
	w.section("Errors", "by where they began", t, len(shown), len(w.Failures))
}
