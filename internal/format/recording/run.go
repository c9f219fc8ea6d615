package recording

import (
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A run is one process's records, indexed.
type run struct {
	*ring.Run
	dictionary *record.Dictionary
	warn       func(format.Warning)

	// last is the last time at which the process is known to have run.
	last    int64
	partial ring.Counts
	// openSpans and openMarkers are those that never ended, once each.
	openSpans   []record.Span
	openMarkers []record.Marker
	// openTraces have such a span or marker.
	openTraces map[trace.TraceID]bool
}

func newRun(scanned *ring.Run, warn func(format.Warning)) *run {
	r := &run{Run: scanned, dictionary: record.NewDictionary(), warn: warn, openTraces: map[trace.TraceID]bool{}}
	for _, payload := range r.Definitions {
		r.define(payload)
	}
	// A record enters the ring before it leaves the open region, and one that
	// is being rewritten is there twice.
	spans, markers := map[record.IDs]record.Span{}, map[uint64]bool{}
	var begun []record.Marker
	for _, payload := range r.Open {
		if s, ok := record.AsSpan(payload); ok {
			spans[s.IDs()] = s
		} else if m, ok := record.AsMarker(payload); ok && m.Kind() >= record.KindBegin {
			begun = append(begun, m)
		} else {
			r.define(payload)
		}
	}
	r.partial = r.Visit(func(rec ring.Record) {
		last, _, _ := record.Describe(rec.Payload)
		r.last = max(r.last, last)
		if s, ok := record.AsSpan(rec.Payload); ok {
			delete(spans, s.IDs())
		} else if m, ok := record.AsMarker(rec.Payload); !ok {
			r.define(rec.Payload)
		} else if m.Kind() == record.KindBegin && m.Time() > r.Status.Horizon {
			// An earlier one that is not in the open region has ended, though its
			// finish may be overwritten.
			begun = append(begun, m)
		} else if m.Kind() == record.KindFinish {
			markers[m.ID()] = true
		}
	})
	r.settleLast()
	for _, payload := range r.Open {
		if s, ok := record.AsSpan(payload); ok && spans[s.IDs()] != nil {
			delete(spans, s.IDs())
			r.openSpans, r.openTraces[s.IDs().Trace] = append(r.openSpans, s), true
		}
	}
	for _, m := range begun {
		if !markers[m.ID()] {
			markers[m.ID()] = true
			r.openMarkers, r.openTraces[m.Parent().Trace] = append(r.openMarkers, m), true
		}
	}
	return r
}

// heartbeat is more than the time between two updates of a mapped file's status.
const heartbeat = 2e9

// settleLast chooses between the status's time and the records'. The program
// can give a record any time, so one far past the status's does not count.
func (r *run) settleLast() {
	for _, payload := range r.Open {
		last, _, _ := record.Describe(payload)
		r.last = max(r.last, last)
	}
	if t := r.Status.Time; t != 0 && (r.last < t || r.last > t+heartbeat) {
		r.last = t
	}
}

func (r *run) define(payload []byte) {
	if err := r.dictionary.Add(payload); err != nil {
		r.unreadable(payload, err)
	}
}

func (r *run) unreadable(payload []byte, err error) {
	message := fmt.Sprintf("a record (%v) cannot be read: %v", record.KindOf(payload), err)
	r.warn(format.Warning{Offset: -1, Damage: true, Message: message})
}
