package rundir

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Runs returns the paths of the mapped files in dir, oldest first.
func Runs(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.Type().IsRegular() && isRun(name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

// Errors of [NewClaim].
var (
	ErrHeld     = errors.New("another process holds the recording")
	ErrNoLedger = errors.New("the file is no mapped recording of this release")
)

// A Claim is the right to send the mapped file of a process that has ended, and to
// note in it what was sent. The file counts as live until [Claim.Release].
type Claim struct {
	*ring.Ledger
	// Status is the file's, as of the claim.
	Status ring.Status

	file *os.File
	lock *flock.Flock
	// info is the file's, as of the claim.
	info fs.FileInfo
}

// ReadStatus returns the status of the recording at path, live or not. It is zero if
// the file has none.
func ReadStatus(path string) (ring.Status, error) {
	f, err := os.Open(path)
	if err != nil {
		return ring.Status{}, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	run, err := readHead(f)
	return run.Status, err
}

// readHead returns the run that a file starts with, or else an empty one.
func readHead(f *os.File) (*ring.Run, error) {
	head, err := io.ReadAll(contentOf(f, ring.HeadSize))
	runs, _, _ := ring.Scan(head) // Most of the file is missing.
	if len(runs) == 0 {
		return new(ring.Run), err
	}
	return runs[0], err
}

// contentOf returns the start of a recording. It takes the first byte for granted,
// since Windows refuses a read of the byte that is locked.
func contentOf(f *os.File, size int64) io.Reader {
	return io.MultiReader(bytes.NewReader([]byte(ring.Magic[:1])), io.NewSectionReader(f, 1, size-1))
}

// NewClaim claims the file at path.
func NewClaim(path string) (_ *Claim, err error) {
	c := &Claim{lock: flock.New(path, flock.SetFlag(os.O_RDWR))}
	if c.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.file.Close(), c.lock.Unlock())
		}
	}()
	switch locked, err := c.lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, ErrHeld
	}
	if c.info, err = c.statLocked(); err != nil {
		return nil, err
	}
	run, err := readHead(c.file)
	if err != nil {
		return nil, err
	}
	if run.Version != ring.Version || !run.Mapped || hasLaterRun(c.file, int64(run.Status.Size)) {
		return nil, ErrNoLedger
	}
	c.Ledger, c.Status = ring.NewLedger(c.file), run.Status
	return c, nil
}

// statLocked describes the file that is open. It fails if the path names another by now: the
// lock's last holder has put a shrunk copy there, and notes in the old file would be lost.
func (c *Claim) statLocked() (fs.FileInfo, error) {
	opened, err := c.file.Stat()
	if err != nil {
		return nil, err
	}
	// The lock was opened after the file and before this call, so it is on the same file if these two are.
	named, err := os.Stat(c.file.Name())
	if err != nil {
		return nil, err
	}
	if !os.SameFile(opened, named) {
		return nil, ErrHeld
	}
	return opened, nil
}

// Acknowledge is [ring.Ledger.Acknowledge]. It also has the next [Prune] judge the file anew.
func (c *Claim) Acknowledge(destination int, records []ring.Position, refused ring.Counts) error {
	if c.Status.Flags&ring.Examined != 0 {
		if err := c.SetFindings(0); err != nil {
			return err
		}
	}
	return c.Ledger.Acknowledge(destination, records, refused)
}

// hasLaterRun reports whether anything but the report of a crash follows the first run.
func hasLaterRun(f *os.File, firstSize int64) bool {
	next := make([]byte, ring.CrashHeadSize)
	n, _ := f.ReadAt(next, firstSize) // Most files end there.
	return n > 0 && !ring.IsCrashHead(next[:n])
}

// Content returns a reader of the recording.
func (c *Claim) Content() io.Reader { return contentOf(c.file, c.info.Size()) }

// Release ends the claim. The file gets its time back, by which it is pruned and by
// which a Collector knows it.
func (c *Claim) Release() error {
	err := c.file.Close()
	_ = os.Chtimes(c.file.Name(), time.Time{}, c.info.ModTime()) // Only the file's owner may.
	return errors.Join(err, c.lock.Unlock())
}
