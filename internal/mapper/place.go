package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// maxThreadSpans is the size past which a thread's trace is split.
const maxThreadSpans = 5000

// A threadRoot is the span that stands for a thread, or for a stretch of it.
type threadRoot struct {
	record
	traceID trace.TraceID
	spans   int
	// flush is the one in which record.trace was set.
	flush int
}

// placeLane nests a lane's records and places those that are due: with their
// parent, or by their own age if they have no parent or an open one.
func (f *flush) placeLane(l *lane) {
	top := laneTop{lane: l, owner: f.owner(l), trace: -1}
	l.next = forever
	f.setAside(l, top.owner)
	f.nestLane(l)
	if top.owner != nil {
		l.resolved = f.traces[top.owner.trace]
	}
	awaited := f.isOpen != nil && top.owner == nil && l.parent.id.IsValid() && f.isOpen(l.parent.trace, l.parent.id)
	for _, r := range l.records {
		if r.parent == nil {
			r.parent = top.owner
		}
		switch p := r.parent; {
		case awaited && p == nil && r.phase == marker.Instant && r.seq > f.stale:
			l.touch(r.seq)
		case r.is(blocked|doomed) && (p == nil || !p.is(done)):
		case p != nil && !p.is(placed):
		case r.seq > f.ripe && (p == nil || !p.is(done)):
		default:
			f.place(r, &top)
		}
	}
	if l.root != nil && l.root.seq <= f.roots {
		f.closeRoot(l)
	}
}

// setAside takes out of a flush the records that start after all that is due
// has ended. On a busy thread they are most of the lane.
func (f *flush) setAside(l *lane, owner *record) {
	horizon := int64(dawn)
	if owner != nil && owner.is(done) {
		horizon = forever
	}
	l.records = slices.DeleteFunc(l.records, func(r *record) bool {
		switch {
		case r.seq > f.ripe:
		case r.phase == marker.Start:
			horizon = max(horizon, r.start)
		default:
			horizon = max(horizon, r.end)
		}
		return r.is(done)
	})
	l.firstAside = forever
	from := len(f.aside)
	l.records = slices.DeleteFunc(l.records, func(r *record) bool {
		if r.start > horizon {
			l.touch(r.seq)
			f.aside, l.firstAside = append(f.aside, r), min(l.firstAside, r.start)
		}
		return r.start > horizon
	})
	l.aside = f.aside[from:]
}

// nestLane nests with each start ending at its mate, if it has one. Such a pair
// may yet change, so neither it nor a whole interval around it can leave.
func (f *flush) nestLane(l *lane) {
	for _, r := range l.records {
		if r.phase == marker.Start && r.ties.track.hasMate(r) {
			r.end = r.ties.mate.end
			r.flags |= blocked
		}
	}
	f.stairs.nest(l.records)
	for _, r := range slices.Backward(l.records) {
		if r.phase == marker.Start {
			r.end = forever
		}
		if r.is(blocked) && r.parent != nil && r.parent.phase != marker.Start {
			r.parent.flags |= blocked
		}
	}
}

func (t *track) hasMate(r *record) bool {
	t.match()
	return r.ties.mate != nil
}

// laneTop is what a lane's top-level records share in one flush.
type laneTop struct {
	lane  *lane
	owner *record
	// trace is that of the span that the lane is under, or -1.
	trace   int32
	carrier *record
}

func (f *flush) place(r *record, top *laneTop) {
	l := top.lane
	switch {
	case r.is(pinned) && (r.parent == nil || f.traces[r.parent.trace] != r.ties.rare.place.trace):
		r.parent, r.trace = nil, f.newTrace(r.ties.rare.place.trace)
	case r.parent != nil:
		r.trace = r.parent.trace
	default:
		f.placeTop(r, top)
	}
	r.flags |= placed

	switch r.phase {
	case marker.Start:
		if r.parent != nil && r.parent.is(done|synthetic) {
			f.pin(r, l)
		}
	case marker.Instant:
		r.flags |= done
		r.ties.event, r.parent.tie(l).event = r.parent.tie(l).event, r
		f.rely(r.parent)
		return
	default:
		r.flags |= done
		f.rely(r.parent)
	}
	var below []*lane
	if r.ties != nil {
		if below = f.under(r.ties.self); below != nil && f.named(r.ties.self) != r {
			below = nil
		}
	}
	spans := 1
	for _, child := range below {
		if !child.orphan {
			f.work = append(f.work, child)
			spans += len(child.records)
		}
	}
	if l.root != nil && r.is(done) && f.traces[r.trace] == l.root.traceID {
		l.root.spans += spans
		start, end := l.times(r)
		l.root.start, l.root.end = min(l.root.start, start), max(l.root.end, end)
	}
}

