package mapper

import (
	"cmp"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/rules"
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
	Rules rules.List
	// Wait is how long a marker is held for others that arrive out of order.
	Wait time.Duration
	// MaxOpen is how long a start is held for its end. It is at least Wait.
	MaxOpen time.Duration

	// Past any of these caps, the oldest markers are decided early.
	MaxMarkers       int
	MaxBytes         int64
	MaxOpenIntervals int

	// RepeatWindow is how many of [Input.Identity] are remembered, to know a repeat.
	RepeatWindow int

	// IsOpen, if set, says whether an ordinary span has yet to pass. The
	// instants under such a span wait for it, up to MaxOpen.
	IsOpen func(trace.TraceID, trace.SpanID) bool

	// IsStored says that the user stores the held markers, to add them to another Stream
	// after a restart. It then has to call [Stream.TakeChanges] now and then.
	IsStored bool
}

// A Stream maps input that goes on. It reads no clock: its caller says what
// time it is, and calls Flush several times in each Wait. Each top-level
// interval that was recorded under no span is a trace.
//
// A Stream is not safe for concurrent use.
type Stream struct {
	engine   *engine
	opt      StreamOptions
	arrivals arrivalTimes
	// flushedTo is the last marker that a step of a flush has found due.
	flushedTo int64
	// spareArrivals is memory for the next request.
	spareArrivals []arrival
}

// NewStream returns a Stream that gives its spans to emit. Any method that adds or
// flushes may call emit, which must not call back.
func NewStream(opt StreamOptions, emit func(*Span)) *Stream {
	opt.Wait = cmp.Or(opt.Wait, DefaultWait)
	opt.MaxOpen = max(cmp.Or(opt.MaxOpen, DefaultMaxOpen), opt.Wait)
	opt.MaxMarkers = cmp.Or(opt.MaxMarkers, DefaultMarkers)
	opt.MaxBytes = cmp.Or(opt.MaxBytes, DefaultBytes)
	opt.MaxOpenIntervals = cmp.Or(opt.MaxOpenIntervals, DefaultOpenIntervals)
	e := newEngine(opt.Rules, func(s *Span) error {
		emit(s)
		return nil
	})
	e.isOpen = opt.IsOpen
	e.identities.limit = max(cmp.Or(opt.RepeatWindow, DefaultRepeatWindow), 1)
	// What else the engine remembers of markers that have left is small beside the cap.
	entries := int(min(max(opt.MaxBytes>>14, 1000), 16_000))
	e.parentsOfDropped.Limit, e.traceKeepers.Limit, e.writtenUntil.Limit = entries, entries, entries
	if opt.IsStored {
		e.log = newChangeLog(entries)
	}
	return &Stream{engine: e, opt: opt}
}

// Add takes a marker that arrives now, and copies what it keeps.
func (s *Stream) Add(m *marker.Marker, now time.Time) {
	s.engine.add(&Input{Marker: m})
	s.noteArrival(now)
}

// SetEpoch gives an epoch to the markers that are added from now on. It is zero at first.
// Markers of different epochs neither pair nor nest by their times, which suits those
// that lie on either side of a gap in the input.
func (s *Stream) SetEpoch(epoch int64) { s.engine.epoch = epoch }

// noteArrival notes the time of the latest markers, and keeps to the caps.
func (s *Stream) noteArrival(now time.Time) {
	// Times that are a thousandth of the wait apart are as good as one.
	s.arrivals.note(s.engine.taken, now, s.opt.Wait/1000)
	s.trimCaches()
	limit := Load{int64(s.opt.MaxMarkers), s.opt.MaxBytes, int64(s.opt.MaxOpenIntervals)}
	held := s.engine.stats.Held
	if !held.within(limit) {
		s.Shrink(Load{
			Markers:       shrinkTarget(limit.Markers, held.Markers),
			Bytes:         shrinkTarget(limit.Bytes, held.Bytes),
			OpenIntervals: shrinkTarget(limit.OpenIntervals, held.OpenIntervals),
		})
	}
}

// shrinkTarget makes room for many markers, to spread the cost of a flush.
func shrinkTarget(limit, held int64) int64 {
	if held > limit {
		return limit - limit/4
	}
	return limit
}

func (s *Stream) trimCaches() { s.engine.trimCaches(min(s.opt.MaxBytes/32, MaxCacheSize)) }

// Shrink decides the oldest markers early, until no more than limit is held.
// It gives up on open starts only if that is needed.
func (s *Stream) Shrink(limit Load) {
	held := &s.engine.stats.Held
	s.decideEarly(false, func() bool { return held.Markers <= limit.Markers && held.Bytes <= limit.Bytes })
	s.decideEarly(true, func() bool { return held.within(limit) })
}

