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
	"github.com/spanmark/spanmark/internal/recorder/replay"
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
	// End is as from [EndOf].
	End string `json:"end,omitempty"`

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

	// Destinations has an entry for each that a process had, or one if it had none. A
	// snapshot has none.
	Destinations []Delivery `json:"destinations,omitempty"`
	// OwnCode says that the program's processors or exporters stood before the backend.
	OwnCode bool `json:"own_code"`
}

// A Delivery says what has become of a run's spans and markers, for one destination.
type Delivery struct {
	Delivered Counts `json:"delivered"`
	// Failed counts those that the destination refused for good.
	Failed      Counts `json:"failed"`
	Overwritten Counts `json:"overwritten"`
	// Owed counts those that are still to be sent, unfinished ones included.
	Owed Counts `json:"owed"`
}

// Counts are numbers of spans and markers.
type Counts struct {
	Spans   uint64 `json:"spans"`
	Markers uint64 `json:"markers"`
}

// Summarize describes each run of a recording. [Read] reports the damage.
func Summarize(r io.Reader, limits format.Limits) ([]Summary, error) {
	runs, err := Load(r, limits, func(format.Warning) {})
	summaries := make([]Summary, len(runs))
	for i, run := range runs {
		summaries[i] = summarize(run)
	}
	return summaries, err
}

func summarize(r *replay.Run) Summary {
	overwritten := r.Status.Overwritten(0).Plus(r.Partial)
	s := Summary{
		Run: fmt.Sprintf("%016x", r.ID), Version: r.Version, Mapped: r.Mapped, LastTime: time.Unix(0, r.Last).UTC(),
		Chunks: r.Chunks(), Definitions: len(r.Definitions), End: EndOf(r),
		OverwrittenSpans: overwritten.Spans, OverwrittenMarkers: overwritten.Markers,
		DroppedSpans: r.Status.Dropped.Spans, DroppedMarkers: r.Status.Dropped.Markers,
		Hidden: r.Status.Hidden, Undefined: r.Status.Undefined, OwnCode: r.Status.HadOwnCode(),
	}
	r.VisitSpans(s.counter(&s.Spans, &s.OpenSpans))
	r.VisitMarkers(s.counter(&s.Markers, &s.OpenIntervals))
	for _, d := range r.Deliveries() {
		s.Destinations = append(s.Destinations,
			Delivery{Counts(d.Delivered), Counts(d.Refused), Counts(d.Overwritten), Counts(d.Owed)})
	}
	return s
}

// counter returns a function that counts an item as ended or open, and in the summary.
func (s *Summary) counter(ended, open *int) func(*replay.Item) {
	return func(item *replay.Item) {
		if item.Unfinished {
			*open++
			return
		}
		*ended++
		if !item.Sampled() {
			s.Unsampled++
		}
		if item.Acks.Has(0) {
			s.Acknowledged++
		}
	}
}

// Dump writes a line for each record of a recording, with its text quoted.
func Dump(w io.Writer, r io.Reader, limits format.Limits) error {
	runs, err := Load(r, limits, func(format.Warning) {})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	line := func(place, text string) { _, _ = fmt.Fprintf(out, "%-12s %s\n", place, text) } // Flush reports an error.
	for _, run := range runs {
		line("run", fmt.Sprintf("%016x", run.ID))
		for _, payload := range run.Definitions {
			line("dictionary", recordText(run, ring.Record{Payload: payload}))
		}
		for _, rec := range run.Open {
			if s, ok := record.AsSpan(rec.Payload); ok {
				rec.Payload, _ = new(record.Settler).Append(nil, s, record.Unlimited)
			}
			line("open", recordText(run, rec))
		}
		for _, rec := range run.Packed {
			line("packed", recordText(run, rec))
		}
		run.Visit(func(rec ring.Record) { line(fmt.Sprintf("%d+%d", rec.Sequence, rec.Offset), recordText(run, rec)) })
	}
	return out.Flush()
}

func recordText(r *replay.Run, rec ring.Record) string {
	entry := record.EntryOf(rec.Payload, record.Place{})
	text := payloadText(r, entry.Payload)
	if entry.Kept {
		text += fmt.Sprintf(" kept=%d+%d", entry.Sequence, entry.Offset)
	}
	if entry.IsDerived {
		text += " derived"
	}
	if entry.IsProvisional {
		text += " provisional"
	}
	if rec.Acks.Has(0) {
		text += " acknowledged"
	}
	return text
}

func payloadText(r *replay.Run, payload []byte) string {
	var m marker.Marker
	if s, ok := record.AsSpan(payload); ok {
		return spanText(s)
	} else if _, ok := record.AsPack(payload); ok {
		return fmt.Sprintf("pack of %d bytes", len(payload))
	} else if e, ok := record.AsExplained(payload); ok {
		return fmt.Sprintf("explained time=%d trace=%v id=%v", e.Time, e.Span.Trace, e.Span.Span)
	} else if raw, ok := record.AsMarker(payload); !ok || r.Dictionary.Decode(raw, 0, &m) != nil {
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

func spanText(s record.Span) string {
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
	for _, event := range span.Extras().Events {
		parts = append(parts, fmt.Sprintf("event=%q", event.Name))
	}
	parts = append(parts, fmt.Sprintf("links=%d status=%v", len(span.Extras().Links), span.Status().Code))
	return strings.Join(parts, " ")
}
