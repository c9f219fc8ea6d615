package report

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// A Trace is one trace, under the name of its root.
type Trace struct {
	TraceID string `json:"trace_id"`
	Name
	Start time.Time `json:"start"`
	// Duration is the root's, and so the length of the critical path.
	Duration time.Duration `json:"duration_ns"`
	Spans    int           `json:"spans"`
	Errors   int           `json:"errors"`
	// Failed says that the root did.
	Failed bool `json:"failed"`
	// Bottleneck is the operation with the most of the trace's critical path.
	Bottleneck   *Bottleneck   `json:"bottleneck"`
	AfterRoot    *AfterRoot    `json:"after_root"`
	LinkedTraces []LinkedTrace `json:"linked_traces"`
}

// A Bottleneck is an operation's part in the critical path of one trace.
type Bottleneck struct {
	Name
	Critical      time.Duration `json:"critical_ns"`
	CriticalShare float64       `json:"critical_share"`
	// SpanID and Clues are of the operation's span with the most critical time.
	SpanID string `json:"span_id"`
	Clues
}

// AfterRoot is the time from the root's end to the last end, and the operation
// with the most self time in it.
type AfterRoot struct {
	Duration time.Duration `json:"duration_ns"`
	Name
	Self time.Duration `json:"self_ns"`
}

// A LinkedTrace is another trace that a trace links to, or that links to it.
type LinkedTrace struct {
	TraceID string `json:"trace_id"`
	// Name is that of its root, if it is in the input.
	Name
	InInput  bool `json:"in_input"`
	Incoming bool `json:"incoming"`
}

func describe(traces []spantree.Trace, links *explain.LinkIndex) []Trace {
	var list []Trace
	for _, trace := range traces {
		row := Trace{
			TraceID:    traceID(trace.Root()),
			Name:       nameOf(trace.Root()),
			Start:      timeOf(trace.Interval().Start),
			Duration:   trace.Duration(),
			Spans:      trace.Len(),
			Failed:     trace.Failed(),
			Bottleneck: bottleneck(trace),
		}
		if late, found := explain.AfterRoot(trace); found {
			row.AfterRoot = &AfterRoot{trace.AfterRoot().Duration(), nameOf(late.Span), late.Time}
		}
		for _, other := range links.Linked(trace) {
			name := Name{other.Service, other.Name}
			linked := LinkedTrace{other.ID.String(), name, other.InInput, other.Incoming}
			row.LinkedTraces = append(row.LinkedTraces, linked)
		}
		for s := range trace.Spans() {
			row.Errors += errorsIn(s)
		}
		list = append(list, row)
	}
	return list
}

// SlowestFailed returns the ids of the n slowest requests that failed, or of all if n is zero.
func (r *Report) SlowestFailed(n int) (ids []string) {
	for _, trace := range r.bySlowness[:r.Summary.Traces] {
		if trace.Failed() {
			ids = append(ids, traceID(trace.Root()))
		}
	}
	return termpage.First(ids, n)
}

func bottleneck(trace spantree.Trace) *Bottleneck {
	top, found := explain.Bottleneck(trace)
	if !found {
		return nil
	}
	return &Bottleneck{
		Name:          nameOf(top.Span),
		Critical:      top.Time,
		CriticalShare: termpage.Share(top.Time, trace.Duration()),
		SpanID:        spanID(top.Span),
		Clues:         cluesOf(top.Span, explain.Question{Slow: true}),
	}
}

// IDDigits returns how many hex digits tell the traces apart. Some tracers begin
// an id with the time. Ids of 64 bits do not count, since they are shown whole.
func IDDigits(t *spantree.Tree) int {
	var highs []uint64
	for _, trace := range t.Traces() {
		if id := trace.ID(); binary.BigEndian.Uint64(id[:]) != 0 {
			highs = append(highs, binary.BigEndian.Uint64(id[:]))
		}
	}
	slices.Sort(highs)
	digits := 8
	for i := 1; i < len(highs); i++ {
		if highs[i] == highs[i-1] {
			return 32
		}
		digits = max(digits, bits.LeadingZeros64(highs[i]^highs[i-1])/4+1)
	}
	return digits
}

func traceID(s spantree.Span) string { return spantree.HexID(s.TraceID()) }

func spanID(s spantree.Span) string {
	id := s.ID()
	return hex.EncodeToString(id[:])
}
