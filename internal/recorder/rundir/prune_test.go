package rundir_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// checkOrderOfRemoval lowers the budget so that one file after another has to go. It returns
// what was told of each.
func (h *history) checkOrderOfRemoval(order []string, spared ...string) (told []string) {
	h.t.Helper()
	h.shrinkAll()
	for i := range order {
		err := rundir.Prune(h.dir, h.sizeOf(order[i:]...)-1)
		h.expect(slices.Concat(order[i+1:], spared)...)
		told = append(told, strings.TrimPrefix(fmt.Sprint(err), "removed "+order[i]+", "))
	}
	return told
}

func TestFilesGoByWorthAndOnlyALossIsTold(t *testing.T) {
	h := newHistory(t)
	// The older a file is, the more it is worth.
	first, repeated, latest := h.run(crashedRun), h.run(crashedRun), h.run(crashedRun)
	for _, crash := range []string{first, repeated, latest} {
		h.settle(crash)
	}
	owing, snapshot := h.run(owingRun), h.snapshot(100)
	uncollected, delivered, empty := h.run(uncollectedRun), h.run(deliveredRun), h.run(emptyRun)
	// The newest of each kind is spared.
	newest := []string{h.add("run", []byte{0}), h.snapshot(1)}

	told := h.checkOrderOfRemoval(
		[]string{empty, delivered, uncollected, snapshot, repeated, owing, latest, first}, newest...)
	const (
		crash  = "the recording of a crash; WithDirBudget keeps more"
		unsent = "whose spans may not have been sent; WithDirBudget keeps more"
	)
	if want := []string{"<nil>", "<nil>", "<nil>", "<nil>", crash, unsent, crash, crash}; !slices.Equal(told, want) {
		t.Errorf("told %q, want %q", told, want)
	}
}

func TestARunWithoutADestinationCountsIfItWasCutShort(t *testing.T) {
	for name, r := range map[string]run{
		"killed with a span open":    killedRun,
		"killed between requests":    {spans: 1, isKilled: true},
		"shut down with a span open": {hangs: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			cutShort, snapshot, clean := h.run(r), h.snapshot(100), h.run(uncollectedRun)
			told := h.checkOrderOfRemoval([]string{clean, snapshot, cutShort}, h.add("run", []byte{0}), h.snapshot(1))
			if !strings.Contains(told[2], "may not have been sent") {
				t.Errorf("told %q", told)
			}
		})
	}
}

func TestALoopLosesItsMiddleAndKeepsItsFirstCrash(t *testing.T) {
	for name, crash := range map[string]run{"reported": crashedRun, "killed": killedRun} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			longAgo := h.run(crash)
			h.now = h.now.Add(100 * time.Hour)
			first, second, third, latest := h.run(crash), h.run(crash), h.run(crash), h.run(crash)
			crash.service = "another"
			others := h.run(crash)
			h.checkOrderOfRemoval([]string{second, third, first, latest, longAgo, others}, h.add("run", []byte{0}))
		})
	}
}

func TestSnapshotsNeverDisplaceACrash(t *testing.T) {
	const budget = 100_000
	h := newHistory(t)
	crashes := []string{h.run(crashedRun), h.run(killedRun), h.run(crashedRun), h.run(crashedRun), h.run(emptyRun)}
	var newest string
	for n := range 60 {
		newest = h.snapshot(budget * (n + 1) / 30) // The later ones pass the budget by themselves.
		must(t, rundir.Prune(h.dir, budget))
	}
	h.expect(append(crashes, newest)...)
}

func TestAFileIsJudgedAnewWhenItHasBeenSent(t *testing.T) {
	h := newHistory(t)
	unsent, sent := h.run(owingRun), h.run(owingRun)
	h.shrinkAll()
	acknowledgeAll(t, h.path(sent))
	told := h.checkOrderOfRemoval([]string{sent, unsent}, h.add("run", []byte{0}))
	if told[0] != "<nil>" {
		t.Errorf("told %q of the file that was sent", told[0])
	}
}

func TestTinyFilesAreBoundedInNumber(t *testing.T) {
	h := newHistory(t)
	kept := []string{h.run(crashedRun)}
	for n := range 1100 {
		if name := h.snapshot(1); n >= 1100-1023 {
			kept = append(kept, name)
		}
	}
	must(t, rundir.Prune(h.dir, 256<<20))
	h.expect(kept...)
}

func TestWhatAKilledWriterLeftIsRemoved(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, ".spanmark-old.tmp", 100, 2)
	checkPrune(t, dir, 1<<20, leave(t, dir, ".spanmark-new.tmp", 100, 0))
}

func TestACrashOfTheFirstReleaseIsWorthAsMuchAsAnother(t *testing.T) {
	packed, err := os.ReadFile("../../format/recording/testdata/version1-mapped.spanmark.gz")
	must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err := io.ReadAll(unpacker)
	must(t, err)

	h := newHistory(t)
	crash, owing, snapshot := h.add("run", content), h.run(owingRun), h.snapshot(100)
	told := h.checkOrderOfRemoval([]string{snapshot, owing, crash}, h.add("run", []byte{0}), h.snapshot(1))
	if !strings.Contains(told[2], "the recording of a crash") {
		t.Errorf("told %q", told[2])
	}
}
