package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Latency is the times of one kind of request: of the traces whose roots share a service
// and a name.
type Latency struct {
	Name
	P50, P95, Max time.Duration
	// Samples has the quickest first.
	Samples []Sample
	// SlowestTrace is the id of the last sample's trace.
	SlowestTrace string

	total   time.Duration
	slowest spantree.Span
}

// A Sample is the time of one request.
type Sample struct {
	Duration           time.Duration
	Failed, Unfinished bool
}

// Latencies ranks the kinds of request by their total time. If the tree has only
// tracks, the spans directly under those stand for requests.
func (r *Report) Latencies() []Latency {
	var table rows[Name, Latency]
	add := func(s spantree.Span, d time.Duration, failed bool) {
		l := table.at(nameOf(s))
		if len(l.Samples) == 0 || d > l.Max {
			l.Name, l.Max, l.slowest = nameOf(s), d, s
		}
		l.Samples = append(l.Samples, Sample{d, failed, isOpen(s)})
		l.total = spantree.Add(l.total, d)
	}
	for _, trace := range r.bySlowness[:r.Summary.Traces] {
		add(trace.Root(), trace.Duration(), trace.Failed())
	}
	if r.Summary.Traces == 0 {
		for _, track := range r.bySlowness {
			for s := range track.Root().Children() {
				if !synthetic(s) && !s.IsPartOfParent() {
					add(s, s.Duration(), errorsIn(s) > 0)
				}
			}
		}
	}
	for _, l := range table.all {
		slices.SortFunc(l.Samples, func(a, b Sample) int { return cmp.Compare(a.Duration, b.Duration) })
		l.P50, l.P95 = percentile(l.Samples, 50).Duration, percentile(l.Samples, 95).Duration
		l.SlowestTrace = traceID(l.slowest)
	}
	return table.ranked(func(a, b *Latency) int { return cmp.Or(cmp.Compare(b.total, a.total), a.compare(b.Name)) })
}