// tie returns the ties of a record of the lane, which it may not have yet.
func (r *record) tie(l *lane) *ties {
	if r.ties == nil {
		r.ties = &ties{lane: l}
	}
	return r.ties
}

// placeTop places a record that no held interval is the parent of. An instant
// gets a synthetic parent.
func (f *flush) placeTop(r *record, top *laneTop) {
	l := top.lane
	instant := r.phase == marker.Instant
	switch {
	case l.parent.id.IsValid():
		if top.trace < 0 {
			top.trace = f.newTrace(l.parentTrace())
		}
		r.trace = top.trace
		if instant && !f.whole && !r.is(late) {
			f.stats.Late++
		}
	case r.is(root):
		r.trace = f.newTrace(r.ties.self.trace)
		if instant {
			r.parent = f.newCarrier(r, l)
			return
		}
	case r.content.perThread:
		r.parent = f.threadRoot(r, l)
		r.trace = r.parent.trace
		return
	case instant && top.carrier != nil:
		r.trace = top.carrier.trace
	default:
		r.trace = f.newTrace(f.ownTrace(r, l))
	}
	if instant {
		if top.carrier == nil {
			top.carrier = f.newCarrier(r, l)
		}
		r.parent = top.carrier
	}
}

func (l *lane) parentTrace() trace.TraceID {
	if l.resolved.IsValid() {
		return l.resolved
	}
	return l.parent.trace
}

// ownTrace returns the trace of a top-level record. The first marker span to
// arrive in a trace keeps it, so that ordinary spans under it stay with it.
func (f *flush) ownTrace(r *record, l *lane) trace.TraceID {
	id := r.id()
	if r.is(prefers) {
		preferred := r.ties.self.trace
		holder, claimed := f.claims.get(preferred)
		if !claimed {
			holder = id
		}
		if f.claims.put(preferred, holder); holder == id {
			return preferred
		}
		return l.process.withSpan(id).withTrace(preferred).traceID()
	}
	return l.process.withInt(l.thread).withSpan(id).traceID()
}

func (f *flush) newTrace(id trace.TraceID) int32 {
	f.traces = append(f.traces, id)
	return int32(len(f.traces) - 1)
}

// syntheticFor returns a span that is to hold r, and takes its id from r's.
func syntheticFor(r *record, l *lane) record {
	id := l.process.withInt(l.thread).withSpan(r.id()).spanID()
	return record{
		start: forever, end: dawn, seq: r.seq, trace: r.trace,
		phase: marker.Interval, flags: synthetic, ties: &ties{lane: l, self: spanRef{id: id}},
	}
}

func (f *flush) newCarrier(instant *record, l *lane) *record {
	carrier := syntheticFor(instant, l)
	f.synthetic = append(f.synthetic, &carrier)
	return &carrier
}

// threadRoot returns the root that a top-level record of the lane goes under.
func (f *flush) threadRoot(r *record, l *lane) *record {
	if l.root != nil && l.root.spans >= maxThreadSpans && r.phase != marker.Instant {
		f.closeRoot(l)
	}
	if l.root == nil {
		l.root = &threadRoot{record: syntheticFor(r, l)}
		l.root.flags |= root
		l.root.traceID = l.process.withSpan(l.root.id()).traceID()
	}
	if l.root.flush != f.flushes {
		l.root.flush, l.root.trace = f.flushes, f.newTrace(l.root.traceID)
	}
	first, last := r.known()
	l.root.start, l.root.end = min(l.root.start, first), max(l.root.end, last)
	return &l.root.record
}

func (f *flush) closeRoot(l *lane) {
	l.root.trace = f.newTrace(l.root.traceID)
	f.synthetic = append(f.synthetic, &l.root.record)
	l.root = nil
}

// rely makes final the places of the open starts above something that is final.
func (f *flush) rely(p *record) {
	for ; p != nil && p.phase == marker.Start && !p.is(relied); p = p.parent {
		p.flags |= relied
		f.pin(p, p.ties.lane)
	}
}

func (f *flush) pin(r *record, l *lane) {
	r.ties.rarely().place = spanRef{f.traces[r.trace], r.parentID(l)}
	r.flags |= pinned
}

// parentID returns the span id of the parent of a placed record.
func (r *record) parentID(l *lane) trace.SpanID {
	switch {
	case r.parent != nil:
		return r.parent.id()
	case r.is(pinned):
		return r.ties.rare.place.id
	}
	return l.parent.id
}
