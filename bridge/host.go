package bridge

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A host is a recorder as its hooks see it.
type host struct{ r *Recorder }

var _ snapshothook.Host = host{}

func init() {
	snapshothook.Of = func(p trace.TracerProvider) *snapshothook.List { return &p.(*TracerProvider).recorder.hooks }
}

func (h host) VisitSpans(since int64, visit func(record.Span)) {
	visitIfSpan := func(payload []byte) {
		if s, isSpan := record.AsSpan(payload); isSpan && !s.Unprocessed() {
			visit(s)
		}
	}
	h.r.buffer.VisitOpen(visitIfSpan)
	h.r.buffer.VisitSince(since, func(r ring.Record) {
		visitIfSpan(record.EntryOf(r.Payload, record.Place{}).Payload)
	})
}

func (h host) Encode(markers []snapshothook.Marker) (taken int, write func()) {
	return h.r.derived.encode(markers)
}

func (h host) NoteExplained(spans []record.Explained) {
	for _, e := range spans {
		h.r.buffer.Write(ring.Note, e.Record())
	}
}

func (h host) EncodeProvisional(
	markers []snapshothook.Marker, spans []record.Explained,
) (records []ring.Pending, taken int) {
	records, taken = h.r.derived.recordsOf(markers, true)
	for _, e := range spans {
		records = append(records, ring.Pending{Sequence: h.r.derived.nextPlace().Sequence, Payload: e.Record()})
	}
	return records, taken
}

func (h host) HasFile() bool { return h.r.buffer.IsMapped() }

func (h host) SetProvisional(madeAt int64, records []ring.Pending, leftOut int) {
	h.r.derived.provisional.Replace(madeAt, records, leftOut)
}

func (h host) IsKept(traceID trace.TraceID) bool {
	return h.r.keeping != nil && h.r.keeping.traces.IsKept(traceID)
}

func (h host) KeepHolder(holder, waiter trace.TraceID) {
	if h.r.keeping != nil && !h.r.keeping.traces.IsHolder(waiter) {
		h.r.keep(holder, keep.Holder, false)
	}
}

func (h host) CatchUp(atMost time.Duration) bool {
	return !h.r.canKeep() || h.r.export.CatchUpOnKept(atMost)
}

// keepLastHolders has the last kept spans explained while the holders of their locks can still be kept.
func (r *Recorder) keepLastHolders(ctx context.Context) {
	explainer := r.hooks.Explainer()
	if explainer == nil || !r.canKeep() || ctx.Err() != nil {
		return
	}
	explainer.Hurry()
	atMost := time.Second
	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		atMost = min(atMost, time.Until(deadline)/4)
	}
	r.export.CatchUpOnKept(atMost)
}
