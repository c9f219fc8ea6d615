package inspect

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Recording is what a recording says of itself.
type Recording struct {
	// Live says that a process is still writing the file.
	Live bool                `json:"live"`
	Runs []recording.Summary `json:"runs"`

	content []byte
	limits  format.Limits
}

// summarize returns nil for an input of another format.
func summarize(f *input.File) (*Recording, error) {
	if f.Format.Name != input.Recording {
		return nil, nil
	}
	content, err := f.Bytes()
	if err != nil {
		return nil, err
	}
	r := &Recording{content: content, limits: f.Options.Limits}
	if r.Runs, err = recording.Summarize(bytes.NewReader(content), r.limits); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	if r.Live = recording.IsLiveFile(f.Options); r.Live {
		for i := range r.Runs {
			r.Runs[i].End = ""
		}
	}
	return r, nil
}

// WriteRecords writes a line for each record.
func (r *Recording) WriteRecords(w io.Writer) error {
	return recording.Dump(w, bytes.NewReader(r.content), r.limits)
}

func (r *Recording) rows(p *page) {
	if r == nil {
		return
	}
	if r.Live {
		p.row("live", "a process is still writing it, or sending it")
	}
	count, lost := termtext.Count[int], termtext.Count[uint64]
	for _, run := range r.Runs {
		kind := "a snapshot"
		if run.Mapped {
			kind = "the process's own buffer"
		}
		p.row("run", "%s: %s, version %d, last written %s",
			run.Run, kind, run.Version, run.LastTime.UTC().Format(time.RFC3339Nano))
		if run.End != "" {
			p.row("end", "%s", run.End)
		}
		p.row("holds", "%s", strings.Join([]string{
			count(run.Chunks, "chunk"), count(run.Spans, "span"), count(run.Markers, "marker"),
			count(run.OpenSpans, "open span"), count(run.OpenIntervals, "open interval"),
		}, ", "))
		p.row("holds", "%s acknowledged by the backend, %s not sampled",
			count(run.Acknowledged, "record"), count(run.Unsampled, "record"))
		deliveryRows(p, run)
		if len(run.Destinations) <= 1 {
			spans, markers := lost(run.OverwrittenSpans, "span"), lost(run.OverwrittenMarkers, "marker")
			p.row("lost", "overwritten: %s, %s", spans, markers)
		}
		p.row("lost", "dropped: %s, %s", lost(run.DroppedSpans, "span"), lost(run.DroppedMarkers, "marker"))
		if run.Hidden > 0 || run.Undefined > 0 {
			p.row("lost", "for lack of room: %s, %s", lost(run.Hidden, "open span"), lost(run.Undefined, "definition"))
		}
	}
}

func deliveryRows(p *page, run recording.Summary) {
	both := func(c recording.Counts) string {
		return termtext.Count(c.Spans, "span") + ", " + termtext.Count(c.Markers, "marker")
	}
	for i, d := range run.Destinations {
		which := ""
		if len(run.Destinations) > 1 {
			which = fmt.Sprintf("destination %d: ", i)
		}
		p.row("delivered", "%s%s", which, both(d.Delivered))
		p.row("failed", "%s%s", which, both(d.Failed))
		if len(run.Destinations) > 1 {
			p.row("lost", "%soverwritten: %s", which, both(d.Overwritten))
		}
		p.row("owed", "%s%s", which, both(d.Owed))
	}
	if run.OwnCode {
		p.row("private", "the program's own processors or exporters may have hidden values that this file holds")
	}
}
