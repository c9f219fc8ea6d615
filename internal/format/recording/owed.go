package recording

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// A recoverySink also takes the markers that the backend has, which can be the
// parents of those that it lacks.
type recoverySink interface {
	Delivered(*marker.Marker) error
}

func (y *yielder) recovers() bool { return y.opt.Unacknowledged && y.Mapped }

// wants decides on a record that had ended. A backend is owed what was sampled
// and not delivered, and the rest of a trace that the process's end cut short.
func (y *yielder) wants(rec ring.Record, sampled bool, traceID trace.TraceID) bool {
	return !y.recovers() || !rec.Acknowledged && (sampled || y.openTraces[traceID])
}

// takerOf returns the sink's method for a marker, or nil if the sink has no use for it.
func (y *yielder) takerOf(rec ring.Record, m record.Marker) func(*marker.Marker) error {
	if y.wants(rec, m.Sampled(), m.Parent().Trace) {
		return y.sink.Marker
	}
	if sink, ok := y.sink.(recoverySink); ok && rec.Acknowledged && m.Kind() != record.KindInstant {
		return sink.Delivered
	}
	return nil
}
