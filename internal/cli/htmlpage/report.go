package htmlpage

import (
	"html/template"
	"io"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/cli/waterfall"
)

// The most bytes that the parts of a report take. The details of spans get all that
// the others leave.
const (
	answerBytes    = 60_000
	tableBytes     = 550_000
	histogramBytes = 200_000
	waterfallBytes = 750_000
)

// Options say what the page of a report holds.
type Options struct {
	report.Options
	// Top is the most rows of a table, and the most histograms. Zero means no limit.
	Top int
	// Title names the inputs.
	Title string
	// Remarks are a few sentences on how the spans were read and chosen.
	Remarks []string
}

// WriteReport writes the page of a tree, on whose spans the verdicts were given.
func WriteReport(w io.Writer, t *spantree.Tree, verdicts []slowphase.Verdict, opt Options) error {
	r := report.New(t, verdicts, opt.Options)
	failed, slow, sections := r.WhatFailed(), r.WhatWasSlow(), r.Sections(opt.Top)

	// The waterfalls come first, since only those that fit can be linked to.
	charter := waterfall.NewCharter(t, verdicts, waterfall.Options{Rows: waterfall.UsualRows, Links: opt.Links})
	wanted := wantedTraces(t, r, opt.Traces, slices.Concat(failed.Findings, slow.Findings), sections)
	falls := newWaterfalls(charter, wanted)
	links := falls.links

	page := frame{Kind: "spanmark report", Title: plain(opt.Title), Overview: links.texts(r.Overview())}
	page.addRemarks(opt.Remarks)
	page.Lead = links.answers(failed, slow)
	page.Sections = links.sections(sections, tableBytes)
	if latencies := r.Latencies(); len(latencies) > 0 {
		page.Sections = append(page.Sections, links.histograms(latencies, r.Summary, opt.Top))
	}
	return page.writeWithWaterfalls(w, falls, func() section { return falls.bySlowness(r.Summary) })
}

func (f *frame) addRemarks(remarks []string) {
	var unlinked linker
	for _, remark := range remarks {
		f.Remarks = append(f.Remarks, unlinked.text(termpage.Plain.Text(remark)))
	}
}

// writeWithWaterfalls ends the page with the section that draw returns, and gives the details of
// its spans all the room that is left.
func (f *frame) writeWithWaterfalls(w io.Writer, falls *waterfalls, draw func() section) error {
	f.Sections = append(f.Sections, draw())
	falls.addDetails(&room{MaxBytes - 1 - len(f.render())})
	f.Sections[len(f.Sections)-1] = draw()
	return f.write(w)
}

// A lead is what a page opens on.
type lead struct {
	Headlines []text
	Cards     []card
}

// A card is an answer's findings under a title.
type card struct {
	Title    string
	Findings []template.HTML
}

func (l linker) answers(failed, slow report.Answer) template.HTML {
	headlines := []termpage.Text{failed.Headline, slow.Headline}
	if len(failed.Findings) == 0 {
		slices.Reverse(headlines)
	}
	cards := []card{l.card("What failed", failed), l.card("What was slow", slow)}
	return render("answers", lead{l.texts(headlines), cards})
}

// card repeats what the tables and the waterfalls say, so it is silent on what does not fit.
func (l linker) card(title string, answer report.Answer) card {
	c, space := card{Title: title}, room{answerBytes / 2}
	for _, f := range answer.Findings {
		var clues []termpage.Text
		if f.Question != (explain.Question{}) {
			clues = waterfall.ClueLines(f.Span, f.Question, unbroken, "")
		}
		part := l.finding(f.Sentence, clues)
		if len(part) > space.left/2 {
			part = l.finding(f.Sentence, nil)
		}
		if space.take(part) {
			c.Findings = append(c.Findings, part)
		}
	}
	return c
}

func (l linker) finding(sentence termpage.Text, clues []termpage.Text) template.HTML {
	return render("finding", struct {
		Sentence text
		Clues    []note
	}{l.text(sentence), notesOf(clues)})
}
