package slowphase

import (
	"cmp"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// The attributes of a verdict. Durations are seconds.
const (
	KeyPhase         = "spanmark.slow_phase"
	KeyDuration      = KeyPhase + ".duration"
	KeyTask          = KeyPhase + ".task"
	KeyTaskDuration  = KeyPhase + ".task.duration"
	KeyCause         = KeyPhase + ".cause"
	KeyCauseDuration = KeyPhase + ".cause.duration"
)

// A spanKey tells spans apart, even two that share an id.
type spanKey struct {
	trace      pcommon.TraceID
	span       pcommon.SpanID
	start, end pcommon.Timestamp
	name       string
}

// Annotator returns a function that puts the verdicts on the spans of a batch
// of the judged tree. A span that was given a budget loses any older verdict.
func (r Result) Annotator() func(ptrace.Traces) {
	blames := make(map[spanKey]Blame, len(r.Verdicts))
	for _, v := range r.Verdicts {
		start, end := v.Span.Timestamps()
		blames[spanKey{v.Span.TraceID(), v.Span.ID(), start, end, v.Span.Name()}] = v.Blame
	}
	judge := r.judge // Unlike r, it does not keep the tree alive.
	return func(td ptrace.Traces) {
		for _, rs := range td.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				for _, s := range ss.Spans().All() {
					b, over := blames[spanKey{s.TraceID(), s.SpanID(), s.StartTimestamp(), s.EndTimestamp(), s.Name()}]
					if _, old := s.Attributes().Get(KeyPhase); old && (over || judge.hasBudget(rs.Resource(), s)) {
						s.Attributes().RemoveIf(func(key string, _ pcommon.Value) bool {
							return strings.HasPrefix(key, KeyPhase)
						})
					}
					if over {
						b.put(s.Attributes())
					}
				}
			}
		}
	}
}

// hasBudget reports whether one of [Settings.Budgets] matches the span.
func (j *Judge) hasBudget(r pcommon.Resource, s ptrace.Span) bool {
	var service string
	if v, ok := r.Attributes().Get("service.name"); ok {
		service = v.Str()
	}
	_, ok := j.budgetOf(cmp.Or(service, spantree.UnknownService), s.Name())
	return ok
}

func (b Blame) put(attributes pcommon.Map) {
	attributes.PutStr(KeyPhase, b.Phase)
	attributes.PutDouble(KeyDuration, b.Time.Seconds())
	if b.TaskTime > 0 {
		attributes.PutStr(KeyTask, b.Task)
		attributes.PutDouble(KeyTaskDuration, b.TaskTime.Seconds())
	}
	if b.Cause.Time > 0 {
		attributes.PutStr(KeyCause, b.Cause.Words)
		attributes.PutDouble(KeyCauseDuration, b.Cause.Time.Seconds())
	}
}

// WithRecorded returns the verdicts and, in the tree's order among them, those
// that spans without a budget here already carry. These have no Limit.
func (r Result) WithRecorded(t *spantree.Tree) []Verdict {
	var all []Verdict
	fresh := r.Verdicts
	for s := range t.Spans() {
		if len(fresh) > 0 && fresh[0].Span == s {
			all, fresh = append(all, fresh[0]), fresh[1:]
		} else if b, ok := recorded(s.Attributes()); ok {
			if _, judged := r.judge.budgetOf(s.Service(), s.Name()); !judged {
				all = append(all, Verdict{Span: s, Budget: OwnBudget, Blame: b})
			}
		}
	}
	return all
}

func recorded(attributes spantree.Attributes) (b Blame, ok bool) {
	for key, v := range attributes.All() {
		switch key {
		case KeyPhase:
			b.Phase, ok = v.Str(), true
		case KeyDuration:
			b.Time = seconds(v)
		case KeyTask:
			b.Task = v.Str()
		case KeyTaskDuration:
			b.TaskTime = seconds(v)
		case KeyCause:
			b.Cause.Words = v.Str()
		case KeyCauseDuration:
			b.Cause.Time = seconds(v)
		}
	}
	return b, ok
}

// seconds takes an integer too, as some JSON writers make one of 2.0.
func seconds(v spantree.Value) time.Duration {
	if nanos := math.Round((v.Double() + float64(v.Int())) * 1e9); nanos > 0 && nanos < math.MaxInt64 {
		return time.Duration(nanos)
	}
	return 0
}