// decideEarly flushes up to ever later markers, until isEnough says so.
func (s *Stream) decideEarly(openStartsToo bool, isEnough func() bool) {
	if isEnough() {
		return
	}
	e := s.engine
	heldBefore := e.stats.Held.Markers
	oldest := e.taken
	for _, g := range e.nestGroups {
		oldest = min(oldest, g.dueAt)
	}
	for _, p := range e.pairGroups {
		oldest = min(oldest, p.oldestEnd)
		if openStartsToo {
			oldest = min(oldest, p.oldestStart)
		}
	}
	const steps = 4
	for step := int64(1); step <= steps && !isEnough(); step++ {
		upTo := oldest + (e.taken-oldest)*step/steps
		due := dueNumbers{markers: upTo, loneEnds: upTo, threadRoots: upTo}
		if openStartsToo {
			due.openStarts = upTo
		}
		e.flush(due)
	}
	e.stats.Early += heldBefore - e.stats.Held.Markers
}

// IsEmpty reports whether nothing is left to emit, not even a thread root, and no change is left to take.
func (s *Stream) IsEmpty() bool {
	return len(s.engine.nestGroups) == 0 && (s.engine.log == nil || s.Dropped() == 0)
}

// HoldsUnder reports whether any held marker was recorded under a span.
func (s *Stream) HoldsUnder(traceID trace.TraceID, spanID trace.SpanID) bool {
	return len(s.engine.groupsUnder(spanRef{traceID, spanID})) > 0
}

// HoldsUnderSpans reports whether any marker is held under any span. If not, Pass has nothing to do.
func (s *Stream) HoldsUnderSpans() bool { return s.engine.hasGroupsUnderSpans() }

// Pass says that an ordinary span is on its way out, and returns its events: the
// instants held under it that lie in no interval. The result is nil if there are
// none, and valid until the next call of any method. The other markers under the
// span come out when they are due, as do the events that take more than room bytes.
func (s *Stream) Pass(traceID trace.TraceID, spanID trace.SpanID, room int) *Encoded {
	return s.engine.pass(spanRef{traceID, spanID}, func(events []*node) int {
		return eventsThatFit(events, min(room, maxEventsSize))
	})
}

// Flush emits what is due at the given time.
func (s *Stream) Flush(now time.Time) {
	for s.FlushStep(now) {
	}
}

// The bounds of the markers that one step of a flush decides. A flush goes over its
// nodes several times, so a short step finds them in the CPU's cache. But a flush
// also looks at nodes that it leaves, so a step is as long as the last one left nodes.
const minStep, maxStep = 1024, 64_000

// maxStoredStep replaces maxStep if the markers are stored, since a kill can repeat a whole step.
const maxStoredStep = 4096

// FlushStep emits the oldest part of what is due, and reports whether there is
// more. It is a flush at an earlier time: it never parts markers that arrived together.
func (s *Stream) FlushStep(now time.Time) (more bool) {
	waited := s.arrivals.lastBy(now.Add(-s.opt.Wait))
	overdue := s.arrivals.lastBy(now.Add(-s.opt.MaxOpen))
	step := int64(min(max(s.engine.leftByLastFlush, minStep), maxStep))
	if s.opt.IsStored {
		step = min(step, maxStoredStep)
	}
	if waited > s.flushedTo+step {
		stepEnd := s.arrivals.lastWith(s.flushedTo + step)
		more = stepEnd < waited
		waited = stepEnd
		overdue = min(overdue, stepEnd)
	}
	s.flushedTo = max(s.flushedTo, waited)
	s.flush(dueNumbers{markers: waited, loneEnds: waited, openStarts: overdue, threadRoots: overdue})
	s.arrivals.mergeUpTo(overdue)
	return more
}

// FlushComplete emits all that is complete, without waiting. A start or an end
// that lacks its other half stays held, as do the events of an open start.
func (s *Stream) FlushComplete() {
	s.flush(dueNumbers{markers: allDue.markers, threadRoots: allDue.threadRoots})
}

// Observe is [Resource.Observe] for a process.
func (s *Stream) Observe(p *marker.Process, unixNano int64) {
	s.engine.origins.ResourceOf(p).Observe(unixNano)
}

// Close emits all that is held, with open intervals flagged as unfinished.
func (s *Stream) Close() { s.flush(allDue) }

func (s *Stream) flush(due dueNumbers) {
	if len(s.engine.nestGroups) > 0 {
		s.engine.flush(due)
	}
}

// Stats accounts for the markers added so far.
func (s *Stream) Stats() Stats { return s.engine.currentStats() }
