package report

import (
	"cmp"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A SlowPhase is the spans of one operation that ran over their budget and
// blame the same phase.
type SlowPhase struct {
	Name
	Phase string `json:"phase"`
	Count int    `json:"count"`
	// Time is the phase's time in all those spans.
	Time  time.Duration `json:"phase_ns"`
	Worst Overrun       `json:"worst"`
}

// An Overrun is the span that was furthest over its budget.
type Overrun struct {
	TraceID  string        `json:"trace_id"`
	SpanID   string        `json:"span_id"`
	Duration time.Duration `json:"duration_ns"`
	// Budget is absent if the verdict came with the input.
	Budget   time.Duration `json:"budget_ns,omitzero"`
	Time     time.Duration `json:"phase_ns"`
	Task     string        `json:"task,omitzero"`
	TaskTime time.Duration `json:"task_ns,omitzero"`
	// Cause is the function or the wait that took most of the phase.
	Cause     string        `json:"cause,omitzero"`
	CauseTime time.Duration `json:"cause_ns,omitzero"`
}

func slowPhases(verdicts []slowphase.Verdict) []SlowPhase {
	type key struct {
		Name
		phase string
	}
	var table rows[key, SlowPhase]
	for _, v := range verdicts {
		row := table.at(key{nameOf(v.Span), v.Phase})
		row.Name, row.Phase, row.Time = nameOf(v.Span), v.Phase, spantree.Add(row.Time, v.Time)
		if row.Count++; row.Count == 1 || v.Span.Duration()-v.Limit > row.Worst.Duration-row.Worst.Budget {
			row.Worst = Overrun{
				TraceID: traceID(v.Span), SpanID: spanID(v.Span), Duration: v.Span.Duration(), Budget: v.Limit,
				Time: v.Time, Task: v.Task, TaskTime: v.TaskTime, Cause: v.Cause.Words, CauseTime: v.Cause.Time,
			}
		}
	}
	return table.ranked(func(a, b *SlowPhase) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(b.Time, a.Time), a.compare(b.Name), cmp.Compare(a.Phase, b.Phase))
	})
}
