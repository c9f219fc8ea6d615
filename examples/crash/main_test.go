package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestTheRecordingShowsWhereTheServiceHung(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "run", ".", "-dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var open []spantest.Span
	for _, s := range inputtest.Spans(t, dir) {
		if s.Attr(marker.KeyUnfinished) == "true" {
			open = append(open, s)
		}
	}
	requests, locks := spantest.Named(open, "transfer"), spantest.Named(open, "lock account")
	if len(open) != 2 || len(requests) != 1 || len(locks) != 1 {
		t.Fatalf("%d unfinished spans, want a transfer and its wait for a lock", len(open))
	}
	request, lock := requests[0], locks[0]
	if request.Attr("from") != "savings" || request.Attr("to") != "savings" || request.Service() != "bank" {
		t.Errorf("the request has %v in service %q", request.Attributes().AsRaw(), request.Service())
	}
	if lock.ParentSpanID() != request.SpanID() || !strings.HasPrefix(lock.Attr(marker.KeyStack), "main.transfer\n") {
		t.Errorf("the wait has the parent %v and the stack %q", lock.ParentSpanID(), lock.Attr(marker.KeyStack))
	}
	if d := time.Duration(request.EndTimestamp() - request.StartTimestamp()); d < 50*time.Millisecond {
		t.Errorf("the request lasts %v, want until about when it was killed", d)
	}
}
