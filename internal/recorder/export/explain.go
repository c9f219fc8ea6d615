package export

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// This file has the keeper's calls of the explainer.

// explainAndWriteHeld has the explainer's markers written before their spans, so that its
// instants become events of those.
func (k *keeper) explainAndWriteHeld(fresh map[trace.TraceID]bool) {
	if k.explainer == nil {
		return
	}
	k.wantOpenSpans(fresh)
	k.explainer.Explain()
	for _, r := range k.held {
		k.writeNow(r.Record, r.reason)
	}
	k.held = nil
}

// searchInterval is the least time between two searches for open spans, unless a trace has just been kept
// or no later pass may come.
const searchInterval = int64(500 * time.Millisecond)

// wantOpenSpans names the kept traces that have an open span. One can start long after its trace was kept.
func (k *keeper) wantOpenSpans(fresh map[trace.TraceID]bool) {
	now := clock.Now().Unix()
	if len(fresh) == 0 && now-k.searchedAt < searchInterval && !k.explainer.IsHurried() {
		return
	}
	k.searchedAt = now
	var traces []trace.TraceID
	k.buffer.VisitOpen(func(payload []byte) {
		s, isSpan := record.AsSpan(payload)
		if isSpan && (fresh[s.IDs().Trace] || !s.Sampled()) {
			traces = append(traces, s.IDs().Trace)
		}
	})
	for _, traceID := range traces {
		if reason := k.traces.ReasonOf(traceID); reason != keep.NotKept {
			k.explainer.Want(traceID, reason, now)
		}
	}
}
