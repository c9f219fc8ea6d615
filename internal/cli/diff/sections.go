package diff

import (
	"slices"
	"strconv"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/cli/report"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// This file says what a person is shown of a diff, in a terminal or on the HTML page.

// Overview returns the items of the line that says what was compared.
func (d *Diff) Overview() []page.Text {
	var before, after int
	for _, k := range d.Kinds {
		before, after = before+k.Before.Count, after+k.After.Count
	}
	return []page.Text{
		page.Dim.Text(termtext.Count(before, "request") + " before, " + termtext.Number(after) + " after"),
		page.Dim.Text(termtext.Count(len(d.Findings), "finding") + " in " + termtext.Count(d.Tests, "test")),
	}
}

// Sections returns those that are not empty, with the top entries of each, or all if top is zero.
func (d *Diff) Sections(top int) []page.Section {
	sections := []page.Section{d.findings(top), d.kinds(top), d.shares(top), d.suspects(top)}
	return slices.DeleteFunc(sections, func(s page.Section) bool { return s.Shown == 0 })
}

func (d *Diff) traceItem(side, id string) []page.Text {
	if id == "" {
		return nil
	}
	return []page.Text{page.Dim.Text(side + " " + report.ShortID(id, d.idDigits)).About(id)}
}

func (d *Diff) findings(top int) page.Section {
	shown := page.First(d.Findings, top)
	s := page.Section{Title: "Findings", Order: "the weightiest first", Shown: len(shown), All: len(d.Findings)}
	s.Advice = "draw a trace with show --trace"
	for _, f := range shown {
		s.Paragraphs = append(s.Paragraphs, page.Paragraph{Prose: f.sentence()})
		if len(f.Traits) > 0 {
			s.Paragraphs = append(s.Paragraphs, page.Paragraph{Prose: f.traitSentence(), Indented: true})
		}
		var facts []page.Text
		if caller := f.Caller(); caller != nil {
			facts = append(facts, slices.Concat(page.Dim.Text("under "), caller))
		}
		if f.Path != nil {
			facts = append(facts, page.Dim.Text("in "+f.Name.Name))
		}
		if f.Typical != 0 || f.Tail != 0 {
			facts = append(facts, page.Dim.Text("typical "+offset(f.Typical)), page.Dim.Text("tail "+offset(f.Tail)))
		}
		facts = slices.Concat(facts, d.traceItem("before", f.BeforeTraceID), d.traceItem("after", f.AfterTraceID))
		s.Paragraphs = append(s.Paragraphs, page.Paragraph{Items: facts, Indented: true})
	}
	return s
}

func offset(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	return page.Offset(d)
}

func (d *Diff) kinds(top int) page.Section {
	t := &page.Table{Columns: []page.Column{
		{Title: "SERVICE", Name: 8, Spare: 4},
		{Title: "ROOT", Name: 12},
		{Title: "COUNT", Spare: 3},
		{Title: "RATE", Spare: 2, Meaning: "Requests a second"},
		{Title: "ERRORS", Spare: 1, Meaning: "The share of the requests that failed"},
		{Title: "P50"}, {Title: "P95", Spare: 1}, {Title: "P99"},
	}}
	shown := page.First(d.Kinds, top)
	for _, k := range shown {
		// Colour is for the kinds that have a regression, so that chance draws no eye.
		hasRegression := slices.ContainsFunc(k.change.Findings, (*compare.Finding).IsRegression)
		cell := func(value func(compare.Figures) float64, text func(float64) string, isBad bool) page.Text {
			texts := []string{"-", "-"}
			for i, f := range []compare.Figures{k.Before, k.After} {
				if f.Count > 0 {
					texts[i] = text(value(f))
				}
			}
			style := page.Plain
			if isBad && hasRegression && value(k.After) > 1.1*value(k.Before) {
				style = page.Red
			}
			return slices.Concat(page.Dim.Text(texts[0]+" → "), style.Text(texts[1]))
		}
		percentile := func(percent int) page.Text {
			return cell(func(f compare.Figures) float64 { return float64(f.Percentile(percent)) }, nanos, true)
		}
		t.Add(0, page.Dim.Text(k.Service), words(k.Name.Name),
			words(termtext.Number(k.Before.Count)+" → "+termtext.Number(k.After.Count)),
			cell(func(f compare.Figures) float64 { return f.Rate }, rate, false),
			cell(compare.Figures.FailedShare, page.Percent, true),
			percentile(50), percentile(95), percentile(99))
	}
	return page.Section{Title: "Requests", Order: "before → after", Table: t, Shown: len(shown), All: len(d.Kinds)}
}

func rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "-"
	case perSecond >= 100:
		return termtext.Number(int64(perSecond))
	}
	return strconv.FormatFloat(perSecond, 'g', 3, 64)
}

// shares divides the change of each kind that has a finding about its time or its calls.
func (d *Diff) shares(top int) page.Section {
	most := 5
	if top == 0 {
		most = mostShares
	}
	t := &page.Table{Columns: []page.Column{
		{Title: "ROOT", Name: 10},
		{Title: "PATH", Name: 24, Meaning: "The last step; an arrow is the time between a caller and its callee"},
		{Title: "UNDER", Name: 10, Spare: 1},
		{Title: "TYPICAL", Meaning: "The change in the mean time of the middle half of the requests"},
		{Title: "TAIL", Meaning: "The change in the mean time of the slowest twentieth"},
	}}
	changed := slices.DeleteFunc(slices.Clone(d.Kinds), func(k Kind) bool {
		return len(k.Paths) == 0 || !slices.ContainsFunc(k.change.Findings, func(f *compare.Finding) bool {
			return f.Typical != 0 || f.Tail != 0
		})
	})
	shown := page.First(changed, top)
	for _, k := range shown {
		bold := page.Bold.Text
		t.Add(0, words(k.Name.Name), bold("all"), nil, bold(offset(k.Typical)), bold(offset(k.Tail)))
		for _, s := range sharesOf(k.change, most) {
			path := page.Dim.Text("all others")
			if s.Path != nil {
				path = s.Text()
			}
			t.Add(0, nil, path, s.Caller(), words(offset(s.Typical)), words(offset(s.Tail)))
		}
	}
	const order = "on the critical path, chance included"
	return page.Section{Title: "Where the change lies", Order: order, Table: t, Shown: len(shown), All: len(changed)}
}

// suspects leaves out those that chance may well explain.
func (d *Diff) suspects(top int) page.Section {
	const few = 3
	telling := slices.DeleteFunc(slices.Clone(d.Suspects), func(s Suspect) bool {
		return !s.Sure && s.Evidence[0].Factor < worthALook
	})
	shown := page.First(telling, top)
	s := page.Section{Title: "Suspects", Order: "in order of blame", Shown: len(shown), All: len(telling)}
	for _, suspect := range shown {
		s.Paragraphs = append(s.Paragraphs, page.Paragraph{Prose: page.Bold.Text(suspect.Service)})
		for _, e := range page.First(suspect.Evidence, min(top, few)) {
			sentence := words(e.Sentence)
			if !e.Sure {
				sentence = slices.Concat(sentence, page.Dim.Text(" This may be chance."))
			}
			s.Paragraphs = append(s.Paragraphs, page.Paragraph{Prose: sentence, Indented: true})
		}
	}
	return s
}
