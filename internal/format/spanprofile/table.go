package spanprofile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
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

func (r *reader) readColumn(name string) {
	switch name {
	case "startTime":
		r.table.starts = decodeTimes(r.json)
	case "endTime":
		r.table.ends = decodeTimes(r.json)
	case "data":
		for range r.json.Records() {
			r.readMarker()
		}
		r.table.open = r.table.open && r.json.Failed()
	default:
		r.json.Skip()
	}
}

func (r *reader) readMarker() {
	t := &r.table
	d := decodeData(r.json, r.meta.layout)
	if r.json.Failed() {
		return
	}
	row := t.rows
	t.rows++
	if d.copy {
		t.open = false
		r.sawCopy = true
		return
	}
	r.sawOriginal = true
	if len(d.exactTimes) == 2 {
		row = exactRow
	}
	if d.origin == nil {
		r.report("an event", r.addEvent(d, row))
		return
	}
	// Only now are all events of the pending spans known.
	if len(t.pending) >= batchSpans && t.rows <= min(len(t.starts), len(t.ends)) {
		r.flush()
	}
	err := r.addSpan(d, row)
	t.open = err == nil
	r.report("a span", err)
}

func (r *reader) addSpan(d *data, row int) error {
	if len(d.origin) != 2 ||
		uint(d.origin[0]) >= uint(len(r.meta.resources)) || uint(d.origin[1]) >= uint(len(r.meta.scopes)) {
		return errors.New("its resource or scope is not in the profile")
	}
	from := origin{int(d.origin[0]), int(d.origin[1])}
	s := pendingSpan{Span: ptrace.NewSpan(), origin: from, offset: r.json.Offset(), row: row}
	if err := r.meta.copySpan(s.Span, d); err != nil {
		return err
	}
	r.table.pending = append(r.table.pending, s)
	return nil
}

func (r *reader) addEvent(d *data, row int) error {
	t := &r.table
	event := ptrace.NewSpanEvent()
	if err := r.meta.copyEvent(event, d); err != nil {
		return err
	}
	id, err := parseSpanID(d.spanID)
	if err != nil || !t.open || id != t.pending[len(t.pending)-1].SpanID() {
		return fmt.Errorf("the span of %.40q is not in the profile", d.name)
	}
	s := &t.pending[len(t.pending)-1]
	event.MoveTo(s.Events().AppendEmpty())
	s.eventRows = append(s.eventRows, row)
	return r.limits.CheckItems(len(s.eventRows))
}

func (r *reader) finishTable() {
	if t := &r.table; t.open {
		// The data broke off, perhaps among this span's events.
		t.pending[len(t.pending)-1].Attributes().PutBool(marker.KeyIncomplete, true)
	}
	r.flush()
	r.table = markerTable{}
}

// flush yields the pending spans.
func (r *reader) flush() {
	for spans := range slices.Chunk(r.table.pending, batchSpans) {
		b := newBatch(r.meta)
		for _, s := range spans {
			if r.setTimes(s) {
				b.add(s)
			} else {
				message := fmt.Sprintf("the span %.40q is left out: its times are missing from startTime or endTime",
					s.Name())
				r.sink.Warn(format.Damaged(s.offset, message).OfKind("missing times"))
			}
			if err := r.checkCopies(b); err != nil {
				r.json.Deliver(func() error { return err })
				return
			}
		}
		r.copied += b.copied
		if len(b.spans) > 0 {
			r.json.Deliver(func() error { return r.sink.Traces(b.traces) })
		}
	}
	r.table.pending = nil
}

// checkCopies bounds the copies of resources and scopes, which a profile holds once.
func (r *reader) checkCopies(b *batch) error {
	if err := r.limits.CheckCopies("resources and scopes", r.json.Offset(), r.copied+b.copied); err != nil {
		return err
	}
	return r.limits.CheckRecord(b.copied)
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
	resources map[int]ptrace.ResourceSpans
	spans     map[origin]ptrace.SpanSlice
	// copied estimates the memory of the batch's resources and scopes.
	copied int64
}

var sizer ptrace.ProtoMarshaler

func newBatch(m *meta) *batch {
	return &batch{
		meta: m, traces: ptrace.NewTraces(),
		resources: map[int]ptrace.ResourceSpans{}, spans: map[origin]ptrace.SpanSlice{},
	}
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
		b.copied += format.DecodedPerByte * int64(sizer.ResourceSpansSize(rs))
	}
	ss := rs.ScopeSpans().AppendEmpty()
	b.meta.scopes[o.scope].CopyTo(ss)
	b.spans[o] = ss.Spans()
	b.copied += format.DecodedPerByte * int64(sizer.ScopeSpansSize(ss))
	return ss.Spans()
}
