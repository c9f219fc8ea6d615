package report

import (
	"fmt"
	"strings"
	"time"

	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

// These sections are lines and no tables, since a column would cut a message or a place short.

func (p Place) inWords() string { return traceback.Place(marker.Frame(p)) }

func (s Stand) describe() string {
	switch {
	case s.Function == "" && s.State == "exited":
		return "its goroutine has exited"
	case s.Function == "":
		return s.State
	case s.State == "":
		return "in " + s.inWords()
	}
	return s.State + " in " + s.inWords()
}

// headline returns the type of the crash, and the start of its message.
func (c Crash) headline() string {
	message, _, _ := strings.Cut(c.Message, "\n")
	return fmt.Sprintf("%s: %.500s", c.Type, message)
}

// indented returns words that belong to the paragraph above.
func indented(style page.Style, words string) page.Paragraph {
	return page.Paragraph{Words: words, Style: style, Indented: true}
}

func (w writer) crashes() page.Section {
	shown := page.First(w.Crashes, w.top)
	var paragraphs []page.Paragraph
	for _, c := range shown {
		paragraphs = append(paragraphs, page.Paragraph{Words: c.headline(), Style: page.Red})
		if c.Function != "" {
			paragraphs = append(paragraphs, indented(page.Bold, "in "+c.inWords()))
		}
		facts := []string{w.pathTo(c.Root, c.Name), c.Time.Format(time.TimeOnly), "trace " + w.shortID(c.TraceID)}
		about := indented(page.Dim, strings.Join(facts, " · "))
		about.Trace = c.TraceID
		paragraphs = append(paragraphs, about)
	}
	return page.Section{
		Title: "Crashes", Order: "earliest first",
		Paragraphs: paragraphs, Shown: len(shown), All: len(w.Crashes),
	}
}

// maxStartedShown leaves the rarer places of started goroutines to --json.
const maxStartedShown = 3

func (s Standstill) openFor() string {
	if s.Count > 1 {
		return "open for up to " + page.Duration(s.Duration)
	}
	return "open for " + page.Duration(s.Duration)
}

func (w writer) standstills() page.Section {
	shown := page.First(w.Standstills, w.top)
	var paragraphs []page.Paragraph
	for _, s := range shown {
		items := []page.Text{
			page.Yellow.Textf("%s × %s", termtext.Number(s.Count), w.pathTo(s.Root, s.Name)),
			page.Plain.Text(s.openFor()),
			w.traceItem(s.TraceID),
		}
		where := s.describe()
		if s.StackAge >= time.Second {
			where += " (seen " + page.Duration(s.StackAge) + " before the end)"
		}
		paragraphs = append(paragraphs, page.Paragraph{Items: items}, indented(page.Bold, where))
		for _, started := range page.First(s.Started, maxStartedShown) {
			goroutines := termtext.Count(started.Count, "goroutine")
			paragraphs = append(paragraphs, indented(page.Plain, "started "+goroutines+": "+started.describe()))
		}
	}
	return page.Section{
		Title: "Unfinished spans", Order: "by where they stand",
		Paragraphs: paragraphs, Shown: len(shown), All: len(w.Standstills),
	}
}

// pathTo names a span with its service, if there are several, and its trace's root.
func (r *Report) pathTo(root string, span Name) string {
	path := span.Name
	if r.Summary.Services > 1 {
		path += " (" + span.Service + ")"
	}
	if root != span.Name {
		path = root + " › " + path
	}
	return path
}
