package goruntime

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

func timing(id, parent byte, goroutine, start, end int64) snapshothook.Span {
	return snapshothook.Span{
		Context: trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{id}}),
		Parent:  trace.SpanID{parent}, Goroutine: goroutine, Start: start, End: end,
	}
}

func TestEachRequestGetsAnEventOnceUnderItsInnermostSpan(t *testing.T) {
	timings := []snapshothook.Span{
		timing(1, 0, 7, 100, 900), timing(2, 1, 7, 200, 400), timing(3, 1, 8, 210, 400),
		timing(4, 9, 9, 310, 0), // Still open, and its parent is in another process.
	}
	events := []event{
		{kind: gotrace.TypePause, name: "before", start: 10, end: 20},
		{kind: gotrace.TypePause, name: "pause", start: 300, end: 320},
		{kind: gotrace.TypePause, name: "late", start: 890, end: 950},
		{kind: gotrace.TypeAssist, name: "inner", goroutine: 7, start: 250, end: 260},
		{kind: gotrace.TypeAssist, name: "outer", goroutine: 7, start: 500, end: 510},
		{kind: gotrace.TypeAssist, name: "stranger", goroutine: 6, start: 500, end: 510},
		{kind: gotrace.TypeMark, name: "mark", start: 300, end: 900},
	}
	var got []string
	for _, p := range place(events, timings, 100).placements {
		if p.span == nil {
			got = append(got, p.name+" on a track")
			continue
		}
		got = append(got, fmt.Sprintf("%s under %d: %d-%d", p.name, p.span.context.SpanID()[0], p.start, p.end))
	}
	slices.Sort(got)
	want := []string{
		"before on a track",
		"inner under 2: 250-260",
		"late on a track", "late under 1: 890-900", "late under 4: 890-950",
		"mark on a track",
		"outer under 1: 500-510",
		"pause on a track", "pause under 3: 300-320", "pause under 4: 310-320",
		"stranger on a track",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("placements (-want +got):\n%s", diff)
	}
}

func TestPastTheLimitTheShortestAreCounted(t *testing.T) {
	var events []event
	for i := range int64(100) {
		events = append(events, event{kind: gotrace.TypePause, start: i * 1000, end: i*1000 + i*37%100 + 1})
	}
	p := place(events, nil, 3)
	if len(p.placements) != 3 || p.omitted != (omission{97, 97}) {
		t.Errorf("kept %d, and left out %+v", len(p.placements), p.omitted)
	}
}
