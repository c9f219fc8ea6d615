package export

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// rememberedTraces is how many kept traces are remembered at least, so that
// their spans which end later are exported too.
const rememberedTraces = 4096

// flight decides which unsampled records are exported after all.
type flight struct {
	mu      sync.Mutex
	granted recent.Set[trace.TraceID]
	// asked are the traces granted since the last pass, and whether each one's
	// root had ended.
	asked map[trace.TraceID]bool

	kept recent.Set[trace.TraceID]
	// awaited are this pass's asked, until their roots are seen.
	awaited map[trace.TraceID]bool
	taken   ring.Counter
}

// Keep exports a trace's unsampled records: those in the ring, and those to
// come. A trace that is not kept already must fit the rate.
func (d *Drain) Keep(traceID trace.TraceID, rootEnded bool, limit *rate.Limiter) bool {
	f := &d.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.granted.Has(traceID) {
		return true
	}
	if len(f.asked) == rememberedTraces || !limit.Allow() {
		return false
	}
	if f.asked == nil {
		f.asked = map[trace.TraceID]bool{}
	}
	f.granted.Put(traceID, struct{}{})
	f.asked[traceID] = rootEnded
	d.buffer.WakeDrain()
	return true
}

// revisit gives take the records of newly kept traces that earlier passes left
// out: the markers first, as a pass does.
func (f *flight) revisit(b *ring.Buffer, d *record.Dictionary, take func(ring.Record)) {
	f.mu.Lock()
	f.awaited, f.asked = f.asked, nil
	f.mu.Unlock()
	if len(f.awaited) == 0 {
		return
	}
	for traceID := range f.awaited {
		f.kept.Put(traceID, struct{}{})
	}
	var markers, spans []ring.Record
	b.Revisit(func(r ring.Record) {
		if record.KindOf(r.Payload) == record.KindEntity {
			d.Recall(r.Payload)
		}
		_, traceID, _ := record.Describe(r.Payload)
		if _, asked := f.awaited[traceID]; !asked || r.Acknowledged {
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

// endPass counts the roots that were overwritten before the pass came to them.
func (f *flight) endPass(s *sender) {
	for _, rootEnded := range f.awaited {
		if rootEnded {
			f.taken.Add(ring.Counts{Spans: 1})
			s.failed.Add(ring.Counts{Spans: 1})
		}
	}
}

func (f *flight) wantsMarker(m record.Marker) bool {
	if m.Sampled() {
		return true
	}
	kept := f.kept.Has(m.Parent().Trace)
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
	if !f.kept.Has(s.IDs().Trace) {
		return nil, false
	}
	f.taken.Add(ring.Counts{Spans: 1})
	flags = wire.AppendFlag(nil, marker.KeyKept)
	if s.LocalRoot() {
		delete(f.awaited, s.IDs().Trace)
	}
	if s.LocalRoot() && s.Start() < b.Status().Horizon {
		flags = wire.AppendFlag(flags, marker.KeyIncomplete)
	}
	return flags, true
}
