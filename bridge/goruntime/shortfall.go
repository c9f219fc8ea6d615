package goruntime

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A shortfall has what it takes to repeat a reading that left markers out. A snapshot shares its limit
// among all traces, and must not cost one that is kept later the waits that the window still has.
type shortfall struct {
	// These three are the reading's.
	from, until int64
	cut         bool

	traces map[trace.TraceID]*lack
}

// A lack is a trace's part of a shortfall.
type lack struct {
	targets []earlierTarget
	// written has the identities of the markers that the trace did get.
	written []uint64
}

// An earlierTarget is a span with the progress that it had before a reading, and the goroutines that counted for it.
type earlierTarget struct {
	id                     trace.SpanID
	done, cutAt, readUntil int64
	wasRead                bool
	resumed                *bookmark
	started                []int64
}

// maxShortfalls bounds how often one reading repeats others.
const maxShortfalls = 16

// noteShortfall is given the plan once that has only what is written, and before the targets' progress is noted.
func (r *reading) noteShortfall(p *plan) {
	traces := map[trace.TraceID]*lack{}
	for root := range p.omitted.byRequest {
		if root.reading == r {
			traces[root.Trace] = &lack{written: r.repeated[root.Trace].written}
		}
	}
	if len(traces) == 0 || r.isStopped() {
		return
	}
	for _, s := range r.targets {
		if l := traces[s.Trace]; l != nil {
			earlier := earlierTarget{s.ID, s.Done, s.CutAt, s.readUntil, s.wasRead, s.resumed, s.Started}
			l.targets = append(l.targets, earlier)
		}
	}
	for _, at := range p.placements {
		if at.span == nil || at.span.reading != r {
			continue
		}
		if l := traces[at.span.Trace]; l != nil {
			l.written = append(l.written, at.identity())
		}
	}
	if len(r.shortfalls) == maxShortfalls {
		r.shortfalls = slices.Delete(r.shortfalls, 0, 1)
	}
	r.shortfalls = append(r.shortfalls, &shortfall{r.from, r.until, r.cut, traces})
}

// repeatForShortfalls adds to a plan, while that has room, what the chosen traces lack from earlier readings.
func (r *reading) repeatForShortfalls(p *plan) (repeats []*reading, err error) {
	for _, s := range r.shortfalls {
		if len(p.placements) >= p.limit || err != nil {
			break
		}
		if lacks := s.take(r.traces); len(lacks) > 0 {
			repeat := r.newReading(choice{traces: r.traces, since: s.from, cut: s.cut}, s.until)
			repeat.repeated = lacks
			repeats = append(repeats, repeat)
			err = repeat.findAgain(p)
		}
	}
	r.shortfalls = slices.DeleteFunc(r.shortfalls, func(s *shortfall) bool { return len(s.traces) == 0 })
	return repeats, err
}

// take removes and returns the lacks of some traces.
func (s *shortfall) take(traces map[trace.TraceID]keep.Reason) map[trace.TraceID]lack {
	lacks := map[trace.TraceID]lack{}
	for traceID := range traces {
		if l := s.traces[traceID]; l != nil {
			lacks[traceID] = *l
			delete(s.traces, traceID)
		}
	}
	return lacks
}

// findAgain runs a reading that repeats another.
func (r *reading) findAgain(p *plan) error {
	r.written = map[uint64]bool{}
	r.noteChosenSpans()
	for traceID, l := range r.repeated {
		for _, identity := range l.written {
			r.written[identity] = true
		}
		for _, earlier := range l.targets {
			if s := r.spans[record.IDs{Trace: traceID, Span: earlier.id}]; s != nil {
				s.Done, s.CutAt = earlier.done, earlier.cutAt
				s.readUntil, s.wasRead = earlier.readUntil, earlier.wasRead
				s.resumed, s.Started = earlier.resumed, earlier.started
				r.addTarget(s)
			}
		}
	}
	w, err := r.copier.Read(r.flight, r.from)
	if err != nil || w.Start() > r.until {
		return err
	}
	_, err = r.find(w, p)
	return err
}
