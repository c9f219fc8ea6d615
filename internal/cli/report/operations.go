package report

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// An Operation is the spans of one service and name. Synthetic spans are in
// none, since their own time is that of an idle thread.
type Operation struct {
	Name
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

// operations keeps what runs in the background off the critical path, if there
// are requests for that to be about.
func operations(t *spantree.Tree, hasRequests bool) []Operation {
	var table rows[Name, Operation]
	var critical time.Duration
	waitedFor := true
	for s := range t.Spans() {
		if s.Depth() == 0 {
			waitedFor = !hasRequests || !isBackground(s)
		}
		if synthetic(s) {
			continue
		}
		var onPath time.Duration
		if waitedFor {
			onPath = s.CriticalTime()
		}
		op := table.at(nameOf(s))
		op.Name = nameOf(s)
		op.Count++
		op.Errors += errorsIn(s)
		op.Total = spantree.Add(op.Total, s.Duration())
		op.Self = spantree.Add(op.Self, s.SelfTime())
		op.Critical, critical = spantree.Add(op.Critical, onPath), spantree.Add(critical, onPath)
		op.durations = append(op.durations, s.Duration())
	}
	for _, op := range table.all {
		slices.Sort(op.durations)
		op.P50, op.P95, op.P99, op.Max = op.percentile(50), op.percentile(95), op.percentile(99), op.percentile(100)
		op.CriticalShare, op.durations = termpage.Share(op.Critical, critical), nil
	}
	return table.ranked(func(a, b *Operation) int {
		return cmp.Or(cmp.Compare(b.Critical, a.Critical), cmp.Compare(b.Self, a.Self), a.compare(b.Name))
	})
}

// isBackground reports whether a root stands for a timeline on which none of
// the program's own threads runs, such as that of Go's collector.
func isBackground(root spantree.Span) bool {
	if !synthetic(root) {
		return false
	}
	id, _ := root.Attributes().Get(string(semconv.ThreadIDKey))
	return id.Int() < 0
}

// percentile goes by nearest rank, so it is the duration of a real span.
func (op *Operation) percentile(p int) time.Duration {
	return op.durations[(len(op.durations)*p+99)/100-1]
}

func errorsIn(s spantree.Span) int {
	if s.Status() == ptrace.StatusCodeError {
		return 1
	}
	return 0
}
