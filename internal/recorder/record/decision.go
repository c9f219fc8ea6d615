package record

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A Decision says that a trace is kept. It is recorded at once, since the copies of the trace's
// records can take a second, and the process may die meanwhile.
type Decision struct {
	Time    int64
	TraceID trace.TraceID
	Reason  keep.Reason
}

const decisionSize = definitionHead + len(trace.TraceID{}) + 1

// Record returns the record of KindDecision.
func (d Decision) Record() []byte {
	withTrace := append(definition(KindDecision, uint64(d.Time)), d.TraceID[:]...)
	return append(withTrace, byte(d.Reason))
}

// AsDecision returns a record as a decision, if it is one.
func AsDecision(payload []byte) (Decision, bool) {
	if KindOf(payload) != KindDecision || len(payload) < decisionSize {
		return Decision{}, false
	}
	return Decision{
		Time:    int64(le.Uint64(payload[1:])),
		TraceID: trace.TraceID(payload[definitionHead:]),
		Reason:  keep.Reason(payload[decisionSize-1]),
	}, true
}
