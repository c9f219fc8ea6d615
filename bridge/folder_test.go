package bridge_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// runOnce runs a recorder in a folder, which records an interval unless its name is empty.
func runOnce(t *testing.T, dir, interval string, options ...bridge.Option) {
	t.Helper()
	rec, err := bridge.New(append(options, bridge.WithDir(dir))...)
	must(t, err)
	bridge.SetDefault(rec)
	if interval != "" {
		bridge.Begin(t.Context(), interval).End()
	}
	must(t, rec.Shutdown(t.Context()))
}

func crashIn(t *testing.T, dir string) {
	t.Helper()
	out, _ := recordertest.ChildCommand("panic", dir).CombinedOutput()
	if !strings.Contains(string(out), "on purpose") {
		t.Fatalf("the child printed %s", out)
	}
}

var leftByCrash = []string{"root (unfinished)", "root > checkout (unfinished)"}

func TestSeventeenEmptyRestartsKeepTheCrash(t *testing.T) {
	dir := t.TempDir()
	crashIn(t, dir)
	crash := onlyFile(t, dir)
	before := spantest.Named(inputtest.Spans(t, crash), "checkout")
	handled.Take()
	for range 17 {
		runOnce(t, dir, "")
	}
	after := inputtest.Spans(t, dir)
	equal(t, "spans", outline(after), leftByCrash)
	equal(t, "the marker's id", one(t, after, "checkout").SpanID(), before[0].SpanID())
	equal(t, "its attributes", one(t, after, "checkout").Attributes().AsRaw(), before[0].Attributes().AsRaw())
	equal(t, "reported", handled.Take(), "")
}

func TestARestartKeepsTheLastRecordingOfEachOf24Workers(t *testing.T) {
	dir := t.TempDir()
	var workers []*bridge.Recorder
	var want []string
	for n := range 24 {
		workers = append(workers, newRecorder(t, bridge.WithDir(dir), bridge.WithBufferSize(16<<20)))
		want = append(want, "worker "+strconv.Itoa(n))
		bridge.Begin(t.Context(), want[n]).End()
	}
	for _, worker := range workers {
		must(t, worker.Shutdown(t.Context()))
	}
	runOnce(t, dir, "")
	slices.Sort(want)
	equal(t, "spans", outline(inputtest.Spans(t, dir)), want)
}

func TestAShrunkFileOwesWhatItDidBeforeAndIsSentOnce(t *testing.T) {
	dir := t.TempDir()
	var backend recordertest.Backend
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithOTLP(&backend), bridge.WithExportInterval(time.Hour))
	bridge.Begin(t.Context(), "delivered").End()
	must(t, rec.ForceFlush(t.Context()))
	backend.SetBefore(func(context.Context) error { return errors.New("down") })
	bridge.Begin(t.Context(), "unsent").End()
	rec.TracerProvider().Tracer("test").Start(t.Context(), "open")
	equal(t, "Shutdown failed", rec.Shutdown(t.Context()) != nil, true)
	path := onlyFile(t, dir)

	runOnce(t, dir, "")
	info, err := os.Stat(path)
	must(t, err)
	var types bytes.Buffer // Each recording has the marker types of the whole process.
	must(t, newRecorder(t).Snapshot(&types))
	equal(t, "it is small", info.Size() < int64(types.Len())+2000, true)
	owed := []string{"open (unfinished)", "unsent"}
	equal(t, "for a sidecar", outline(recovered(t, dir)), owed)
	var next recordertest.Backend
	for range 3 {
		runOnce(t, dir, "", bridge.WithOTLP(&next))
	}
	equal(t, "sent by the next runs", outline(next.Spans()), owed)
}

func TestOldFilesArePrunedButNeverLiveOnesOrTheLast(t *testing.T) {
	dir := t.TempDir()
	saved := filepath.Join(dir, "saved.spanmark")
	must(t, os.WriteFile(saved, nil, 0o600))
	newRecorder(t, bridge.WithDir(dir))
	bridge.Begin(t.Context(), "live").End()
	for _, name := range []string{"1", "2", "3"} {
		runOnce(t, dir, name, bridge.WithDirBudget(0))
		time.Sleep(20 * time.Millisecond) // Files' times are coarse.
	}
	must(t, os.Remove(saved))
	equal(t, "spans", outline(inputtest.Spans(t, dir)), []string{"2", "3", "live"})
	equal(t, "reported", handled.Take(), "")
}

func TestAFolderThatCannotBeUsedIsReportedAndTheRecorderWorks(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	var backend recordertest.Backend
	handled.Take()
	runOnce(t, file, "work", bridge.WithOTLP(&backend))
	equal(t, "spans", outline(backend.Spans()), []string{"work"})
	if told := handled.Take(); !strings.Contains(told, "recording in memory") || !strings.Contains(told, file) {
		t.Errorf("told %q, want the folder and the consequence", told)
	}
}
