package htmlpage

import (
	"fmt"
	"html/template"
	"math"
	"time"

	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// The size of a histogram, in the units of its SVG.
const (
	buckets     = 30
	bucketWidth = 10
	plotHeight  = 60
	// leastHeight keeps a lone slow request in sight beside thousands of quick ones.
	leastHeight = 2
)

func (l linker) histograms(all []report.Latency, summary report.Summary, top int) section {
	shown := termpage.First(all, top)
	noun, order := "request", "each kind of request, by total time"
	if summary.Traces == 0 {
		noun, order = "span", "the outermost spans of the tracks, by total time"
	}
	space := room{histogramBytes}
	var parts []template.HTML
	for _, latency := range shown {
		part := render("histogram", l.histogram(latency, newLogAxis(latency.Samples), noun))
		if !space.take(part) {
			break
		}
		parts = append(parts, part)
	}
	return section{
		Title:    "Latency",
		Subtitle: termpage.Section{Shown: len(shown), All: len(all)}.Subtitle(order) + " · the scale is logarithmic",
		Body:     []template.HTML{render("histograms", parts)},
		LeftOut:  leftOut(len(shown)-len(parts), "more histogram"),
	}
}

type histogramView struct {
	Title           text
	Counts, Figures []text
	Columns         []column
	Ticks           []axisTick
	// Tallest is the count of the fullest bucket.
	Tallest string
}

// A column is one bucket's requests, as a stack of boxes.
type column struct {
	X       int
	Tooltip string
	Boxes   []box
}

type box struct {
	Class     string
	Y, Height int
}

type axisTick struct {
	X     int
	Label string
}

// A tally counts requests by their outcome. One that failed does not count as unfinished too.
type tally struct{ fine, failed, unfinished int }

func (t *tally) add(s report.Sample) {
	switch {
	case s.Failed:
		t.failed++
	case s.Unfinished:
		t.unfinished++
	default:
		t.fine++
	}
}

func (t tally) sum() int { return t.fine + t.failed + t.unfinished }

func (t tally) inWords(noun string) []termpage.Text {
	items := []termpage.Text{termpage.Plain.Text(termtext.Count(t.sum(), noun))}
	if t.failed > 0 {
		items = append(items, termpage.Red.Text(termtext.Number(t.failed)+" failed"))
	}
	if t.unfinished > 0 {
		items = append(items, termpage.Yellow.Text(termtext.Number(t.unfinished)+" unfinished"))
	}
	return items
}

func (l linker) histogram(latency report.Latency, axis logAxis, noun string) histogramView {
	var all tally
	var byBucket [buckets]tally
	tallest := 0
	for _, s := range latency.Samples {
		bucket := &byBucket[min(int(axis.share(float64(s.Duration))*buckets), buckets-1)]
		bucket.add(s)
		all.add(s)
		tallest = max(tallest, bucket.sum())
	}
	view := histogramView{
		Title:  l.text(operationText(latency.Service, latency.Name.Name)),
		Counts: l.texts(all.inWords(noun)),
		Figures: l.texts([]termpage.Text{
			termpage.Plain.Text("P50 " + termpage.Duration(latency.P50)),
			termpage.Plain.Text("P95 " + termpage.Duration(latency.P95)),
			termpage.Plain.Text("max " + termpage.Duration(latency.Max)).About(latency.SlowestTrace),
		}),
		Ticks:   axis.ticks(),
		Tallest: termtext.Number(tallest),
	}
	for i, bucket := range byBucket {
		if bucket.sum() > 0 {
			tooltip := fmt.Sprintf("%s to %s: %s", axis.edge(i), axis.edge(i+1), termtext.Count(bucket.sum(), noun))
			view.Columns = append(view.Columns, column{i * bucketWidth, tooltip, bucket.boxes(tallest)})
		}
	}
	return view
}

// boxes stacks a bucket's requests, with the failed ones at the bottom.
func (t tally) boxes(tallest int) (boxes []box) {
	y := plotHeight
	add := func(class string, count int) {
		if count > 0 {
			height := max(count*plotHeight/tallest, leastHeight)
			y -= height
			boxes = append(boxes, box{class, y, height})
		}
	}
	add("failed", t.failed)
	add("unfinished", t.unfinished)
	add("fine", t.fine)
	return boxes
}

// A logAxis runs between two round times, in nanoseconds.
type logAxis struct {
	// round has the times in it that are 1, 2 or 5 times a power of ten, with both ends.
	round []float64
	// hasZero says that the first bucket holds requests that took no time.
	hasZero bool
}

// newLogAxis takes samples that have the quickest first.
func newLogAxis(samples []report.Sample) logAxis {
	least, most := 1.0, max(float64(samples[len(samples)-1].Duration), 1)
	for _, s := range samples {
		if s.Duration > 0 {
			least = float64(s.Duration)
			break
		}
	}
	axis := logAxis{hasZero: samples[0].Duration == 0}
	if axis.hasZero {
		least = max(least/10, 1) // This keeps the others out of the first bucket.
	}
	for power := 1.0; ; power *= 10 {
		for _, at := range []float64{power, 2 * power, 5 * power} {
			if at <= least {
				axis.round = axis.round[:0]
			}
			axis.round = append(axis.round, at)
			if at > most {
				return axis
			}
		}
	}
}

func (a logAxis) span() (from, ratio float64) {
	return a.round[0], a.round[len(a.round)-1] / a.round[0]
}

// share returns where a time lies on the axis, from 0 to 1.
func (a logAxis) share(nanos float64) float64 {
	from, ratio := a.span()
	return math.Log(max(nanos/from, 1)) / math.Log(ratio)
}

// edge returns the time at which a bucket begins.
func (a logAxis) edge(bucket int) string {
	if bucket == 0 && a.hasZero {
		return "0"
	}
	from, ratio := a.span()
	return termpage.Duration(durationOf(from * math.Pow(ratio, float64(bucket)/buckets)))
}

// ticks labels every round time or, where those would crowd, some powers of ten.
func (a logAxis) ticks() (ticks []axisTick) {
	const mostTicks, perPower = 7, 3
	first, step := 0, 1
	if len(a.round) > mostTicks {
		for !isPowerOfTen(a.round[first]) {
			first++
		}
		step = perPower * (1 + len(a.round)/(perPower*mostTicks))
	}
	for i := first; i < len(a.round); i += step {
		x := int(math.Round(a.share(a.round[i]) * buckets * bucketWidth))
		ticks = append(ticks, axisTick{x, termpage.RoundDuration(durationOf(a.round[i]))})
	}
	return ticks
}

func isPowerOfTen(n float64) bool { return fmt.Sprintf("%.0e", n)[0] == '1' }

// durationOf does not overflow, though an axis may end past the longest duration.
func durationOf(nanos float64) time.Duration {
	if nanos >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(math.Round(nanos))
}
