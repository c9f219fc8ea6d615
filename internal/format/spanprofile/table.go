package spanprofile

import (
	"errors"
	"fmt"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/geckofile"
	"github.com/spanmark/spanmark/marker"
)

const batchSpans = 4096

// A markerTable is the markers of one thread. Spans wait in it until their
// times are known: spanmark writes those first, and the viewer may not.
type markerTable struct {
	starts, ends []float64 // NaN for null.
	rows         int
	pending      []pendingSpan
	// open says that the next event may belong to the last pending span.
	open bool
	cut  bool
}

type pendingSpan struct {
	ptrace.Span
	origin
	offset int64
	// The rows whose times the span and its events take, or exactRow.
	row       int
	eventRows []int
}

// An origin is the indexes of a resource and a scope.
type origin struct{ resource, scope int }

// exactRow stands for the row of a marker whose data holds its times.
const exactRow = -1

func (r *reader) readColumn(name string) error {
	switch name {
	case "startTime":
		return r.readTimes(&r.table.starts)
	case "endTime":
		return r.readTimes(&r.table.ends)
	case "data":
		return r.array(r.readMarker)
	default:
		return r.skip()
	}
}

func (r *reader) readTimes(column *[]float64) error {
	return r.array(func() error {
		text, err := r.record()
		if err == nil {
			*column = append(*column, parseMillis(text))
		}
		return err
	})
}

func (r *reader) readMarker() error {
	text, err := r.record()
	if err != nil {
		return err
	}
	offset := r.json.InputOffset() - int64(len(text))
	if err := r.addMarker(text, offset); isLimit(err) {
		return err
	} else if err != nil {
		r.sink.Warn(format.Damaged(offset, "a marker is left out: "+err.Error()))
	}
	t := &r.table
	if t.rows++; len(t.pending) > batchSpans && t.rows <= min(len(t.starts), len(t.ends)) {
		return r.flush(false)
	}
	return nil
}

func (r *reader) addMarker(text []byte, offset int64) error {
	t := &r.table
	d, err := decodeData(text)
	if err != nil {
		return err
	}
	row := t.rows
	if d.ExactTimes != nil {
		row = exactRow
	}
	if d.Origin != nil {
		s := pendingSpan{Span: ptrace.NewSpan(), origin: origin{d.Origin[0], d.Origin[1]}, offset: offset, row: row}
		if t.open = false; uint(s.resource) >= uint(len(r.meta.resources)) || uint(s.scope) >= uint(len(r.meta.scopes)) {
			return errors.New("its resource or scope is not in the profile")
		}
		if err := r.meta.copySpan(s.Span, d); err != nil {
			return err
		}
		t.pending, t.open = append(t.pending, s), true
		return nil
	}
	event := ptrace.NewSpanEvent()
	if err := r.meta.copyEvent(event, d); err != nil {
		return err
	}
	id, err := parseSpanID(d.SpanID)
	if err != nil || !t.open || id != t.pending[len(t.pending)-1].SpanID() {
		return fmt.Errorf("the span of the event %.40q is not in the profile", d.Name)
	}
	s := &t.pending[len(t.pending)-1]
	event.MoveTo(s.Events().AppendEmpty())
	s.eventRows = append(s.eventRows, row)
	return nil
}

// flush yields the pending spans. Until the table ends it keeps the last, whose
// events may follow.
func (r *reader) flush(end bool) error {
	t := &r.table
	ready := t.pending
	if !end {
		ready, t.pending = ready[:len(ready)-1], []pendingSpan{ready[len(ready)-1]}
	} else {
		defer func() { *t = markerTable{} }()
		if t.cut && t.open {
			ready[len(ready)-1].Attributes().PutBool(marker.KeyIncomplete, true)
		}
	}
	b := newBatch(r.meta)
	for i, s := range ready {
		if r.setTimes(s) {
			b.add(s)
		} else {
			r.sink.Warn(format.Damaged(s.offset, fmt.Sprintf("the span %.40q is left out: its times are missing", s.Name())))
		}
		if b.count == batchSpans || b.count > 0 && i == len(ready)-1 {
			if err := r.sink.Traces(b.traces); err != nil {
				return err
			}
			b = newBatch(r.meta)
		}
	}
	return nil
}

func (r *reader) setTimes(s pendingSpan) (ok bool) {
	ok = true
	at := func(column []float64, row int) pcommon.Timestamp {
		if row >= len(column) || math.IsNaN(column[row]) {
			ok = false
			return 0
		}
		return pcommon.Timestamp(r.meta.zero + geckofile.Nanos(column[row]))
	}
	if s.row != exactRow {
		s.SetStartTimestamp(at(r.table.starts, s.row))
		s.SetEndTimestamp(at(r.table.ends, s.row))
	}
	for i, row := range s.eventRows {
		if row != exactRow {
			s.Events().At(i).SetTimestamp(at(r.table.starts, row))
		}
	}
	return ok
}

type batch struct {
	meta      *meta
	traces    ptrace.Traces
	count     int
	resources map[int]ptrace.ResourceSpans
	spans     map[origin]ptrace.SpanSlice
}

func newBatch(m *meta) *batch {
	return &batch{meta: m, traces: ptrace.NewTraces(), resources: map[int]ptrace.ResourceSpans{}, spans: map[origin]ptrace.SpanSlice{}}
}

// add takes a span, and the scopes that hold its events' schemas.
func (b *batch) add(s pendingSpan) {
	spans := b.spansOf(s.origin)
	for _, e := range s.Events().All() {
		if name, ok := e.Attributes().Get(marker.KeyType); ok {
			if scope, ok := b.meta.types[name.Str()]; ok {
				b.spansOf(origin{s.resource, scope})
			}
		}
	}
	s.MoveTo(spans.AppendEmpty())
	b.count++
}

func (b *batch) spansOf(o origin) ptrace.SpanSlice {
	spans, ok := b.spans[o]
	if ok {
		return spans
	}
	rs, ok := b.resources[o.resource]
	if !ok {
		rs = b.traces.ResourceSpans().AppendEmpty()
		b.meta.resources[o.resource].CopyTo(rs)
		b.resources[o.resource] = rs
	}
	ss := rs.ScopeSpans().AppendEmpty()
	b.meta.scopes[o.scope].CopyTo(ss)
	b.spans[o] = ss.Spans()
	return ss.Spans()
}
