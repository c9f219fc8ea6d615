package goruntime

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"runtime/trace"
	"slices"
	"strconv"
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A source gives each snapshot the events since the one before.
//
// The flight recorder yields its whole window each time, and the same event's
// wall time can differ between readings. So each snapshot logs a fence in the
// trace, and takes what ended between the last fence and its own.
type source struct {
	recorder     *bridge.Recorder
	flight       *trace.FlightRecorder
	maxIntervals int
	lastFence    string
}

var fences atomic.Int64

// An event is a pause, an assist or a mark phase, in Unix nanoseconds.
type event struct {
	kind, name, reason string
	category           marker.Category
	goroutine          int64
	start, end         int64
}

func (s *source) record(spans func() []snapshothook.Span) {
	events, err := s.read()
	if err != nil {
		otel.Handle(fmt.Errorf("spanmark: a snapshot lacks pauses or assists: reading the execution trace: %w", err))
	}
	place(events, spans(), s.maxIntervals).write(s.recorder)
}

// read returns the new events. With an error, they are those before the damage.
func (s *source) read() ([]event, error) {
	w := window{
		lastFence: s.lastFence, fence: "spanmark snapshot " + strconv.FormatInt(fences.Add(1), 10),
		from: math.MinInt64, until: math.MaxInt64,
	}
	trace.Log(context.Background(), "", w.fence)
	var raw bytes.Buffer
	if _, err := s.flight.WriteTo(&raw); err != nil {
		return nil, err
	}
	if err := gotrace.Read(&raw, format.DefaultOptions(), &w); err != nil {
		return nil, err
	}
	s.lastFence = w.fence
	return slices.DeleteFunc(w.events, func(e event) bool { return e.end <= w.from || e.end > w.until }), w.damage
}

// A window collects one reading of the trace.
type window struct {
	lastFence, fence string
	from, until      int64
	events           []event
	damage           error
}

func (w *window) Marker(m *marker.Marker) error {
	switch kind := m.Schema.Type; kind {
	case gotrace.TypeLog:
		switch message := field(m, "message"); {
		case message == w.fence:
			w.until = m.Start
		case message == w.lastFence && message != "":
			w.from = m.Start
		}
	case gotrace.TypePause, gotrace.TypeAssist, gotrace.TypeMark:
		// One that is still open belongs to the next snapshot.
		if m.Phase == marker.Interval {
			reason := field(m, gotrace.KeyPauseReason)
			category := marker.NewCategory(m.Category)
			w.events = append(w.events, event{kind, m.Name, reason, category, m.Thread.ID, m.Start, m.End})
		}
	}
	return nil
}

func (w *window) Traces(ptrace.Traces) error { return nil }

func (w *window) Warn(warning format.Warning) { w.damage = fmt.Errorf("%v", warning) }

func field(m *marker.Marker, key string) string {
	for _, kv := range m.Fields {
		if string(kv.Key) == key {
			return kv.Value.AsString()
		}
	}
	return ""
}
