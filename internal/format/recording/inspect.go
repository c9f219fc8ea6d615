package recording

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// A Summary is what one process's part of a recording holds, and what it lost.
type Summary struct {
	Run     string `json:"run"`
	Version int    `json:"version"`
	// Mapped tells a process's own buffer from a snapshot.
	Mapped   bool      `json:"mapped"`
	LastTime time.Time `json:"last_time"`

	Chunks        int `json:"chunks"`
	Definitions   int `json:"definitions"`
	Spans         int `json:"spans"`
	Markers       int `json:"markers"`
	OpenSpans     int `json:"open_spans"`
	OpenIntervals int `json:"open_intervals"`
	Unsampled     int `json:"unsampled"`
	Acknowledged  int `json:"acknowledged"`

	OverwrittenSpans   uint64 `json:"overwritten_spans"`
	OverwrittenMarkers uint64 `json:"overwritten_markers"`
	DroppedSpans       uint64 `json:"dropped_spans"`
	DroppedMarkers     uint64 `json:"dropped_markers"`
	// Hidden counts the open spans and intervals that there was no room to show.
	Hidden uint64 `json:"hidden"`
	// Undefined counts the definitions that a mapped file had no room for.
	Undefined uint64 `json:"undefined"`
}

// Summarize describes each run of a recording. [Read] reports the damage.
func Summarize(r io.Reader) ([]Summary, error) {
	runs, err := load(r, func(format.Warning) {})
	summaries := make([]Summary, len(runs))
	for i, run := range runs {
		summaries[i] = run.summary()
	}
	return summaries, err
}

func (r *run) summary() Summary {
	overwritten := r.Status.Overwritten.Plus(r.partial)
	s := Summary{
		Run: fmt.Sprintf("%016x", r.ID), Version: ring.Version, Mapped: r.Mapped, LastTime: time.Unix(0, r.last).UTC(),
		Chunks: r.Chunks(), Definitions: len(r.Definitions),
		OpenSpans: len(r.openSpans), OpenIntervals: len(r.openMarkers),
		OverwrittenSpans: overwritten.Spans, OverwrittenMarkers: overwritten.Markers,
		DroppedSpans: r.Status.Dropped.Spans, DroppedMarkers: r.Status.Dropped.Markers,
		Hidden: r.Status.Hidden, Undefined: r.Status.Undefined,
	}
	r.Visit(func(rec ring.Record) {
		var sampled bool
		if span, ok := record.AsSpan(rec.Payload); ok {
			s.Spans, sampled = s.Spans+1, span.Sampled()
		} else if m, ok := record.AsMarker(rec.Payload); ok && m.Kind() != record.KindBegin {
			s.Markers, sampled = s.Markers+1, m.Sampled()
		} else {
			return
		}
		if !sampled {
			s.Unsampled++
		}
		if rec.Acknowledged {
			s.Acknowledged++
		}
	})
	return s
}

// Dump writes a line for each record of a recording, with its text quoted.
func Dump(w io.Writer, r io.Reader) error {
	runs, err := load(r, func(format.Warning) {})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	line := func(place, text string) { _, _ = fmt.Fprintf(out, "%-12s %s\n", place, text) } // Flush reports an error.
	for _, run := range runs {
		line("run", fmt.Sprintf("%016x", run.ID))
		for _, payload := range run.Definitions {
			line("dictionary", run.text(payload))
		}
		for _, payload := range run.Open {
			line("open", run.text(payload))
		}
		run.Visit(func(rec ring.Record) {
			text := run.text(rec.Payload)
			if rec.Acknowledged {
				text += " acknowledged"
			}
			line(fmt.Sprintf("%d+%d", rec.Sequence, rec.Offset), text)
		})
	}
	return out.Flush()
}

func (r *run) text(payload []byte) string {
	var m marker.Marker
	if s, ok := record.AsSpan(payload); ok {
		return r.spanText(s)
	} else if raw, ok := record.AsMarker(payload); !ok || r.dictionary.Decode(raw, 0, &m) != nil {
		return record.DefinitionText(payload)
	}
	parts := []string{fmt.Sprintf("%v %q time=%d..%d thread=%d category=%q",
		record.KindOf(payload), m.Name, m.Start, m.End, m.Thread.ID, m.Category)}
	if m.Parent.IsValid() {
		parts = append(parts, fmt.Sprintf("trace=%v parent=%v", m.Trace, m.Parent))
	}
	texts := [][2]string{
		{"subcategory", m.Subcategory}, {"track", m.Thread.Name},
		{"window", m.Window}, {"key", m.Key}, {"stack", m.Stack},
	}
	for _, text := range texts {
		if text[1] != "" {
			parts = append(parts, text[0]+"="+strconv.Quote(text[1]))
		}
	}
	for _, kv := range m.Fields {
		parts = append(parts, fmt.Sprintf("%q=%q", kv.Key, kv.Value.String()))
	}
	return strings.Join(parts, " ")
}

func (r *run) spanText(s record.Span) string {
	ids := s.IDs()
	parts := []string{fmt.Sprintf("span %q time=%d..%d goroutine=%d scope=%d trace=%v id=%v parent=%v sampled=%t",
		s.Name(), s.Start(), s.End(), s.Goroutine(), s.Scope(), ids.Trace, ids.Span, s.Parent(), s.Sampled())}
	span, err := wire.DecodeSpan(s.Message())
	if err != nil {
		return parts[0] + " malformed"
	}
	for _, kv := range span.Attributes {
		parts = append(parts, fmt.Sprintf("%q=%q", kv.Key, kv.Value.String()))
	}
	for _, event := range span.Events {
		parts = append(parts, fmt.Sprintf("event=%q", event.Name))
	}
	parts = append(parts, fmt.Sprintf("links=%d status=%v", len(span.Links), span.Status.Code))
	return strings.Join(parts, " ")
}
