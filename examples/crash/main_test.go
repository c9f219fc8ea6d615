package main

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestTheRecordingShowsTheHolderAndTheWaiters(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "run", ".", "-dir", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	waits := map[string]int{}
	for _, s := range spantest.Named(inputtest.Spans(t, dir), "write ledger") {
		if s.Attr(marker.KeyUnfinished) == "true" && strings.Contains(s.Attr(marker.KeyStack), "main.writeLedger") {
			waits[s.Attr(marker.KeyWaitReason)]++
		}
	}
	if want := map[string]int{"chan send": 1, "sync.Mutex.Lock": 60}; !maps.Equal(waits, want) {
		t.Errorf("the unfinished writes wait for %v, want %v", waits, want)
	}
}
