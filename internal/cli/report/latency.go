package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Latency is the times of one kind of request: of the traces whose roots share a service
// and a name.
type Latency struct {
	Name
	P50, P95, Max time.Duration
	// Samples has the quickest first.
	Samples []Sample
	// SlowestTrace is the id of the slowest sample's trace.
	SlowestTrace string

	total time.Duration
}

// A Sample is the time of one request.
type Sample struct {
	Duration           time.Duration
	Failed, Unfinished bool
}

// Latencies ranks the kinds of request by their total time. If the tree has only
// tracks, the spans directly under those stand for requests.
func (r *Report) Latencies() (latencies []Latency) {
	for _, kind := range r.side.Kinds() {
		latencies = append(latencies, LatencyOf(r.side, kind))
	}
	slices.SortStableFunc(latencies, func(a, b Latency) int {
		return cmp.Or(cmp.Compare(b.total, a.total), a.compare(b.Name))
	})
	return latencies
}

// LatencyOf has no samples if the side lacks the kind.
func LatencyOf(side *compare.Side, kind *compare.Path) Latency {
	figures := side.Figures(kind)
	l := Latency{Name: Name(kind.Name), P50: figures.P50, P95: figures.P95}
	for _, request := range side.Requests(kind) {
		l.Samples = append(l.Samples, Sample{request.Duration, request.Failed, isOpen(request.Root)})
		l.total = spantree.Add(l.total, request.Duration)
		if len(l.Samples) == 1 || request.Duration > l.Max {
			l.Max, l.SlowestTrace = request.Duration, traceID(request.Root)
		}
	}
	return l
}

// SortSamples puts the quickest first.
func SortSamples(samples []Sample) {
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Compare(a.Duration, b.Duration) })
}
