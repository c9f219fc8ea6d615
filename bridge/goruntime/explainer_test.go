package goruntime

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/marker"
)

func TestTracesWaitWhileTheBudgetIsSpent(t *testing.T) {
	e := newExplainer(nil, func() {})
	e.Want(trace.TraceID{1}, 0, 0)
	e.budget.left = -time.Hour
	if due := e.takeDue().traces; len(due) != 0 {
		t.Errorf("%d traces are read with no budget", len(due))
	}
	e.budget.at = e.budget.at.Add(-11 * time.Hour)
	if due := e.takeDue().traces; len(due) != 1 || e.budget.left != budgetBurst {
		t.Errorf("after a rest, %d traces are read, with %v left", len(due), e.budget.left)
	}
}

func TestTooManySampledTracesTakeNoRoomFromKeptOnesAndAreReported(t *testing.T) {
	var reports recordertest.ErrorLog
	otel.SetErrorHandler(&reports)
	idOf := func(n int) trace.TraceID { return trace.TraceID{byte(n >> 8), byte(n)} }

	e, now := newExplainer(nil, func() {}), clock.Now().Unix()
	for n := range maxWanted + 700 {
		e.Want(idOf(n), keep.NotKept, now)
		e.Want(idOf(0), keep.NotKept, now)
	}
	e.followed = map[trace.TraceID]keep.Reason{
		idOf(1): keep.NotKept, idOf(30_000): keep.NotKept, idOf(30_001): keep.Slow,
	}
	for n := 20_000; n < 20_300; n++ {
		e.Want(idOf(n), keep.Error, now)
		e.Want(idOf(n), keep.NotKept, now)
	}
	due := e.takeDue().traces
	if len(due) != maxWanted+301 || due[idOf(20_299)] != keep.Error || due[idOf(30_001)] != keep.Slow {
		t.Errorf("%d traces are explained", len(due))
	}
	report := reports.Await()
	if !strings.Contains(report, "701 traces lack their waits") {
		t.Errorf("the report is %q", report)
	}
}

func TestTheWaitsOfKeptTracesComeBeforeLongerOnesOfSampledTraces(t *testing.T) {
	kept, sampled := target(1, 0, 7, 0, never), target(2, 0, 8, 0, never)
	kept.isKept = true
	p := &plan{limit: 2}
	p.addMarker(&marker.Marker{Phase: marker.Interval, End: 1}, kept)
	for end := int64(100); end < 110; end++ {
		p.addMarker(&marker.Marker{Phase: marker.Interval, End: end}, sampled)
	}
	p.trim()
	want := inside.Omission{Count: 9, Longest: 108}
	if p.placements[0].span != kept || p.placements[1].weight != 109 || p.omitted.all != want {
		t.Errorf("the plan is %+v", p)
	}
}
