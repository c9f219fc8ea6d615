package bridge

import (
	"context"
	"slices"
	"sync"

	"github.com/spanmark/spanmark/internal/clock"
	"github.com/spanmark/spanmark/internal/payload"
	"github.com/spanmark/spanmark/internal/proc"
	"github.com/spanmark/spanmark/internal/record"
	"github.com/spanmark/spanmark/internal/ring"
	"github.com/spanmark/spanmark/marker"
)

// CurrentThread returns the calling goroutine, for [OnThread].
func CurrentThread() marker.Thread { return marker.Thread{ID: proc.Goroutine()} }

// place finds a marker's parent and, unless r is given, its recorder. It returns
// nil if the marker is not to be recorded. ids is room for the parent's.
func place(ctx context.Context, r *Recorder, ids *record.IDs) (_ *Recorder, parent *record.IDs, unsampled bool) {
	own, other := spanIn(ctx)
	if own != nil {
		if r == nil {
			r = own.tracer.recorder
		}
		parent, unsampled = &own.ids, !own.flags.IsSampled()
	} else {
		if r == nil {
			r = defaultRecorder.Load()
		}
		if other == nil || r == nil {
			return r, nil, false
		}
		if sc := other.SpanContext(); sc.IsValid() {
			*ids = record.IDs{Trace: sc.TraceID(), Span: sc.SpanID()}
			parent, unsampled = ids, !sc.IsSampled()
		}
	}
	if unsampled && r.config.flight == nil {
		return nil, nil, false
	}
	return r, parent, unsampled
}

// mark records a marker. If kind is not zero, options do not change it.
func (t *markerType) mark(ctx context.Context, kind record.Kind, name string, fields payload.Value, options []MarkerOption) {
	var ids record.IDs
	if len(options) > 0 || name != "" {
		var d draft
		if r, head, _ := t.draft(ctx, &d, &ids, name, options); r != nil {
			if kind != 0 {
				head.Kind = kind
			}
			t.write(r, &head, fields)
		}
		return
	}
	r, parent, unsampled := place(ctx, nil, &ids)
	if r != nil {
		t.write(r, &record.MarkerHead{
			Kind: record.KindInstant, Type: t.number, Unsampled: unsampled, Parent: parent, Time: clock.Now().Unix(), Thread: proc.Goroutine(),
		}, fields)
	}
}

// draft works out a marker's head from its options. The recorder is nil if the
// marker is not to be recorded. Its caller's caller is the exported function.
func (t *markerType) draft(ctx context.Context, d *draft, ids *record.IDs, name string, options []MarkerOption) (r *Recorder, head record.MarkerHead, now clock.Reading) {
	d.head.Kind = record.KindInstant
	d.texts.Set(record.TextName, name)
	if !d.apply(t.category, options) {
		return nil, head, now
	}
	head = d.head
	if r, head.Parent, head.Unsampled = place(ctx, d.recorder, ids); r == nil {
		return nil, head, now
	}
	if d.stackHere {
		d.texts.Set(record.TextStack, captureStack(2).symbols)
	}
	now, head.Type, head.Texts = clock.Now(), t.number, &d.texts
	if !d.timed {
		head.Time = now.Unix()
	}
	if d.untilNow {
		head.End = now.Unix()
	}
	if !d.threaded {
		head.Thread = proc.Goroutine()
	}
	return r, head, now
}

func markerClass(unsampled bool) ring.Class {
	if unsampled {
		return ring.Note
	}
	return ring.Marker
}

func (t *markerType) write(r *Recorder, head *record.MarkerHead, fields payload.Value) {
	size := head.Size() + t.plan.Size(fields)
	room, reservation := r.buffer.Reserve(size)
	if room == nil {
		t.writeSlowly(r, head, fields, size)
		return
	}
	t.plan.Put(head.Put(room), fields)
	reservation.Commit(markerClass(head.Unsampled), size)
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// writeSlowly is for when the chunk is full, or the marker is larger than one.
func (t *markerType) writeSlowly(r *Recorder, head *record.MarkerHead, fields payload.Value, size int) {
	if size > r.buffer.Largest() {
		r.buffer.Drop(markerClass(head.Unsampled))
		r.reportOversized()
		return
	}
	scratch := scratches.Get().(*[]byte)
	*scratch = t.encode(*scratch, head, fields)
	r.buffer.Write(markerClass(head.Unsampled), *scratch)
	scratches.Put(scratch)
}

// encode writes a marker's record in buf's memory.
func (t *markerType) encode(buf []byte, head *record.MarkerHead, fields payload.Value) []byte {
	size := head.Size() + t.plan.Size(fields)
	buf = slices.Grow(buf[:0], size)[:size]
	t.plan.Put(head.Put(buf), fields)
	return buf
}
