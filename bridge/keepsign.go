package bridge

import (
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// maxSilence is how long a kept trace may go without an ended span. A notice is made from a span,
// and the rings of the other processes wrap meanwhile.
const maxSilence = 3 * time.Second

// signInterval is the least time between two looks for silent traces, since each reads all open spans.
const signInterval = time.Second

// silences has the traces that were kept before a root of theirs had ended, oldest first.
type silences struct {
	mu     sync.Mutex
	traces []silence
	// hasTimer says that signSilent is yet to be called.
	hasTimer bool
}

// A silence is a kept trace that may have no ended span.
type silence struct {
	traceID trace.TraceID
	reason  keep.Reason
	dueAt   time.Time
	// oldest is its oldest open span, and since the start of that. Both are zero if none is known.
	oldest trace.SpanID
	since  int64
}

// awaitEndedSpan has a sign sent for a trace that was just kept, unless a span of it ends in time.
func (r *Recorder) awaitEndedSpan(traceID trace.TraceID, reason keep.Reason) {
	if proc.Bubble() != r.bubble { // The timer would end with the caller's bubble of testing/synctest.
		return
	}
	s := &r.keeping.silences
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traces = append(s.traces, silence{traceID: traceID, reason: reason, dueAt: time.Now().Add(maxSilence)})
	if !s.hasTimer {
		s.hasTimer = true
		time.AfterFunc(maxSilence, r.signSilent)
	}
}

// takeDue returns the traces whose time is over, and has next called for the others.
func (s *silences) takeDue(next func()) map[trace.TraceID]*silence {
	s.mu.Lock()
	defer s.mu.Unlock()
	due, now := map[trace.TraceID]*silence{}, time.Now()
	for len(s.traces) > 0 && !s.traces[0].dueAt.After(now) {
		due[s.traces[0].traceID] = new(s.traces[0])
		s.traces = s.traces[1:]
	}
	s.hasTimer = len(s.traces) > 0
	if s.hasTimer {
		time.AfterFunc(max(s.traces[0].dueAt.Sub(now), signInterval), next)
	}
	return due
}

// signSilent sends a sign for each due trace that has only open spans here.
func (r *Recorder) signSilent() {
	due := r.keeping.silences.takeDue(r.signSilent)
	earliest := int64(math.MaxInt64)
	r.buffer.VisitOpen(func(payload []byte) {
		s, isSpan := record.AsSpan(payload)
		if !isSpan {
			return
		}
		if silent := due[s.IDs().Trace]; silent != nil && (silent.since == 0 || s.Start() < silent.since) {
			silent.oldest, silent.since = s.IDs().Span, s.Start()
			earliest = min(earliest, s.Start())
		}
	})
	maps.DeleteFunc(due, func(_ trace.TraceID, s *silence) bool { return s.since == 0 })
	if len(due) == 0 || !r.canKeep() {
		return
	}
	r.hooks.Host.VisitSpans(earliest, func(s record.Span) {
		if silent := due[s.IDs().Trace]; silent != nil && s.End() != 0 {
			delete(due, silent.traceID)
		}
	})
	for _, silent := range due {
		r.sign(silent)
	}
}

// sign sends a span named "kept". It lasts no time and lies at the start of the oldest open span,
// which the notice then gives as the trace's.
func (r *Recorder) sign(s *silence) {
	defer func() {
		if p := recover(); p != nil { // The program does not know of this goroutine.
			otel.Handle(fmt.Errorf("spanmark: a processor panicked over the span that says a trace is kept: %v", p))
		}
	}()
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: s.traceID, SpanID: s.oldest})
	at := trace.WithTimestamp(time.Unix(0, s.since))
	sign := r.startOwnSpan(parent, "kept", trace.WithAttributes(s.reason.Marks()...), at)
	sign.End(at)
	r.export.SendSoon()
}
