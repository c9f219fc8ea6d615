package goruntime

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestTracesWaitWhileTheBudgetIsSpent(t *testing.T) {
	e := newExplainer(nil)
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

func TestOfTooManySampledTracesTheSlowestAreExplained(t *testing.T) {
	var reports recordertest.ErrorLog
	otel.SetErrorHandler(&reports)
	idOf := func(n int) trace.TraceID { return trace.TraceID{byte(n >> 8), byte(n)} }

	e, now := newExplainer(nil), clock.Now().Unix()
	for n := 2000; n < 2300; n++ {
		e.Want(idOf(n), keep.Error, now)
	}
	for i := range 1000 {
		hours := i * 37 % 1000
		e.Want(idOf(hours), keep.NotKept, now-int64(hours)*int64(time.Hour))
	}
	due := e.takeDue().traces
	for hours := range 1000 {
		if _, isDue := due[idOf(hours)]; isDue != (hours >= 1000-256) {
			t.Fatalf("the trace of %d hours is explained: %v", hours, isDue)
		}
	}
	if len(due) != 300+256 || due[idOf(2299)] != keep.Error {
		t.Errorf("%d traces are explained", len(due))
	}
	var report string
	for deadline := time.Now().Add(time.Minute); report == "" && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		report = reports.Take()
	}
	if !strings.Contains(report, "744 traces lack their waits") {
		t.Errorf("the report is %q", report)
	}
}
