package bridge

import (
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/clock"
	"github.com/spanmark/spanmark/internal/record"
	"github.com/spanmark/spanmark/internal/ring"
)

// Snapshot writes a recording of all that the buffer holds, exported or not,
// with the spans that are still open. The program goes on recording meanwhile.
// By custom the file's name ends in .spanmark.
func (r *Recorder) Snapshot(w io.Writer) error { return r.SnapshotOf(w, Selection{}) }

// A Selection is part of a buffer. The zero value is all of it.
type Selection struct {
	// Last leaves out what ended longer ago than this.
	Last time.Duration
	// Trace leaves out all other traces, and markers that have none.
	Trace trace.TraceID
}

// SnapshotOf is [Recorder.Snapshot] for part of the buffer.
func (r *Recorder) SnapshotOf(w io.Writer, part Selection) error {
	r.runSnapshotHooks()
	var settler record.Settler
	selection := ring.Selection{Definitions: r.dictionary.Entities, Tidy: func(payload []byte) []byte {
		// A value that the program has replaced must not leave the process.
		if s, ok := record.AsSpan(payload); ok {
			payload, _ = settler.Append(nil, s, r.countLimits())
		}
		return payload
	}}
	if part != (Selection{}) {
		since := clock.Now().Unix() - int64(part.Last)
		selection.Keep = func(payload []byte, open bool) bool {
			last, traceID, ok := record.Describe(payload)
			return !ok || (part.Last <= 0 || open || last >= since) && (!part.Trace.IsValid() || traceID == part.Trace)
		}
	}
	return r.buffer.Snapshot(w, selection)
}

// SpanTiming says when and where a span ran.
type SpanTiming struct {
	// Context can be made a marker's parent with [trace.ContextWithSpanContext].
	Context trace.SpanContext
	// Parent is zero for a root.
	Parent trace.SpanID
	// End is zero while the span is open.
	Start, End time.Time
	// Goroutine is the one that started the span.
	Goroutine int64
}

// OnSnapshot calls f before each snapshot, with the spans in the buffer, until
// remove is called. The markers that f records are in the snapshot: it suits a
// source that is costly to read, such as the runtime's execution trace. Calls
// of f do not overlap, and f must take no snapshot.
func (r *Recorder) OnSnapshot(f func([]SpanTiming)) (remove func()) {
	h := &r.hooks
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = append(h.list, &f)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.list = slices.DeleteFunc(h.list, func(have *func([]SpanTiming)) bool { return have == &f })
	}
}

type snapshotHooks struct {
	mu   sync.Mutex
	list []*func([]SpanTiming)
}

func (r *Recorder) runSnapshotHooks() {
	r.hooks.mu.Lock()
	defer r.hooks.mu.Unlock()
	if len(r.hooks.list) == 0 {
		return
	}
	timings := map[record.IDs]SpanTiming{}
	note := func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok {
			timings[s.IDs()] = timingOf(s)
		}
	}
	r.buffer.VisitOpen(note)
	r.buffer.Visit(func(rec ring.Record) { note(rec.Payload) })
	spans := slices.SortedFunc(maps.Values(timings), func(a, b SpanTiming) int { return a.Start.Compare(b.Start) })
	for _, f := range r.hooks.list {
		(*f)(spans)
	}
}

func timingOf(s record.Span) SpanTiming {
	ids := s.IDs()
	t := SpanTiming{
		Context: trace.NewSpanContext(trace.SpanContextConfig{TraceID: ids.Trace, SpanID: ids.Span, TraceFlags: trace.TraceFlags(0).WithSampled(s.Sampled())}),
		Parent:  s.Parent(), Start: time.Unix(0, s.Start()), Goroutine: s.Goroutine(),
	}
	if s.End() != 0 {
		t.End = time.Unix(0, s.End())
	}
	return t
}
