package report

import (
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A ClockShift says what was added to the times of a host whose clock is off.
type ClockShift struct {
	Host   string        `json:"host"`
	Least  time.Duration `json:"min_shift_ns"`
	Most   time.Duration `json:"max_shift_ns"`
	Spans  int           `json:"spans"`
	Traces int           `json:"traces"`
}

func clockShifts(t *spantree.Tree) (list []ClockShift) {
	for _, shift := range t.Shifts() {
		list = append(list, ClockShift(shift))
	}
	return list
}

// maxShiftsShown keeps a large cluster's hosts from pushing the answer off the screen.
const maxShiftsShown = 5

func (w writer) clockShifts() page.Section {
	shown := page.First(w.ClockShifts, min(w.top, maxShiftsShown))
	var paragraphs []page.Paragraph
	for _, s := range shown {
		spans := termtext.Count(s.Spans, "span") + " in " + termtext.Count(s.Traces, "trace")
		words := s.Host + ": " + spans + " shifted " + page.Shift(s.Least, s.Most)
		paragraphs = append(paragraphs, page.Paragraph{Words: words, Style: page.Yellow})
	}
	return page.Section{
		Title: "Clock skew", Order: "corrected here; --no-skew-correction keeps the times",
		Paragraphs: paragraphs, Shown: len(shown), All: len(w.ClockShifts),
	}
}
