package bridge

import (
	"bytes"
	"container/list"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A mirroredSpan is a span of the SDK, and a claim on the slot that holds its copy.
type mirroredSpan struct {
	recorder *Recorder
	source   sdktrace.ReadOnlySpan
	ids      record.IDs
	head     record.SpanHead

	// The copy is gone when the slot's generation is no longer this one.
	slot       *slot
	generation uint32
	// since is the monotonic time at which the slot was opened.
	since int64
	// refreshedAtAge belongs to [mirror.refreshDue].
	refreshedAtAge int64
	// queued belongs to the [mirrorShard].
	queued *list.Element
}

func idsOf(source sdktrace.ReadOnlySpan) record.IDs {
	sc := source.SpanContext()
	return record.IDs{Trace: sc.TraceID(), Span: sc.SpanID()}
}

// newMirroredSpan takes the goroutine that started the span, or zero if that is not known.
func (r *Recorder) newMirroredSpan(source sdktrace.ReadOnlySpan, goroutine int64) *mirroredSpan {
	// The next run withholds the values of a mirrored span, but would send those of its scope.
	scope := source.InstrumentationScope()
	scope.Attributes = attribute.Set{}
	parent := source.Parent()
	return &mirroredSpan{recorder: r, source: source, ids: idsOf(source), head: record.SpanHead{
		Parent:      parent.SpanID(),
		ParentFlags: parent.TraceFlags(),
		Remote:      parent.IsRemote(),
		Start:       unixNano(source.StartTime()),
		Goroutine:   goroutine,
		Scope:       r.provider.tracer(scope).number,
		Flags:       source.SpanContext().TraceFlags(),
		Kind:        trace.ValidateSpanKind(source.SpanKind()),
	}}
}

// openSlot gives the span an empty slot, and returns it locked.
func (s *mirroredSpan) openSlot() *slot {
	now := clock.Now()
	o := s.recorder.openSpanSlot(now)
	s.slot, s.generation, s.since = o, o.generation(), now.Monotonic
	return o
}

// A spanState is all of an SDK span that its record has besides the head. It is read before a
// slot is locked, since the SDK runs the program's code while it holds a span's lock.
type spanState struct {
	name       string
	traceState trace.TraceState
	attributes []attribute.KeyValue
	links      []sdktrace.Link
	events     []sdktrace.Event
	status     sdktrace.Status
	dropped    record.SpanCounts
}

func readSpan(source sdktrace.ReadOnlySpan) spanState {
	return spanState{
		name:       source.Name(),
		traceState: source.SpanContext().TraceState(),
		attributes: source.Attributes(),
		links:      source.Links(),
		events:     source.Events(),
		status:     source.Status(),
		dropped: record.SpanCounts{
			Attributes: source.DroppedAttributes(), Events: source.DroppedEvents(), Links: source.DroppedLinks(),
		},
	}
}

// write replaces the record in a locked slot. It reports whether the old record is the start
// of the new one. If not, a mapped file still has values that the span no longer has.
func (s *mirroredSpan) write(o *slot, state *spanState) (hasOnlyGrown bool) {
	old := scratches.Get().(*[]byte)
	defer scratches.Put(old)
	*old = append((*old)[:0], o.Record...)

	o.counts, o.isOverLimit = record.SpanCounts{}, false
	o.index.Reset()
	o.Record = record.StartSpan(o.Record, &s.ids, &s.head)
	record.Span(o.Record).SetMirrored()
	o.addName(state.name)
	if state.traceState.Len() > 0 {
		o.Record = wire.AppendText(o.Record, wire.SpanTraceState, state.traceState.String())
	}
	for _, link := range state.links {
		o.addLink(trace.Link{SpanContext: link.SpanContext, Attributes: link.Attributes})
	}
	o.addAttributes(state.attributes)
	for _, event := range state.events {
		o.addEvent(event.Name, unixNano(event.Time), event.Attributes)
	}
	if state.status.Code != codes.Unset {
		o.Record = wire.AppendStatus(o.Record, state.status.Code, o.fit(state.status.Description))
	}
	o.Record = wire.AppendCount(o.Record, wire.SpanDroppedAttributes, state.dropped.Attributes)
	o.Record = wire.AppendCount(o.Record, wire.SpanDroppedEvents, state.dropped.Events)
	o.Record = wire.AppendCount(o.Record, wire.SpanDroppedLinks, state.dropped.Links)
	if o.isUnsettled() {
		o.settle()
		o.isOverLimit = false
	}
	o.refused = false // What is too large for the copy is no loss to report: the SDK exports it.
	return bytes.HasPrefix(o.Record, *old)
}

// refresh brings the copy of an open span up to date.
func (s *mirroredSpan) refresh() {
	state := readSpan(s.source)
	if !s.source.EndTime().IsZero() { // Other processors have it now, and may be editing it.
		return
	}
	o := s.slot.lock(s.generation)
	if o == nil {
		return
	}
	defer o.Unlock()
	if hasOnlyGrown := s.write(o, &state); hasOnlyGrown {
		s.recorder.buffer.Show(&o.Slot)
	} else {
		s.recorder.buffer.Reshow(&o.Slot)
	}
}

// forget gives up the copy of a span that is still open.
func (s *mirroredSpan) forget() {
	if o := s.slot.lock(s.generation); o != nil {
		o.endGeneration()
		o.release()
	}
}
