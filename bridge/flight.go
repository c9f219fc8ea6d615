package bridge

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// FlightMode says which of the traces that the sampler turned down are exported
// after all. One whose local root ends in error always is, within the rate.
type FlightMode struct {
	// Slow keeps a trace whose local root lasts at least this long. With zero,
	// none is kept for its duration.
	Slow time.Duration
	// PerSecond bounds the traces kept, in bursts of up to ten seconds' worth.
	// The default is 1.
	PerSecond float64
}

// WithFlightMode records the spans that the sampler turns down, and their markers,
// without exporting them. Snapshots have them, and span processors see them as spans
// that are not sampled. A trace that turns out to matter is exported from the buffer,
// once, with the attribute spanmark.kept on its spans. That covers this process's part
// of the trace.
func WithFlightMode(mode FlightMode) Option { return func(c *config) { c.flight = &mode } }

func (m *FlightMode) limiter() *rate.Limiter {
	if m == nil {
		return nil
	}
	perSecond := cmp.Or(max(m.PerSecond, 0), 1)
	return rate.NewLimiter(rate.Limit(perSecond), int(min(max(10*perSecond, 1), 1<<30)))
}

// Keep exports the trace of the span in ctx although it was not sampled: what
// the buffer has of it, and its spans that end later. It reports whether the
// trace is exported, which takes [WithFlightMode], an exporter and room in the rate.
func (r *Recorder) Keep(ctx context.Context) bool {
	sc := trace.SpanContextFromContext(ctx)
	if sc.IsSampled() {
		return r.export != nil
	}
	return sc.HasTraceID() && r.keep(sc.TraceID(), false)
}

func (r *Recorder) keep(traceID trace.TraceID, rootEnded bool) bool {
	return r.keeps != nil && r.export != nil && !r.stopped.Load() && r.export.Keep(traceID, rootEnded, r.keeps)
}
