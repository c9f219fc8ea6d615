package bridge

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// An openInterval is a claim on a slot, or else the span of [Type.Start]. With a fifth word, the
// compiler would no longer keep it in registers.
type openInterval struct {
	*markerType
	slot *slot
	span *span
	// detail is the slot's generation, or else the end that an option gave the span, or zero.
	detail int64
}

func (t *markerType) begin(
	ctx context.Context, name string, fields payload.Value, options []MarkerOption,
) openInterval {
	if len(options) > 0 || name != "" {
		return t.beginDrafted(ctx, name, fields, options)
	}
	if !t.category.Enabled() {
		return openInterval{}
	}
	own, other := spanIn(ctx)
	if own != nil && own.flags.IsSampled() {
		return t.beginUnder(own, fields)
	}
	var head record.MarkerHead
	r := place(own, other, nil, &head)
	if r == nil {
		return openInterval{}
	}
	now := clock.Now()
	head.Type, head.Time, head.Thread = t.number, now.Unix(), proc.Goroutine()
	return t.open(r.openSlot(now), &head, nil, fields)
}

// beginUnder begins the commonest interval: one without options, under a sampled span of a recorder.
func (t *markerType) beginUnder(parent *span, fields payload.Value) openInterval {
	r, now := parent.tracer.recorder, clock.Now()
	o := r.openSlot(now)
	size := record.BeginSize + t.plan.Size(fields)
	begin := slices.Grow(o.Record, size)[:size]
	record.PutBegin((*[record.BeginSize]byte)(begin), t.number, now.Unix(), proc.Goroutine(), o.newID(), &parent.ids)
	o.Record = t.putFields(r, begin, record.BeginSize, fields)
	return t.show(o, false)
}

func (t *markerType) beginDrafted(
	ctx context.Context, name string, fields payload.Value, options []MarkerOption,
) openInterval {
	var d draft
	r := d.complete(ctx, t, name, options)
	if r == nil {
		return openInterval{}
	}
	d.leaveOpen()
	return t.open(r.openSlot(d.now), &d.head, &d.texts, fields)
}

// open keeps the interval in a slot, where no wrap reaches it.
func (t *markerType) open(o *slot, head *record.MarkerHead, texts *record.Texts, fields payload.Value) openInterval {
	head.Kind, head.ID = record.KindBegin, o.newID()
	o.Record = t.encode(o.recorder, o.Record, head, texts, fields)
	return t.show(o, head.Unsampled)
}

// show makes the begin in a slot visible, and unlocks the slot.
func (t *markerType) show(o *slot, isUnsampled bool) openInterval {
	r := o.recorder
	if !r.hasIntervals.Load() {
		r.hasIntervals.Store(true)
	}
	r.buffer.Show(&o.Slot)
	open := openInterval{markerType: t, slot: o, detail: int64(o.generation())}
	o.Unlock()

	// Nobody else has the handle yet, so the record does not change.
	switch {
	case isUnsampled: // The keeper reads only the ring.
		r.buffer.Write(ring.UnsampledNote, o.Record)
	case r.file != nil: // After a crash, this stands in for a slot that the file had no room for.
		r.buffer.Write(ring.Note, o.Record)
	}
	return open
}

// end takes the fields that replace the start's, or nil.
func (i openInterval) end(fields *payload.Value) {
	if i.span != nil {
		i.endSpan(fields)
		return
	}
	now := clock.Now()
	o := i.slot.lock(uint32(i.detail))
	if o == nil {
		return
	}
	if fields != nil {
		start, size := len(o.Record), i.plan.Size(*fields)
		o.Record = i.putFields(o.recorder, slices.Grow(o.Record, size)[:start+size], start, *fields)
	}
	m := record.Marker(o.Record)
	m.Finish(now.Monotonic + o.epoch)
	o.close(markerClass(!m.Sampled()))
}

// draftStart returns the marker that [Type.Start] stands for, and its recorder or nil.
func (t *markerType) draftStart(
	ctx context.Context, fields payload.Value, options []MarkerOption,
) (*Recorder, marker.Marker) {
	var d draft
	r := d.complete(ctx, t, "", options)
	if r == nil {
		return nil, marker.Marker{}
	}
	d.leaveOpen()
	d.head.Kind = record.KindStart
	m := t.decode(r, &d.head, &d.texts, fields)
	m.End = d.head.End
	return r, m
}

// start makes a span of the marker.
func (t *markerType) start(
	ctx context.Context, fields payload.Value, options []MarkerOption,
) (context.Context, openInterval) {
	r, m := t.draftStart(ctx, fields, options)
	if r == nil {
		return ctx, openInterval{}
	}
	attrs := trace.WithAttributes(attributesOf(&m, t.scope.Name)...)
	ctx, _ = r.provider.tracer(t.scope).Start(ctx, m.Name, attrs, trace.WithTimestamp(time.Unix(0, m.Start)))
	s, _ := spanIn(ctx)
	return ctx, openInterval{markerType: t, span: s, detail: m.End}
}

// attributesOf returns the attributes that mapping the marker would give.
func attributesOf(m *marker.Marker, markerType string) []attribute.KeyValue {
	description := fields.Describe(m)
	description.Type = markerType
	own := fields.AppendText(m.Fields, marker.KeyPair, m.Key)
	attrs := description.Append(make([]attribute.KeyValue, 0, len(own)+8), own)
	return fields.AppendPortable(attrs[:0], attrs)
}

func (i openInterval) endSpan(atEnd *payload.Value) {
	if atEnd != nil {
		m := i.decode(i.span.tracer.recorder, &record.MarkerHead{Kind: record.KindEnd, Type: i.number}, nil, *atEnd)
		i.span.SetAttributes(fields.AppendPortable(m.Fields[:0], m.Fields)...)
	}
	var at time.Time
	if i.detail != 0 {
		at = time.Unix(0, i.detail)
	}
	i.span.end(at)
}

func (t *markerType) decode(
	r *Recorder, head *record.MarkerHead, texts *record.Texts, fields payload.Value,
) (m marker.Marker) {
	_ = r.dictionary.Decode(t.encode(r, nil, head, texts, fields), 0, &m) // It was encoded just now.
	return m
}
