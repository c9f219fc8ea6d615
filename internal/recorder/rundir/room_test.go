//go:build unix

package rundir_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// start does what a recorder does, on a disk that has so many bytes free. It returns the new file's name.
func (h *history) start(free int64) (string, error) {
	rundir.LimitDisk(h.t, h.sizeOf(names(h.t, h.dir)...)+free)
	h.shrinkAll()
	file, err := rundir.Create(h.dir, bufferSize)
	if err != nil {
		return "", err
	}
	return filepath.Base(file.Path), errors.Join(file.Release(), file.Memory.Unmap())
}

func TestAFullDiskLosesTheFilesOfLeastWorthAndNoMore(t *testing.T) {
	h := newHistory(t)
	crash, snapshot, uncollected := h.run(crashedRun), h.snapshot(bufferSize), h.run(run{spans: fullRing})
	h.run(run{spans: fullRing, exports: true, isDelivered: true})
	h.run(emptyRun)
	h.shrinkAll()
	own, err := h.start(0)
	must(t, err)
	h.expect(crash, snapshot, uncollected, own)
}

func TestAFullDiskLosesNothingInVainAndNeverACrashOrOwedSpans(t *testing.T) {
	h := newHistory(t)
	fullCrash := crashedRun
	fullCrash.spans = fullRing
	all := []string{
		h.run(fullCrash), h.run(fullCrash), h.run(fullCrash), h.run(run{spans: fullRing, exports: true}),
		h.run(run{spans: fullRing, hangs: true, isKilled: true}),
		h.run(deliveredRun), h.snapshot(100), // These would not make room.
		h.run(run{spans: fullRing}), // A sidecar may be about to send the last run.
	}
	h.shrinkAll()
	if _, err := h.start(1000); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want a full disk", err)
	}
	h.expect(all...)
}

func TestOnAFullDiskAWorthlessFileMakesRoomToShrinkTheOthers(t *testing.T) {
	h := newHistory(t)
	crash, owing := h.run(crashedRun), h.run(owingRun)
	h.run(emptyRun)
	last := h.run(deliveredRun)
	own, err := h.start(0)
	must(t, err)
	h.expect(crash, owing, last, own)
	if size := h.sizeOf(crash, owing, last); size > 10_000 {
		t.Errorf("the ended files have %d bytes", size)
	}
}

func TestAShrunkFileKeepsItsOwner(t *testing.T) {
	h := newHistory(t)
	name := h.run(owingRun)
	if err := os.Chown(h.path(name), 1234, 5678); err != nil {
		t.Skip("this user cannot give a file away:", err)
	}
	h.shrinkAll()
	info := h.stat(name)
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 1234 || owner.Gid != 5678 || info.Size() == bufferSize {
		t.Errorf("%d bytes belong to %d:%d", info.Size(), owner.Uid, owner.Gid)
	}
}

func TestTheLockOfAReplacedFileIsNoClaim(t *testing.T) {
	h := newHistory(t)
	name, replacement := h.run(owingRun), h.run(owingRun)
	claim, err := rundir.NewClaim(h.path(name))
	must(t, err)
	must(t, os.Rename(h.path(replacement), h.path(name)))
	if err := claim.StatLocked(); !errors.Is(err, rundir.ErrHeld) {
		t.Errorf("got %v, want the error that has a sender try again", err)
	}
	must(t, claim.Release())
}
