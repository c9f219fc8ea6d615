package bridge

import (
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/glob"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// keeping is what a recorder in flight mode needs to choose the traces that it exports after all.
type keeping struct {
	policy keep.Policy
	traces *keep.Traces
	// percentiles and rule are nil unless the program asked for them.
	percentiles *keep.Percentiles
	rule        func(sdktrace.ReadOnlySpan) bool
	isLong      func(name string) bool
	silences    silences
	// startedAt and stoppedAt are Unix times. The second is zero until Shutdown.
	startedAt int64
	stoppedAt atomic.Int64
	// reportedTurnedDown is the sum of the counts in the last report.
	reportedTurnedDown atomic.Uint64
}

func newKeeping(c *config) *keeping {
	policy := c.flight.policy()
	return &keeping{
		policy: policy, traces: keep.NewTraces(policy), percentiles: keep.NewPercentiles(policy),
		rule: c.flight.Rule, isLong: glob.Any(c.longSpans...), startedAt: clock.Now().Unix(),
	}
}

func (k *keeping) noteShutdown() {
	if k != nil {
		k.stoppedAt.Store(clock.Now().Unix())
		k.reportTurnedDown(otel.Handle)
	}
}

// A verdict is what speaks for the trace of a span that has ended.
type verdict struct {
	failed, isSlow, isSlowForItsKind bool
	isLocalRoot, isSampled           bool
	start                            int64
	// forRule is nil unless the program's rule is to see the span.
	forRule *sdkspan.View
}

func (v *verdict) mayKeep() bool {
	return v.failed || v.isSlow || v.isSlowForItsKind || v.forRule != nil
}

// judge is called with the span's slot locked. A sampled span needs no keeping, but counts for
// the percentile, and may need explaining.
func (k *keeping) judge(s *span, ended record.Span, status codes.Code) (v verdict) {
	duration := time.Duration(ended.End() - ended.Start())
	v.isLocalRoot, v.start = ended.LocalRoot(), ended.Start()
	if k.percentiles != nil && v.isLocalRoot {
		name := ended.Name()
		v.isSlowForItsKind = k.percentiles.Add(name, duration) && !k.isLong(name)
	}
	v.isSampled = s.flags.IsSampled()
	v.failed = v.isLocalRoot && status == codes.Error
	v.isSlow = k.policy.IsSlow(duration) && !k.isLong(ended.Name())
	if k.rule != nil && !v.isSampled {
		v.forRule = s.viewOf(ended)
	}
	return v
}

// act tries the reasons of a verdict until one has room in its rate. The span is in the ring by now.
func (r *Recorder) act(traceID trace.TraceID, v verdict) {
	switch {
	case v.isSampled:
		r.wantExplained(traceID, v.start)
	case v.failed && r.keep(traceID, keep.Error, v.isLocalRoot):
	case v.isSlow && r.keep(traceID, keep.Slow, v.isLocalRoot):
	case v.isSlowForItsKind && r.keep(traceID, keep.Percentile, v.isLocalRoot):
	case v.forRule != nil && r.keeping.rule(v.forRule):
		r.keep(traceID, keep.Rule, v.isLocalRoot)
	}
}

// wantExplained is for a sampled trace. The keeper names those that are kept.
func (r *Recorder) wantExplained(traceID trace.TraceID, since int64) {
	if explainer := r.hooks.Explainer(); explainer != nil {
		explainer.Want(traceID, keep.NotKept, since)
	}
}

func (r *Recorder) canKeep() bool { return r.keeping != nil && !r.stopped.Load() && r.isReachable() }

// keep reports whether a trace is kept. If so, every recorder of the process keeps it.
func (r *Recorder) keep(traceID trace.TraceID, reason keep.Reason, rootEnded bool) bool {
	if !r.canKeep() {
		return false
	}
	answer := r.export.Keep(traceID, reason, rootEnded)
	if answer != keep.KeptNow {
		return answer == keep.KeptBefore
	}
	r.noteDecision(traceID, reason)
	for _, other := range registry.all() {
		if other != r && other.canKeep() {
			other.keeping.traces.Grant(traceID, reason)
			other.noteDecision(traceID, reason)
			other.export.SendKept()
		}
	}
	if !rootEnded && len(r.config.following.followers) > 0 {
		r.awaitEndedSpan(traceID, reason)
	}
	return true
}

func (r *Recorder) noteDecision(traceID trace.TraceID, reason keep.Reason) {
	now := clock.Now().Unix()
	r.buffer.Write(ring.UnsampledNote, record.Decision{Time: now, TraceID: traceID, Reason: reason}.Record())
}
