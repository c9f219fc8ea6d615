package recording

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An interval that the backend has can be the parent of a marker that it lacks.
// So it is mapped too, with a flag by which [KeepOwed] leaves its span out.
const (
	keyDelivered = "spanmark.delivered"
	// keyOwed is on a start or an end, whose other half may have been delivered.
	keyOwed = "spanmark.owed"
)

// OwedRules go first in mapping with the option Unacknowledged. They give
// each top-level interval a trace, as the process did, so that what it left
// unsent joins what it sent. And they drop a delivered start or end whose other
// half is gone, as it would contain too much, or be a parent under an id that
// the backend never got.
const OwedRules = `
- trace: interval
- id: delivered halves of pairs
  match: {phase: interval, fields: {` + keyDelivered + `: "*"}, without: ` + keyOwed + `}
  drop: true
- match: {at_least: 1ns}
  drop: false
- match: {shorter_than: 1ns}
  drop: false
`

func (y *yielder) recovers() bool { return y.opt.Unacknowledged && y.Mapped }

// wants decides on a record that had ended. A backend is owed what was sampled
// and not delivered, and the rest of a trace that the process's end cut short.
func (y *yielder) wants(rec ring.Record, sampled bool, traceID trace.TraceID) bool {
	return !y.recovers() || !rec.Acknowledged && (sampled || y.openTraces[traceID])
}

// wantsMarker is wants for a marker, and returns its flag if it needs one.
func (y *yielder) wantsMarker(rec ring.Record, m record.Marker) (flag string, wanted bool) {
	switch kind := m.Kind(); {
	case !y.recovers():
	case rec.Acknowledged:
		return keyDelivered, kind != record.KindInstant
	case kind == record.KindStart || kind == record.KindEnd:
		flag = keyOwed
	}
	return flag, y.wants(rec, m.Sampled(), m.Parent().Trace)
}

// KeepOwed completes the option Unacknowledged, on what the mapper made of a
// recording. It removes the spans that were there only to be parents.
func KeepOwed(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			ss.Spans().RemoveIf(func(span ptrace.Span) bool {
				owed := span.Attributes().Remove(keyOwed)
				return span.Attributes().Remove(keyDelivered) && !owed && span.Events().Len() == 0
			})
		}
	}
}
