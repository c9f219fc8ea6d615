package bridge

import (
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// maxSilence is how long a kept trace may go without an ended span. A notice is made from a span,
// and the rings of the other processes wrap meanwhile.
const maxSilence = 3 * time.Second

// signIfSilent sends a span named "kept" for a trace that has only open spans here. It lasts no
// time and lies at the start of the oldest, which the notice then gives as the trace's.
func (r *Recorder) signIfSilent(traceID trace.TraceID, reason keep.Reason) {
	parent, since := trace.SpanContextConfig{TraceID: traceID}, int64(0)
	r.buffer.VisitOpen(func(payload []byte) {
		s, isSpan := record.AsSpan(payload)
		if isSpan && s.IDs().Trace == traceID && (since == 0 || s.Start() < since) {
			parent.SpanID, since = s.IDs().Span, s.Start()
		}
	})
	if since == 0 || !r.canKeep() {
		return
	}
	hasEnded := false
	r.hooks.Host.VisitSpans(since, func(s record.Span) {
		hasEnded = hasEnded || s.IDs().Trace == traceID && s.End() != 0
	})
	if hasEnded {
		return
	}

	defer func() {
		if p := recover(); p != nil { // The program does not know of this goroutine.
			otel.Handle(fmt.Errorf("spanmark: a processor panicked over the span that says a trace is kept: %v", p))
		}
	}()
	at := trace.WithTimestamp(time.Unix(0, since))
	sign := r.startOwnSpan(trace.NewSpanContext(parent), "kept", trace.WithAttributes(reason.Marks()...), at)
	sign.End(at)
	r.export.SendSoon()
}
