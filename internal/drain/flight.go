package drain

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlpwire"
	"github.com/spanmark/spanmark/internal/record"
	"github.com/spanmark/spanmark/internal/ring"
	"github.com/spanmark/spanmark/marker"
)

// rememberedTraces is how many kept traces are remembered at least, so that
// their spans which end later are exported too.
const rememberedTraces = 4096

// flight decides which unsampled records are exported after all.
type flight struct {
	mu    sync.Mutex
	asked []trace.TraceID

	kept, keptBefore map[trace.TraceID]bool
	taken            ring.Counter
}

// Keep exports a trace's unsampled records: those in the ring, and those to come.
// It reports false if too many traces wait for the next pass.
func (d *Drain) Keep(traceID trace.TraceID) bool {
	d.flight.mu.Lock()
	defer d.flight.mu.Unlock()
	if len(d.flight.asked) == rememberedTraces {
		return false
	}
	d.flight.asked = append(d.flight.asked, traceID)
	d.buffer.WakeDrain()
	return true
}

func (f *flight) keeps(traceID trace.TraceID) bool { return f.kept[traceID] || f.keptBefore[traceID] }

// revisit gives take the records of newly kept traces that earlier passes left
// out: the markers first, as a pass does.
func (f *flight) revisit(b *ring.Buffer, take func(ring.Record)) {
	f.mu.Lock()
	asked := f.asked
	f.asked = nil
	f.mu.Unlock()
	added := map[trace.TraceID]bool{}
	for _, traceID := range asked {
		if !f.keeps(traceID) {
			added[traceID] = true
		}
	}
	if len(added) == 0 {
		return
	}
	if f.kept == nil || len(f.kept) >= rememberedTraces {
		f.kept, f.keptBefore = map[trace.TraceID]bool{}, f.kept
	}
	for traceID := range added {
		f.kept[traceID] = true
	}
	var markers, spans []ring.Record
	b.Revisit(func(r ring.Record) {
		if _, traceID, _ := record.Describe(r.Payload); !added[traceID] || r.Acknowledged {
			return
		}
		r.Payload = slices.Clone(r.Payload)
		if s, ok := record.AsSpan(r.Payload); ok && !s.Sampled() {
			spans = append(spans, r)
		} else if m, ok := record.AsMarker(r.Payload); ok && !m.Sampled() {
			markers = append(markers, r)
		}
	})
	for _, r := range slices.Concat(markers, spans) {
		take(r)
	}
}

func (f *flight) wantsMarker(m record.Marker) bool {
	if m.Sampled() {
		return true
	}
	kept := f.keeps(m.Parent().Trace)
	if kept && m.Kind() != record.KindBegin {
		f.taken.Add(ring.Counts{Markers: 1})
	}
	return kept
}

// wantsSpan also returns the attributes to add. Unsampled records are
// overwritten uncounted, so a root that started before the ring's horizon may
// have lost some of its trace.
func (f *flight) wantsSpan(b *ring.Buffer, s record.Span) (flags []byte, wanted bool) {
	if s.Sampled() {
		return nil, true
	}
	if !f.keeps(s.IDs().Trace) {
		return nil, false
	}
	f.taken.Add(ring.Counts{Spans: 1})
	flags = otlpwire.AppendFlag(nil, marker.KeyKept)
	if s.LocalRoot() && s.Start() < b.Status().Horizon {
		flags = otlpwire.AppendFlag(flags, marker.KeyIncomplete)
	}
	return flags, true
}
