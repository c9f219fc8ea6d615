package mapper

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// A Request is markers and ordinary spans that come to a [Stream] together, and
// that it takes all or not at all. The caller adds the markers, and then asks for
// the events of the spans. It forwards the spans, and calls Commit if that worked
// or Abort if not. Only while it forwards may the Stream be used for anything else.
type Request struct {
	stream    *Stream
	passage   passage
	arrivals  []arrival
	malformed int64
	// cached is the size of the stream's caches after the last marker.
	cached int
}

// maxSpareArrivals is the longest list of a request's markers that is kept for reuse.
const maxSpareArrivals = 2048

// Begin starts a request.
func (s *Stream) Begin() *Request {
	s.trimCaches()
	s.engine.reparent()
	return &Request{stream: s, passage: passage{engine: s.engine}, cached: s.engine.cacheSize()}
}

// Origins returns the cache for the resources and scopes of the request's markers.
func (r *Request) Origins() *Origins { return r.stream.engine.origins }

// Add takes a marker, and copies what it keeps.
func (r *Request) Add(in *Input) {
	e := r.stream.engine
	if r.arrivals == nil {
		r.arrivals, r.stream.spareArrivals = r.stream.spareArrivals, nil
	}
	// The unused part of the list is zero, so this adds an empty arrival without copying one.
	r.arrivals = slices.Grow(r.arrivals, 1)[:len(r.arrivals)+1]
	a := &r.arrivals[len(r.arrivals)-1]
	e.prepare(a, in, r.cached)
	a.verdict.Redactions = slices.Clone(a.verdict.Redactions)
	r.cached = e.cacheSize()
}

// AddMalformed counts a span that claims to be a marker and is none.
func (r *Request) AddMalformed() { r.malformed++ }

// Markers returns the number of markers added.
func (r *Request) Markers() int { return len(r.arrivals) }

// Events returns the number of instants that became events of ordinary spans.
func (r *Request) Events() int { return len(r.passage.events) }

// Pass returns the events of an ordinary span, or nil: see [Stream.Pass].
func (r *Request) Pass(traceID trace.TraceID, spanID trace.SpanID) *Encoded {
	if r.passage.arriving == nil && len(r.arrivals) > 0 {
		r.showArrivals()
	}
	return r.passage.eventsOf(spanRef{traceID, spanID}, eventsForOneSpan)
}

// showArrivals shows the passage the request's own markers, as they would be if
// they were held.
func (r *Request) showArrivals() {
	e := r.stream.engine
	r.passage.arriving = map[spanRef][]*node{}
	halves := map[pairKey][]*node{}
	groups := map[nestKey]*nestGroup{}
	inRequest := map[Digest]bool{}
	for i := range r.arrivals {
		a := &r.arrivals[i]
		isRepeat := a.identity != 0 && (inRequest[a.identity] || e.identities.has(a.identity))
		parent := a.nestKey.parent
		if isRepeat || a.verdict.Dropped || !parent.trace.IsValid() {
			continue
		}
		inRequest[a.identity] = true
		if groups[a.nestKey] == nil {
			groups[a.nestKey] = &nestGroup{nestKey: a.nestKey, thread: a.thread}
		}
		a.number = e.taken + 1 + int64(i)
		a.relations.group = groups[a.nestKey]
		a.relations.uncommitted = true
		if a.isHalf() {
			halves[a.pairKey] = append(halves[a.pairKey], &a.node)
		}
		if a.phase != marker.End {
			r.passage.arriving[parent] = append(r.passage.arriving[parent], &a.node)
		}
	}
	r.findLikelyEnds(halves)
}

// findLikelyEnds matches arriving halves with each other and with the held ones,
// and leaves none with a mate.
func (r *Request) findLikelyEnds(arriving map[pairKey][]*node) {
	ends := map[*node]int64{}
	for key, halves := range arriving {
		if held := r.stream.engine.findPairGroup(key); held != nil {
			halves = append(halves, held.halves...)
			held.matched = false
		}
		matchHalves(halves)
		for _, half := range halves {
			ends[half] = unknownEnd
			if mate := half.relations.mate; mate != nil {
				ends[half] = mate.end
			}
			half.relations.mate = nil
		}
	}
	r.passage.likelyEnds = ends
}

// HeldEvents returns the numbers of the held instants that became events of ordinary
// spans. Call it before Commit.
func (r *Request) HeldEvents() (numbers []int64) {
	for _, n := range r.passage.events {
		if !n.relations.uncommitted {
			numbers = append(numbers, n.number)
		}
	}
	return numbers
}

// Commit has the Stream hold the request's markers, as arriving now. Unless numbered
// is nil, it is told each marker's place in the request and its number, before
// anything is emitted. The number is zero for a repeat, and for an ordinary span's event.
func (r *Request) Commit(now time.Time, numbered func(place int, number int64)) {
	e := r.stream.engine
	e.stats.Malformed += r.malformed
	r.passage.commit()
	if len(r.arrivals) == 0 {
		return
	}
	for i := range r.arrivals {
		e.identities.prefetch(r.arrivals[i].identity)
	}
	for i := range r.arrivals {
		number := e.commit(&r.arrivals[i])
		if numbered != nil {
			numbered(i, number)
		}
	}
	r.stream.noteArrival(now)
	if cap(r.arrivals) <= maxSpareArrivals {
		clear(r.arrivals)
		r.stream.spareArrivals = r.arrivals[:0]
	}
}

// commit holds a marker of a request, unless it is a repeat or already an event.
// It returns the marker's number, or else zero.
func (e *engine) commit(a *arrival) int64 {
	isRepeat := e.isRepeat(a)
	switch {
	case a.isLeaving():
		e.countPhase(a.phase)
		e.countVerdict(a.verdict)
	case isRepeat:
		e.stats.Repeats++
	default:
		if a.relations != nil {
			a.relations.uncommitted = false
		}
		e.hold(a)
		return e.taken
	}
	return 0
}

// Abort leaves the Stream as if the request had never begun.
func (r *Request) Abort() { r.stream.engine.giveBack(r.passage.events) }
