package report

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// A Trace is one trace, under the name of its first root.
type Trace struct {
	TraceID string `json:"trace_id"`
	Name
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"duration_ns"`
	Spans    int           `json:"spans"`
	Errors   int           `json:"errors"`
	// Bottleneck is the operation with the most of the trace's critical path.
	Bottleneck *Bottleneck `json:"bottleneck"`
}

// A Bottleneck is an operation's part in the critical path of one trace.
type Bottleneck struct {
	Name
	Critical      time.Duration `json:"critical_ns"`
	CriticalShare float64       `json:"critical_share"`
}

func describe(traces []spantree.Trace) []Trace {
	var list []Trace
	for _, trace := range traces {
		when := trace.Interval()
		row := Trace{
			TraceID:    traceID(trace.Root()),
			Name:       nameOf(trace.Root()),
			Start:      timeOf(when.Start),
			Duration:   when.Duration(),
			Spans:      trace.Len(),
			Bottleneck: bottleneck(trace),
		}
		for s := range trace.Spans() {
			row.Errors += errorsIn(s)
		}
		list = append(list, row)
	}
	return list
}

func bottleneck(trace spantree.Trace) *Bottleneck {
	sums := map[Name]time.Duration{}
	var top Bottleneck
	var whole time.Duration
	for s := range trace.Spans() {
		onPath := s.CriticalTime()
		if whole = spantree.Add(whole, onPath); onPath == 0 || synthetic(s) {
			continue
		}
		name := nameOf(s)
		if sums[name] = spantree.Add(sums[name], onPath); sums[name] > top.Critical {
			top.Name, top.Critical = name, sums[name]
		}
	}
	if top.Critical == 0 {
		return nil
	}
	top.CriticalShare = termpage.Share(top.Critical, whole)
	return &top
}

// idDigits returns how many hex digits tell the traces apart. Some tracers begin
// an id with the time. Ids of 64 bits do not count, since they are shown whole.
func idDigits(t *spantree.Tree) int {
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

func traceID(s spantree.Span) string {
	id := s.TraceID()
	return hex.EncodeToString(id[:])
}

func spanID(s spantree.Span) string {
	id := s.ID()
	return hex.EncodeToString(id[:])
}
