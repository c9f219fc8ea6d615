package snapshothook

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// An Explainer records what happened inside the spans of the traces that matter. Its methods
// may be called concurrently.
type Explainer interface {
	// Want names a trace, and returns at once. The reason is NotKept for a sampled one. Its
	// spans that ended before a Unix time are not asked for.
	Want(traceID trace.TraceID, reason keep.Reason, since int64)
	// Explain records the markers of the wanted traces' spans that have ended, if its budget allows.
	// The recorder calls it before it exports kept spans, and for [Host.CatchUp].
	Explain()
	// ExplainHangs does so for the open spans of some traces too, whatever the budget.
	ExplainHangs([]trace.TraceID)
	// ExplainAll does so for all spans, before a snapshot.
	ExplainAll()
}

// SetExplainer gives the recorder its explainer, until remove is called.
func (l *List) SetExplainer(e Explainer) (remove func()) {
	l.explainer.Store(&e)
	return func() { l.explainer.CompareAndSwap(&e, nil) }
}

// Explainer returns nil if the recorder has none.
func (l *List) Explainer() Explainer {
	if e := l.explainer.Load(); e != nil {
		return *e
	}
	return nil
}

// A Marker is an instant or an interval of a hook's. A thread with a name and no id is a track.
// An unsampled marker waits for its trace to be kept, unless there is a reason already.
type Marker struct {
	*marker.Marker
	IsSampled bool
	Reason    keep.Reason
}

// A Host is what a recorder offers its hooks.
type Host interface {
	// VisitSpans visits the open spans, and then those that ended since a Unix time, among others.
	// A span may come more than once, and is valid until visit returns.
	VisitSpans(since int64, visit func(record.Span))
	// Encode takes markers, of which the first matter most. It returns how many it took, which is all unless
	// their records pass both 32 MiB and the size of the buffer. Only write records them, and can block.
	Encode([]Marker) (taken int, write func())
	// SetProvisional replaces the markers that only a crash leaves in the recorder's file, if it has one.
	// It never blocks, and its calls must not overlap.
	SetProvisional([]Marker)
	// IsKept reports whether flight mode has kept a trace.
	IsKept(trace.TraceID) bool
	// KeepHolder keeps a trace that held a lock for which another waited, unless that other was itself kept so.
	KeepHolder(holder, waiter trace.TraceID)
	// CatchUp returns once the kept spans that have ended were offered to the explainer, or after a second.
	CatchUp()
}
