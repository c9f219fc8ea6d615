package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

const (
	// A batch is sent once it passes maxBatchSize, and a span holds events up to
	// maxEventsSize. Together they stay under the 4 MiB that gRPC servers take.
	maxBatchSize  = 1 << 20
	maxEventsSize = 2 << 20
	// spanSize is about what a span or an event takes as OTLP, besides its content.
	spanSize = 200

	// minLength is the least length of a span with a time that no marker gave.
	minLength = 1000
)

// A writer gathers spans into batches.
type writer struct {
	emit func(*Batch) error
	// err is the first error of emitting. Nothing is sent after it.
	err error
	// press is nil unless spans may be emitted as protobuf.
	press *press

	// batch is nil while it is empty. size estimates it as OTLP, with the
	// resources and scopes in seen.
	batch *Batch
	size  int
	seen  map[scopeOfProcess]bool
	last  scopeOfProcess
	// lastLen is the number of spans in the last batch, which the next is likely to have.
	lastLen int
}

// times returns the record's times, with the first or last known on the lane
// in place of one that it lacks.
func (l *lane) times(r *record) (start, end int64) {
	switch {
	case r.start == dawn:
		return max(min(l.first, r.end-minLength), min(r.end, 0)), r.end
	case r.end == forever:
		return r.start, max(l.proc.last, l.last, r.start+minLength)
	}
	return r.start, r.end
}

// write writes a placed interval of a lane, with its events.
func (e *engine) write(r *record, l *lane) {
	if e.out.err != nil || e.out.press != nil && e.stamp(r, l) {
		return
	}
	events := e.events[:0]
	for event := range r.events {
		events = append(events, event)
	}
	slices.SortFunc(events, outerFirst)

	p := e.pieceOf(r, l)
	if !r.is(synthetic) {
		e.stats.Spans++
		e.book(r, l, p.self.id)
		e.out.batch.Spans++
	}
	for rest := events; ; {
		some := rest[:eventsThatFit(rest)]
		e.writePiece(&p, some)
		if rest = rest[len(some):]; len(rest) == 0 {
			break
		}
		// The rest go on carriers.
		p = piece{lane: l, self: spanRef{p.self.trace, digest(0).withSpan(r.id()).withSpan(rest[0].id()).spanID()}, parent: r.id()}
	}
	clear(events)
	e.events = events
}

func (e *engine) pieceOf(r *record, l *lane) piece {
	p := piece{record: r, lane: l, self: spanRef{e.traces[r.trace], r.id()}, parent: r.parentID(l)}
	if r.is(synthetic) && !r.is(root) {
		p.record = nil
	} else {
		p.start, p.end = l.times(r)
	}
	return p
}

// writePiece adds a span to the batch, and sends the batch if it is full.
func (e *engine) writePiece(p *piece, events []*record) {
	w := &e.out
	if p.record == nil || p.record.is(synthetic) {
		e.stats.Synthetic++
		w.use(p.lane.proc, untyped)
		w.size += spanSize + len(p.lane.threadName)
		w.batch.Bytes += recordSize
		if len(events) > 0 {
			w.size += len(events[0].content.name)
		}
	}
	for _, r := range events {
		e.stats.Events++
		e.book(r, p.lane, p.self.id)
		e.release(r)
	}
	b := w.batch
	if n := len(b.pieces); n == 0 || b.pieces[n-1].lane != p.lane {
		b.Bytes += laneSize
	}
	p.events = int32(len(events))
	b.pieces, b.events = append(b.pieces, *p), append(b.events, events...)
	if w.size >= maxBatchSize {
		w.send()
	}
}

// book makes final a marker that is to be part of a span, and counts it into the batch.
func (e *engine) book(r *record, l *lane, span trace.SpanID) {
	w := &e.out
	w.use(l.proc, r.content.shape.scope)
	w.size += spanSize + r.content.size
	if r.ties == nil {
		return
	}
	w.batch.Bytes += int64(r.ties.size)
	if rare := r.ties.rare; rare != nil {
		rare.links = e.resolveLinks(rare.links)
		w.size += r.ties.size
	}
	if e.written != nil {
		if e.written(r.seq, span); r.ties.arrived != r.seq {
			e.written(r.ties.arrived, span)
		}
	}
}

// use starts a batch if there is none, and counts a resource and scope into its size.
func (w *writer) use(p *process, s *scope) {
	key := scopeOfProcess{p, s}
	if key == w.last {
		return
	}
	if w.batch == nil {
		w.batch, w.seen = &Batch{pieces: make([]piece, 0, min(w.lastLen, minStep))}, map[scopeOfProcess]bool{}
	}
	if w.last = key; !w.seen[key] {
		w.seen[key] = true
		w.size += p.size + s.size()
	}
}

func (w *writer) send() {
	b := w.batch
	if b == nil {
		return
	}
	w.batch, w.size, w.seen, w.last, w.lastLen = nil, 0, nil, scopeOfProcess{}, len(b.pieces)
	if b.Events = int64(len(b.events)); w.err == nil {
		w.err = w.emit(b)
	}
}

// eventsThatFit returns how many of the events one span takes.
func eventsThatFit(events []*record) int {
	size := 0
	for i, r := range events {
		if size += spanSize + r.content.size; size > maxEventsSize && i > 0 {
			return i
		}
	}
	return len(events)
}

// resolveLinks returns links to spans, for links that may be to markers.
func (e *engine) resolveLinks(links []marker.Link) (resolved []marker.Link) {
	for _, link := range links {
		to, ok := e.resolve(spanRef{link.Trace, link.ID})
		if !ok {
			e.stats.DeadLinks++
			continue
		}
		resolved = append(resolved, marker.Link{Trace: to.trace, ID: to.id, Attributes: link.Attributes})
	}
	return resolved
}

// resolve returns the span that a link leads to.
func (e *engine) resolve(to spanRef) (spanRef, bool) {
	switch r := e.named(to); {
	case r == nil || !r.is(placed):
		return to, to.trace.IsValid()
	case r.phase == marker.Instant:
		return spanRef{e.traces[r.trace], r.parent.id()}, true
	default:
		return spanRef{e.traces[r.trace], r.id()}, true
	}
}
