package snapshothook

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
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
	// Hurry has all later calls of Explain ignore the budget, since there may be no time after them.
	Hurry()
	IsHurried() bool
	// ExplainHangs records the markers of some traces, whatever the budget, and of their open spans too.
	ExplainHangs([]trace.TraceID)
	// ExplainAll records those of all ended spans, before a snapshot. It returns those of the open
	// spans, which are for that snapshot alone.
	ExplainAll() []ring.Pending
}

// SetExplainer gives the recorder its explainer.
func (l *List) SetExplainer(e Explainer) { l.explainer.Store(&e) }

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
	// Identity is zero, or a hash that gives the marker the same id each time that it is encoded.
	Identity uint64
	// IsOfStarter is [record.Entry.IsOfStarter], if the marker is encoded as provisional.
	IsOfStarter bool
}

// A Host is what a recorder offers its hooks.
type Host interface {
	// VisitSpans visits the open spans, and then those that ended since a Unix time, among others.
	// A span may come more than once, and is valid until visit returns.
	VisitSpans(since int64, visit func(record.Span))
	// Encode takes markers, of which the first matter most. It returns how many it took, which is all unless
	// their records pass both 32 MiB and the size of the buffer. Only write records them, and can block.
	Encode([]Marker) (taken int, write func())
	// NoteExplained records that the markers of some spans have been written. It can block.
	NoteExplained([]record.Explained)
	// EncodeProvisional takes markers as Encode does, and notes on their spans. It records none of them.
	EncodeProvisional([]Marker, []record.Explained) (records []ring.Pending, taken int)
	// HasFile reports whether a crash leaves a file.
	HasFile() bool
	// SetProvisional replaces the records that only a crash leaves in the file, unless those were made later.
	// The first matter most. It takes the number of markers that are left out, and never blocks.
	SetProvisional(madeAt int64, records []ring.Pending, leftOut int)
	// IsKept reports whether flight mode has kept a trace.
	IsKept(trace.TraceID) bool
	// KeepHolder keeps a trace that held a lock for which another waited, unless that other was itself kept so.
	KeepHolder(holder, waiter trace.TraceID)
	// CatchUp returns once the kept spans that have ended were offered to the explainer, or after a time.
	// It reports whether they were.
	CatchUp(atMost time.Duration) bool
}
