package bridge_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

const volumeVariable = "SPANMARK_TEST_VOLUME"

// smallVolume returns a folder on a file system of its own. That is mounted in a child
// process, where the test runs again; in the parent the result is "".
func smallVolume(t *testing.T, size string) string {
	if dir := os.Getenv(volumeVariable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
			t.Skip(err)
		}
		return dir
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), volumeVariable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, hasFailed := errors.AsType[*exec.ExitError](err); hasFailed {
		t.Fatalf("%s", out)
	}
	if !strings.Contains(string(out), "--- PASS") {
		t.Skipf("cannot mount a file system: %v %s", err, out)
	}
	return ""
}

func init() { children["fill"] = fillingChild }

// fillingChild fills a buffer of the default size, and shuts down. It prints what is reported.
func fillingChild() {
	rec, err := bridge.New(bridge.WithDir(os.Args[1]), bridge.WithCrashReport())
	if err != nil {
		panic(err)
	}
	ctx, text := context.Background(), strings.Repeat("x", 4000)
	for range 5000 {
		bridge.Text(ctx, "filler", text)
	}
	if err := rec.Shutdown(ctx); err != nil {
		panic(err)
	}
}

func TestOnASmallVolumeEachRunGetsAFileAndTheCrashStays(t *testing.T) {
	dir := smallVolume(t, "64m")
	if dir == "" {
		return
	}
	crashIn(t, dir)
	crash := onlyFile(t, dir)
	for n := range 8 {
		if out, err := recordertest.ChildCommand("fill", dir).CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("run %d: %v: %s", n, err, out)
		}
	}
	equal(t, "spans", outline(inputtest.Spans(t, crash)), leftByCrash)
}

func TestOnAFullVolumeARunRecordsInMemoryAndSendsWhatTheLastLeft(t *testing.T) {
	dir := smallVolume(t, "1m")
	if dir == "" {
		return
	}
	crashIn(t, dir)
	err := os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 1<<20), 0o600)
	equal(t, "the volume is full", errors.Is(err, syscall.ENOSPC), true)

	var backend recordertest.Backend
	for range 2 {
		runOnce(t, dir, "work", bridge.WithOTLP(&backend))
		equal(t, "it was told", strings.Contains(handled.Take(), "no space left on device"), true)
	}
	equal(t, "sent", outline(backend.Spans()), append(leftByCrash, "work", "work"))
	equal(t, "kept", outline(inputtest.Spans(t, onlyFile(t, dir))), leftByCrash)
}
