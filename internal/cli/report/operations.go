package report

import (
	"cmp"
	"iter"
	"slices"
	"time"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// An Operation is the spans of one service and name. Synthetic spans are in
// none, since their own time is that of an idle thread. A wait counts for the span that waited.
type Operation struct {
	Name
	Figures
}

// Figures sum up some spans.
type Figures struct {
	Count  int           `json:"count"`
	Errors int           `json:"errors"`
	Total  time.Duration `json:"total_ns"`
	Self   time.Duration `json:"self_ns"`
	P50    time.Duration `json:"p50_ns"`
	P95    time.Duration `json:"p95_ns"`
	P99    time.Duration `json:"p99_ns"`
	Max    time.Duration `json:"max_ns"`
	// Critical is the time in which the critical path ended in these spans.
	Critical      time.Duration `json:"critical_ns"`
	CriticalShare float64       `json:"critical_share"`

	durations []time.Duration
}

func operations(t *spantree.Tree, hasRequests bool) (list []Operation) {
	for name, figures := range sumUp(t, hasRequests, nameOf) {
		list = append(list, Operation{name, *figures})
	}
	slices.SortFunc(list, func(a, b Operation) int { return cmp.Or(a.rank(b.Figures), a.compare(b.Name)) })
	return list
}

// criticalTimes yields each span with its critical time. It keeps what runs in the
// background off the critical path, if there are requests for that to be about.
func criticalTimes(t *spantree.Tree, hasRequests bool) iter.Seq2[spantree.Span, time.Duration] {
	return func(yield func(spantree.Span, time.Duration) bool) {
		waitedFor := true
		for s := range t.Spans() {
			if s.Depth() == 0 {
				waitedFor = !hasRequests || !isBackground(s)
			}
			var onPath time.Duration
			if waitedFor {
				onPath = s.OwnCriticalTime()
			}
			if !yield(s, onPath) {
				return
			}
		}
	}
}

// rank orders figures by critical time and then by self time, the largest first.
func (f Figures) rank(other Figures) int {
	return cmp.Or(cmp.Compare(other.Critical, f.Critical), cmp.Compare(other.Self, f.Self))
}

// sumUp returns the figures of the spans under each key.
func sumUp[K comparable](t *spantree.Tree, hasRequests bool, keyOf func(spantree.Span) K) map[K]*Figures {
	var table rows[K, Figures]
	var critical time.Duration
	for s, onPath := range criticalTimes(t, hasRequests) {
		if s.IsSynthetic() || s.IsPartOfParent() {
			continue
		}
		f := table.at(keyOf(s))
		f.Count++
		f.Errors += errorsIn(s)
		f.Total = spantree.Add(f.Total, s.Duration())
		f.Self = spantree.Add(f.Self, s.OwnTime())
		f.Critical, critical = spantree.Add(f.Critical, onPath), spantree.Add(critical, onPath)
		f.durations = append(f.durations, s.Duration())
	}
	for _, f := range table.all {
		slices.Sort(f.durations)
		f.P50, f.P95 = spantree.Percentile(f.durations, 50), spantree.Percentile(f.durations, 95)
		f.P99, f.Max = spantree.Percentile(f.durations, 99), spantree.Percentile(f.durations, 100)
		f.CriticalShare, f.durations = termpage.Share(f.Critical, critical), nil
	}
	return table.index
}

// isBackground reports whether a root stands for a timeline on which none of
// the program's own threads runs, such as that of Go's collector.
func isBackground(root spantree.Span) bool {
	if !root.IsSynthetic() {
		return false
	}
	id, _ := root.Attributes().Get(string(semconv.ThreadIDKey))
	return id.Int() < 0
}

func errorsIn(s spantree.Span) int {
	if s.Failed() {
		return 1
	}
	return 0
}
