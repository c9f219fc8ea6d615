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

func (w writer) crashes() {
	shown := first(w.Crashes, w.top)
	w.heading("Crashes", "earliest first", len(shown), len(w.Crashes))
	for _, c := range shown {
		message, _, _ := strings.Cut(c.Message, "\n")
		w.page.Wrap("", page.Red, fmt.Sprintf("%s: %.500s", c.Type, message))
		if c.Function != "" {
			w.page.Wrap("  ", page.Bold, "in "+c.inWords())
		}
		about := []string{w.pathTo(c.Root, c.Name), c.Time.Format(time.TimeOnly), "trace " + w.shortID(c.TraceID)}
		w.page.Wrap("  ", page.Dim, strings.Join(about, " · "))
	}
}

// maxStartedShown leaves the rarer places of started goroutines to --json.
const maxStartedShown = 3

func (w writer) standstills() {
	shown := first(w.Standstills, w.top)
	w.heading("Unfinished spans", "by where they stand", len(shown), len(w.Standstills))
	for _, s := range shown {
		open := "open for "
		if s.Count > 1 {
			open += "up to "
		}
		w.page.Flow(" · ",
			page.Yellow.Textf("%s × %s", termtext.Number(s.Count), w.pathTo(s.Root, s.Name)),
			page.Plain.Text(open+page.Duration(s.Duration)), page.Dim.Text("trace "+w.shortID(s.TraceID)))
		where := s.describe()
		if s.StackAge >= time.Second {
			where += " (seen " + page.Duration(s.StackAge) + " before the end)"
		}
		w.page.Wrap("  ", page.Bold, where)
		for _, started := range first(s.Started, maxStartedShown) {
			goroutines := termtext.Count(started.Count, "goroutine")
			w.page.Wrap("  ", page.Plain, "started "+goroutines+": "+started.describe())
		}
	}
}

// pathTo names a span with its service, if there are several, and its trace's root.
func (w writer) pathTo(root string, span Name) string {
	path := span.Name
	if w.Summary.Services > 1 {
		path += " (" + span.Service + ")"
	}
	if root != span.Name {
		path = root + " › " + path
	}
	return path
}
