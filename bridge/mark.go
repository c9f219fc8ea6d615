package bridge

import (
	"context"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// CurrentThread returns the calling goroutine, for [OnThread].
func CurrentThread() marker.Thread { return marker.Thread{ID: proc.Goroutine()} }

// place gives a marker its parent, and returns its recorder unless r is given.
// It returns nil if the marker is not to be recorded.
func place(own *span, other trace.Span, r *Recorder, head *record.MarkerHead) *Recorder {
	if own != nil {
		head.SetParent(&own.ids, own.flags.IsSampled())
		if r == nil {
			r = own.tracer.recorder
		}
	} else if other != nil {
		if sc := other.SpanContext(); sc.IsValid() {
			head.SetParent(&record.IDs{Trace: sc.TraceID(), Span: sc.SpanID()}, sc.IsSampled())
		}
	}
	if r == nil {
		r = Default()
	}
	if r != nil && head.Unsampled && r.config.flight == nil {
		return nil
	}
	return r
}

// The exported functions do no more than call instant, mark, begin or start, so
// that they can be inlined and their fields are passed on by address.

// instant writes the commonest marker itself: one without options, under a
// sampled span of a recorder.
func (t *markerType) instant(ctx context.Context, fields payload.Value, options []MarkerOption) {
	if len(options) > 0 {
		t.markAs(ctx, record.KindInstant, "", fields, options)
		return
	}
	if !t.category.Enabled() {
		return
	}
	var own *span
	var other trace.Span
	if c, ok := ctx.(*spanContext); ok {
		own = c.span // This saves the call of spanIn.
	} else if own, other = lookUpSpan(ctx); own == nil && defaultRecorder.Load() == nil {
		return
	}
	now, thread := clock.Now().Unix(), proc.Goroutine()
	if own != nil && own.flags.IsSampled() && !own.tracer.recorder.redactsFields.Load() {
		p := proc.Pin()
		size := record.InstantSize + t.plan.Size(fields)
		if c := own.tracer.recorder.buffer.Cursor(p, ring.Marker); c.Fits(size) {
			room := c.Reserve(ring.Marker, size)
			record.PutInstant((*[record.InstantSize]byte)(room), t.number, now, thread, &own.ids)
			if size > record.InstantSize {
				t.plan.Put(room[record.InstantSize:], fields)
			}
			c.Commit(ring.Marker, size)
			proc.Unpin(p)
			return
		}
		proc.Unpin(p)
	}
	head := record.MarkerHead{Kind: record.KindInstant, Type: t.number, Time: now, Thread: thread}
	if r := place(own, other, nil, &head); r != nil {
		t.write(r, &head, nil, fields)
	}
}

func (t *markerType) mark(ctx context.Context, name string, fields payload.Value, options []MarkerOption) {
	if len(options) > 0 || t.category.Enabled() {
		t.markAs(ctx, 0, name, fields, options)
	}
}

// markAs records any marker. If kind is not zero, options do not change it.
func (t *markerType) markAs(
	ctx context.Context, kind record.Kind, name string, fields payload.Value, options []MarkerOption,
) {
	var d draft
	if r := d.complete(ctx, t, name, options); r != nil {
		if kind != 0 {
			d.head.Kind = kind
		}
		t.write(r, &d.head, &d.texts, fields)
	}
}

func markerClass(unsampled bool) ring.Class {
	if unsampled {
		return ring.UnsampledNote
	}
	return ring.Marker
}

// write puts a marker in the ring. texts may be nil.
func (t *markerType) write(r *Recorder, head *record.MarkerHead, texts *record.Texts, fields payload.Value) {
	size, class := head.Size(texts)+t.plan.Size(fields), markerClass(head.Unsampled)
	p := proc.Pin()
	c := r.buffer.Cursor(p, class)
	if !c.Fits(size) || r.redactsFields.Load() {
		proc.Unpin(p)
		t.writeSlowly(r, head, texts, fields, size)
		return
	}
	if room := head.Put(c.Reserve(class, size), texts); len(room) > 0 {
		t.plan.Put(room, fields)
	}
	c.Commit(class, size)
	proc.Unpin(p)
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// writeSlowly is for when the chunk is full, the marker is larger than one, or it may
// have a field to hide.
func (t *markerType) writeSlowly(
	r *Recorder, head *record.MarkerHead, texts *record.Texts, fields payload.Value, size int,
) {
	if size > r.buffer.Largest() {
		r.buffer.Drop(markerClass(head.Unsampled))
		r.reportOversized()
		return
	}
	scratch := scratches.Get().(*[]byte)
	*scratch = t.encode(r, *scratch, head, texts, fields)
	r.buffer.Write(markerClass(head.Unsampled), *scratch)
	scratches.Put(scratch)
}

// encode writes a marker's record in buf's memory.
func (t *markerType) encode(
	r *Recorder, buf []byte, head *record.MarkerHead, texts *record.Texts, fields payload.Value,
) []byte {
	headSize := head.Size(texts)
	size := headSize + t.plan.Size(fields)
	buf = slices.Grow(buf[:0], size)[:size]
	head.Put(buf, texts)
	return t.putFields(r, buf, headSize, fields)
}
