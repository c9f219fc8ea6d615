package mapper

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// A Request is a batch of spans on its way into a [Stream]. The caller first
// forwards its ordinary spans, and then calls Commit if that worked or Abort if
// not. In between the Stream may be used for other requests and for flushes.
type Request struct {
	stream    *Stream
	spans     ptrace.Traces
	passage   passage
	markers   []incoming
	malformed int64
}

// maxSpare is the longest list of a request's markers that is kept for reuse.
const maxSpare = 2048

// Begin starts to take a batch of ordinary spans and marker spans. It does not
// change td, so a request that is aborted can be tried again as it is.
func (s *Stream) Begin(td ptrace.Traces) *Request {
	e := s.engine
	r := &Request{stream: s, spans: td, passage: passage{engine: e}}
	s.trimCatalog()
	e.moveBereft()
	if otlpdata.HasMarkers(td) {
		r.markers, r.malformed = e.appendMarkers(slices.Grow(s.spare, td.SpanCount()), td)
		s.spare = nil
	}
	switch {
	case len(r.markers) > 0 && len(r.markers) == td.SpanCount():
		r.spans = ptrace.NewTraces()
	case len(r.markers) > 0 || e.holdsUnder(td):
		r.spans = ordinarySpans(td)
		r.indexArrivals()
		r.passage.addEvents(r.spans)
	}
	return r
}

// holdsUnder reports whether markers are held under a span of td.
func (e *engine) holdsUnder(td ptrace.Traces) bool {
	if e.parents == 0 {
		return false
	}
	for span := range otlpdata.Spans(td) {
		if len(e.under(refOf(span))) > 0 {
			return true
		}
	}
	return false
}

// indexArrivals shows the passage the request's own markers, as they would be
// if they were held.
func (r *Request) indexArrivals() {
	e, p := r.stream.engine, &r.passage
	p.arrivals, p.ends = map[spanRef][]*record{}, map[*record]int64{}
	tracks := map[trackKey][]*record{}
	lanes := map[laneKey]*lane{}
	seen := map[digest]bool{}
	for i := range r.markers {
		m := &r.markers[i]
		if e.seen.has(m.identity) || seen[m.identity] || m.verdict.dropped || !m.lane.parent.trace.IsValid() {
			continue
		}
		seen[m.identity] = m.identity != 0
		if lanes[m.lane] == nil {
			lanes[m.lane] = &lane{laneKey: m.lane, origin: m.origin}
		}
		m.seq, m.ties.lane = e.seq+1+int64(i), lanes[m.lane]
		m.flags |= unheld
		if m.phase == marker.Start || m.phase == marker.End {
			tracks[m.track] = append(tracks[m.track], &m.record)
		}
		if m.phase != marker.End {
			p.arrivals[m.lane.parent] = append(p.arrivals[m.lane.parent], &m.record)
		}
	}
	for key, halves := range tracks {
		if t := e.track(key); t != nil {
			halves, t.matched = append(halves, t.records...), false
		}
		matchHalves(halves)
		for _, half := range halves {
			if p.ends[half] = forever; half.ties.mate != nil {
				p.ends[half] = half.ties.mate.end
			}
			half.ties.mate = nil
		}
	}
}

// Spans returns the ordinary spans, with the events that they have gained. It
// is the batch itself if that has nothing to do with markers.
func (r *Request) Spans() ptrace.Traces { return r.spans }

// Markers returns the number of marker spans in the batch.
func (r *Request) Markers() int { return len(r.markers) }

// Events returns the number of instants that became events of the ordinary spans.
func (r *Request) Events() int { return len(r.passage.taken) }

// Commit has the Stream hold the request's markers, as arriving now.
func (r *Request) Commit(now time.Time) {
	e := r.stream.engine
	e.stats.Malformed += r.malformed
	r.passage.settle()
	if len(r.markers) == 0 {
		return
	}
	e.holdNew(r.markers)
	r.stream.arrived(now)
	if cap(r.markers) <= maxSpare {
		clear(r.markers)
		r.stream.spare = r.markers[:0]
	}
}

// Abort leaves the Stream as if the request had never begun.
func (r *Request) Abort() { r.stream.engine.giveBack(r.passage.taken) }
