package mapper

import (
	"cmp"
	"sort"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// The defaults of [StreamOptions].
const (
	DefaultWait          = 2 * time.Second
	DefaultMaxOpen       = 5 * time.Minute
	DefaultMarkers       = 500_000
	DefaultBytes         = 256 << 20
	DefaultOpenIntervals = 100_000
	DefaultRepeatWindow  = 200_000
)

// StreamOptions configure a [Stream]. An option that is zero has its default.
type StreamOptions struct {
	Rules Rules
	// Wait is how long a marker is held for others that arrive out of order.
	Wait time.Duration
	// MaxOpen is how long a start is held for its end. It is at least Wait.
	MaxOpen time.Duration

	// Past any of these caps, the oldest markers are decided early.
	MaxMarkers       int
	MaxBytes         int64
	MaxOpenIntervals int

	// RepeatWindow is how many marker spans are remembered, to know a repeat.
	RepeatWindow int

	// IsOpen, if set, says whether an ordinary span has yet to pass. The
	// instants under such a span wait for it, up to MaxOpen.
	IsOpen func(trace.TraceID, trace.SpanID) bool
	// Written, if set, is told which span a marker has become or is part of,
	// before that span is emitted. Markers are numbered from one, as they are added.
	Written func(marker int64, span trace.SpanID)
}

// A Stream maps input that goes on. It reads no clock: its caller says what
// time it is, and calls Flush several times in each Wait. Each top-level
// interval that was recorded under no span is a trace.
//
// A Stream is not safe for concurrent use.
type Stream struct {
	engine *engine
	opt    StreamOptions
	// timeline says when markers arrived, in rising order.
	timeline []moment
	// reached is the last marker that a step has found due.
	reached int64
	spare   []incoming
}

// A moment is the time by which the markers up to seq had arrived.
type moment struct {
	time time.Time
	seq  int64
}

// NewStream returns a Stream that gives its batches to emit, which owns them.
// Any method that adds or flushes may call emit, which must not call back.
func NewStream(opt StreamOptions, emit func(*Batch)) *Stream {
	opt.Wait = cmp.Or(opt.Wait, DefaultWait)
	opt.MaxOpen = max(cmp.Or(opt.MaxOpen, DefaultMaxOpen), opt.Wait)
	opt.MaxMarkers = cmp.Or(opt.MaxMarkers, DefaultMarkers)
	opt.MaxBytes = cmp.Or(opt.MaxBytes, DefaultBytes)
	opt.MaxOpenIntervals = cmp.Or(opt.MaxOpenIntervals, DefaultOpenIntervals)
	e := newEngine(opt.Rules, func(b *Batch) error {
		emit(b)
		return nil
	})
	e.isOpen, e.written = opt.IsOpen, opt.Written
	e.seen.limit = max(cmp.Or(opt.RepeatWindow, DefaultRepeatWindow), 1)
	// What else it remembers of markers that have left is small beside the cap.
	memory := int(min(max(opt.MaxBytes>>14, 1000), 16_000))
	e.heirs.limit, e.claims.limit, e.decided.limit = memory, memory, memory
	return &Stream{engine: e, opt: opt}
}

// Add takes a marker that arrives now, and copies what it keeps.
func (s *Stream) Add(m *marker.Marker, now time.Time) {
	s.engine.add(m)
	s.arrived(now)
}

// arrived notes the time of the latest markers, and keeps to the caps.
func (s *Stream) arrived(now time.Time) {
	// Moments that are a thousandth of the wait apart are as good as one.
	if n := len(s.timeline); n > 0 && now.Sub(s.timeline[n-1].time) <= s.opt.Wait/1000 {
		s.timeline[n-1].seq = s.engine.seq
	} else {
		s.timeline = append(s.timeline, moment{now, s.engine.seq})
	}
	s.trimCatalog()
	limit := Load{int64(s.opt.MaxMarkers), s.opt.MaxBytes, int64(s.opt.MaxOpenIntervals)}
	if held := s.engine.stats.Held; !held.within(limit) {
		// Making room for many spreads the cost of a flush.
		s.Shrink(Load{
			Markers:       roomBelow(limit.Markers, held.Markers),
			Bytes:         roomBelow(limit.Bytes, held.Bytes),
			OpenIntervals: roomBelow(limit.OpenIntervals, held.OpenIntervals),
		})
	}
}

func (s *Stream) trimCatalog() { s.engine.trimCatalog(min(s.opt.MaxBytes/32, maxCatalogSize)) }

func roomBelow(limit, held int64) int64 {
	if held > limit {
		return limit - limit/4
	}
	return limit
}

// Shrink decides the oldest markers early, until no more than limit is held.
// It gives up on open starts only if that is needed.
func (s *Stream) Shrink(limit Load) {
	held := &s.engine.stats.Held
	s.decideEarly(false, func() bool { return held.Markers <= limit.Markers && held.Bytes <= limit.Bytes })
	s.decideEarly(true, func() bool { return held.within(limit) })
}

// decideEarly flushes up to ever later markers until that is enough.
func (s *Stream) decideEarly(startsToo bool, enough func() bool) {
	e := s.engine
	if enough() {
		return
	}
	before := e.stats.Held.Markers
	oldest := e.seq
	for _, l := range e.laneList {
		oldest = min(oldest, l.next)
	}
	for _, t := range e.trackList {
		if oldest = min(oldest, t.oldestEnd); startsToo {
			oldest = min(oldest, t.oldestStart)
		}
	}
	const steps = 4
	for step := int64(1); step <= steps && !enough(); step++ {
		upTo := oldest + (e.seq-oldest)*step/steps
		c := cut{ripe: upTo, loneEnds: upTo, roots: upTo}
		if startsToo {
			c.stale = upTo
		}
		e.flush(c)
	}
	e.stats.Early += before - e.stats.Held.Markers
}

// An Event is an instant that belongs to an ordinary span.
type Event struct {
	// Marker is the instant's number: see [StreamOptions.Written].
	Marker int64
	Name   string
	// Time is in Unix nanoseconds.
	Time int64
	// Attributes have valid UTF-8. Of two with one key, the later counts.
	Attributes []attribute.KeyValue
	// Schema is nil for an untyped marker.
	Schema *marker.Schema
}

// Pass says that an ordinary span is on its way out, and returns its events:
// the instants held under it that lie in no interval. The other markers under
// it come out when they are due.
func (s *Stream) Pass(traceID trace.TraceID, spanID trace.SpanID) []Event {
	if s.engine.parents == 0 {
		return nil
	}
	s.engine.moveBereft()
	p := passage{engine: s.engine}
	var events []Event
	for _, r := range p.takeEvents(spanRef{traceID, spanID}) {
		events = append(events, Event{r.seq, r.content.name, r.start, appendEventAttributes(nil, r), r.content.shape.scope.schema})
	}
	p.settle()
	return events
}

// Flush emits what is due at the given time.
func (s *Stream) Flush(now time.Time) {
	for s.FlushStep(now) {
	}
}

// A flush goes over its records several times, so a short step finds them in
// the CPU's cache. But it also looks at some that it leaves, so a step is as
// long as the last one's list of those, within these bounds.
const minStep, maxStep = 1024, 64_000

// FlushStep emits the oldest part of what is due, and reports whether there is
// more. It is a flush at an earlier time: it never parts markers that arrived together.
func (s *Stream) FlushStep(now time.Time) (more bool) {
	ripe, stale := s.arrivedBy(now.Add(-s.opt.Wait)), s.arrivedBy(now.Add(-s.opt.MaxOpen))
	step := int64(min(max(s.engine.passedOver, minStep), maxStep))
	if ripe > s.reached+step {
		end := s.arrivedWith(s.reached + step)
		more, ripe, stale = end < ripe, end, min(stale, end)
	}
	s.reached = max(s.reached, ripe)
	s.flush(cut{ripe: ripe, loneEnds: ripe, stale: stale, roots: stale})
	for len(s.timeline) > 1 && s.timeline[1].seq <= stale {
		s.timeline[1].time = s.timeline[0].time
		s.timeline = s.timeline[1:]
	}
	return more
}

// arrivedBy returns the number of the last marker that had arrived by t.
func (s *Stream) arrivedBy(t time.Time) int64 {
	i := sort.Search(len(s.timeline), func(i int) bool { return s.timeline[i].time.After(t) })
	if i == 0 {
		return 0
	}
	return s.timeline[i-1].seq
}

// arrivedWith returns the number of the last marker that arrived at the same moment as seq.
func (s *Stream) arrivedWith(seq int64) int64 {
	return s.timeline[sort.Search(len(s.timeline), func(i int) bool { return s.timeline[i].seq >= seq })].seq
}

// FlushComplete emits all that is complete, without waiting. A start or an end
// that lacks its other half stays held, as do the events of an open start.
func (s *Stream) FlushComplete() {
	s.flush(cut{ripe: everything.ripe, roots: everything.roots})
}

// Observe says that a process was still running at a time, in Unix
// nanoseconds. Its unfinished spans end no earlier.
func (s *Stream) Observe(p *marker.Process, unixNano int64) {
	proc := s.engine.processOf(p)
	proc.last = max(proc.last, unixNano)
}

// Close emits all that is held, with open intervals flagged as unfinished.
func (s *Stream) Close() { s.flush(everything) }

func (s *Stream) flush(c cut) {
	if len(s.engine.laneList) > 0 {
		s.engine.flush(c)
	}
}

// Stats accounts for the markers added so far.
func (s *Stream) Stats() Stats { return s.engine.snapshot() }
