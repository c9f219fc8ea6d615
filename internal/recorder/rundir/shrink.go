package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/edsrzf/mmap-go"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// shrink examines the chosen runs that have not been. A file that cannot be shrunk is no
// fault: it stays as it is, and counts with its whole size.
func (f *folder) shrink(isChosen func(*endedFile) bool) {
	var withoutRoom []*endedFile
	for _, file := range slices.Clone(f.files) {
		if !file.isRun() || file.has(ring.Examined) || !isChosen(file) {
			continue
		}
		switch err := file.examine(); {
		case errors.Is(err, ErrHeld) || errors.Is(err, fs.ErrNotExist):
			f.forget(file)
		case isDiskFull(err):
			withoutRoom = append(withoutRoom, file)
		}
	}
	// Only now is the worth of all known, and so which to remove to make room for a copy.
	for _, file := range withoutRoom {
		_ = f.makeRoom(file.examine)
	}
}

// examine finds what a run's file holds, and notes that in it. If a quarter of the file or
// more is unused, it puts a smaller copy in its place.
func (f *endedFile) examine() error {
	claim, err := NewClaim(f.path)
	if err != nil {
		return err
	}
	f.info, f.status = claim.info, claim.Status
	if f.has(ring.Examined) { // Another process came first.
		return claim.Release()
	}
	copyPath, err := f.examineClaimed(claim)
	if copyPath == "" {
		return errors.Join(err, claim.Release())
	}
	if err := claim.replaceAndRelease(copyPath); err != nil {
		return errors.Join(err, os.Remove(copyPath))
	}
	return f.readHead()
}

// examineClaimed returns the path of the smaller copy, if it has made one.
func (f *endedFile) examineClaimed(claim *Claim) (copyPath string, err error) {
	err = withContent(claim.file, func(data []byte) (err error) {
		findings := findingsOf(data)
		f.status.Flags |= findings // Even if they cannot be stored.
		switch compacted := ring.Compact(data); {
		case compacted == nil:
		case compacted.Size() > len(data)/4*3:
			err = claim.SetFindings(findings)
		default:
			copyPath, err = writeCopy(claim, compacted, findings)
		}
		return err
	})
	return copyPath, err
}

// examineOlderVersions finds what the runs of format version 1 hold. Nothing can be noted in
// those, so they are read only when some file is about to be removed.
func (f *folder) examineOlderVersions() {
	for _, run := range f.files {
		if run.version != 1 || run.has(ring.Examined) {
			continue
		}
		file, err := os.Open(run.path)
		if err != nil {
			continue
		}
		_ = withContent(file, func(data []byte) error { // One that cannot be read stays unjudged.
			run.status.Flags |= findingsOf(data)
			if !run.has(ring.HoldsUnfinished) { // That version does not note a Shutdown.
				run.status.Flags |= ring.Closed
			}
			return nil
		})
		_ = file.Close() // It was only read.
	}
}

// withContent calls read with a mapping of a file. That takes no heap, and reads no unused
// page from the disk.
func withContent(file *os.File, read func([]byte) error) (err error) {
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = data.Unmap() }() // It was only read.
	// A file that is truncated now, or on a failing disk, must not end the program at each start.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("reading %s: %v", file.Name(), p)
		}
	}()
	return read(data)
}

// findingsOf returns [ring.Examined] and the flags that go with it.
func findingsOf(data []byte) ring.Flags {
	findings := ring.Examined
	runs, _, _ := ring.Scan(data) // What is damaged cannot be sent.
	for _, scanned := range runs {
		run := replay.Index(scanned, func(string) {})
		destinations := max(run.Status.Destinations, 1)
		takenByAll := ring.Acks(1<<destinations - 1)
		note := func(item *replay.Item) {
			findings |= ring.HoldsRecords
			if item.Unfinished {
				findings |= ring.HoldsUnfinished
			}
			if findings&ring.Owes == 0 && item.Acks&takenByAll != takenByAll && run.IsForBackend(item) {
				findings |= ring.Owes
			}
		}
		run.VisitSpans(note)
		run.VisitMarkers(note)
	}
	return findings
}

// writeCopy writes a hidden file beside the claimed one, with its owner, mode and time. A
// sidecar needs the first two at once, so they cannot be set after [atomicfile.Write].
func writeCopy(claim *Claim, content ring.Pieces, findings ring.Flags) (path string, err error) {
	f, err := os.CreateTemp(filepath.Dir(claim.file.Name()), atomicfile.Pattern)
	if err != nil {
		return "", err
	}
	defer func() {
		if err = errors.Join(err, f.Close()); err != nil || path == "" {
			path, err = "", errors.Join(err, os.Remove(f.Name()))
		}
	}()
	if err := copyOwner(f, claim.info); err != nil {
		return "", err
	}
	_ = f.Chmod(claim.info.Mode().Perm()) // Some file systems have no permissions.
	if err := fill(f, content); err != nil {
		return "", err
	}
	if err := ring.NewLedger(f).SetFindings(findings); err != nil {
		return "", err
	}
	// Otherwise a power cut could leave the new name on a file without content.
	if err := f.Sync(); err != nil {
		return "", err
	}
	return f.Name(), os.Chtimes(f.Name(), time.Time{}, claim.info.ModTime())
}
