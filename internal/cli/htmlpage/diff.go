package htmlpage

import (
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/diff"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/cli/waterfall"
)

var sideNames = [2]string{"before", "after"}

// WriteDiff writes the page of a comparison. Of the options, it takes Top, Title and Remarks.
func WriteDiff(w io.Writer, d *diff.Diff, opt Options) error {
	falls := exampleWaterfalls(d.Comparison, opt.Top)
	links := falls.links
	page := frame{Kind: "spanmark diff", Title: plain(opt.Title), Overview: links.texts(d.Overview())}
	page.addRemarks(opt.Remarks)
	headlines := d.Headlines()
	reasons := card{Title: "Why"}
	for _, sentence := range headlines[1:] {
		reasons.Findings = append(reasons.Findings, links.finding(sentence, nil))
	}
	page.Lead = render("answers", lead{links.texts(headlines[:1]), []card{reasons}})
	page.Sections = append(links.sections(d.Sections(opt.Top), tableBytes), pairedHistograms(d.Comparison, opt.Top))
	if len(falls.traces) == 0 {
		return page.write(w)
	}
	return page.writeWithWaterfalls(w, falls, func() section {
		return falls.section(falls.traces, "one before and one after, for each finding")
	})
}

// exampleWaterfalls draws the examples of the top findings, as far as they fit.
func exampleWaterfalls(c *compare.Comparison, top int) *waterfalls {
	var charters [2]*waterfall.Charter
	for i, side := range []*compare.Side{c.Before, c.After} {
		charters[i] = waterfall.NewCharter(side.Tree, nil, waterfall.Options{Rows: waterfall.UsualRows})
	}
	falls, space := &waterfalls{links: linker{}}, room{waterfallBytes}
	isWanted, isFull := map[string]bool{}, false
	for n, f := range c.Findings {
		for i, example := range f.Examples {
			if example == nil || top > 0 && n >= top || isWanted[spantree.HexID(example.Trace.ID())] {
				continue
			}
			isWanted[spantree.HexID(example.Trace.ID())] = true
			falls.wanted++
			if !isFull {
				view := newTraceView(charters[i].Chart(example.Trace))
				view.Root = slices.Concat(falls.links.text(termpage.Cyan.Text(sideNames[i]+" ")), view.Root)
				isFull = !falls.add(view, &space)
			}
		}
	}
	return falls
}

// pairedHistograms draws each kind before and after, on one axis.
func pairedHistograms(c *compare.Comparison, top int) section {
	shown := c.Kinds
	if top > 0 {
		shown = shown[:min(top, len(shown))]
	}
	var unlinked linker
	var parts []template.HTML
	space := room{histogramBytes}
	for _, kind := range shown {
		var latencies [2]report.Latency
		for i, side := range []*compare.Side{c.Before, c.After} {
			latencies[i] = report.LatencyOf(side, kind.Path)
		}
		both := slices.Concat(latencies[0].Samples, latencies[1].Samples)
		report.SortSamples(both)
		var pair []template.HTML
		for i, latency := range latencies {
			if len(latency.Samples) > 0 {
				latency.Name.Name = fmt.Sprintf("%s, %s", latency.Name.Name, sideNames[i])
				pair = append(pair, render("histogram", unlinked.histogram(latency, newLogAxis(both), "request")))
			}
		}
		part := render("histograms", pair)
		if !space.take(part) {
			break
		}
		parts = append(parts, part)
	}
	return section{
		Title:    "Latency",
		Subtitle: termpage.Section{Shown: len(shown), All: len(c.Kinds)}.Subtitle("the scale is logarithmic"),
		Body:     parts,
		LeftOut:  leftOut(len(shown)-len(parts), "more pair"),
	}
}
