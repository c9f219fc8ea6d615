package goruntime

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A span has its goroutine's time while it is open, and may yet hand that back to the span around it. The two
// must then have been read up to the same time, even if their traces differ. Such traces are entangled.

// addEntangled adds the traces that the chosen ones cannot be explained without, and reports whether there are any.
func (r *reading) addEntangled() bool {
	// firstWithNews has for each goroutine the start of that span, and openStarts those of its open ones.
	firstWithNews, openStarts := map[int64]int64{}, map[int64][]int64{}
	for _, s := range r.spans {
		if s.hasNews() {
			firstWithNews[s.Goroutine] = min(s.start, cmp.Or(firstWithNews[s.Goroutine], never))
		}
		if s.end == never {
			openStarts[s.Goroutine] = append(openStarts[s.Goroutine], s.start)
		}
	}
	for ids, b := range r.bookmarks {
		if r.hasLost(ids) { // What was held for it goes to the span around it.
			firstWithNews[b.goroutine] = min(b.start, cmp.Or(firstWithNews[b.goroutine], never))
		}
	}
	before := len(r.entangled)
	for ids, b := range r.bookmarks { // Spans that were open together share what was held then.
		if b.at >= cmp.Or(firstWithNews[b.goroutine], never) {
			r.entangle(ids.Trace)
		}
	}
	if len(openStarts) > 0 && !r.isStopped() {
		r.entangleWithOpenSpans(openStarts)
	}
	return len(r.entangled) > before
}

// entangleWithOpenSpans takes their starts by goroutine. It adds the traces of the open spans in them, and of
// the spans that they have outlasted.
func (r *reading) entangleWithOpenSpans(openStarts map[int64][]int64) {
	for _, starts := range openStarts {
		slices.Sort(starts)
	}
	r.host.VisitSpans(r.since, func(s record.Span) {
		starts := openStarts[s.Goroutine()]
		if len(starts) == 0 {
			return
		}
		next, _ := slices.BinarySearch(starts, s.Start())
		isOpen := s.End() == 0 || s.End() > r.until
		isOpenInside := isOpen && s.Start() >= starts[0]
		isOutlasted := !isOpen && !s.EndedElsewhere() && next < len(starts) && starts[next] < s.End()
		if isOpenInside || isOutlasted {
			r.entangle(s.IDs().Trace)
		}
	})
}

func (r *reading) entangle(traceID trace.TraceID) {
	if _, isWanted := r.traces[traceID]; !isWanted {
		r.entangled[traceID] = true
	}
}
