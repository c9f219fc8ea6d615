// Package rundir keeps the folder in which processes map their buffers and
// leave their snapshots. Several processes can share one.
package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edsrzf/mmap-go"
	"github.com/gofrs/flock"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// ours matches the names that NewPath gives. Nothing else is ever pruned.
var ours = regexp.MustCompile(`^(run|hang)-\d{8}T\d{6}Z-\d+-[0-9a-f]{8}\.spanmark$`)

// NewPath returns a new name in dir for a kind of file, "run" or "hang". It
// creates dir if need be.
func NewPath(dir, kind string) (string, error) {
	now := time.Now().UTC().Format("20060102T150405Z")
	name := fmt.Sprintf("%s-%s-%d-%08x.spanmark", kind, now, os.Getpid(), rand.Uint32())
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

// A File is a mapped file, which counts as live until [File.Release].
type File struct {
	Path   string
	Memory mmap.MMap
	lock   *flock.Flock
}

// Create maps a new file of zeros that only this user can read.
func Create(dir string, size int) (_ *File, err error) {
	path, err := NewPath(dir, "run")
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	file := &File{Path: path, lock: flock.New(path, flock.SetFlag(os.O_RDWR))}
	defer func() {
		if err = errors.Join(err, f.Close()); err != nil {
			err = errors.Join(err, file.Release(), os.Remove(path))
		}
	}()
	if err := file.lock.Lock(); err != nil {
		return nil, err
	}
	// A store to a page that the disk has no room for would kill the process.
	// Writing every page now makes that an error. The first byte is left out,
	// as Windows refuses a write to the byte that is locked.
	zeros := make([]byte, 1<<20)
	for at := 1; at < size; at += len(zeros) {
		if _, err := f.WriteAt(zeros[:min(len(zeros), size-at)], int64(at)); err != nil {
			return nil, fmt.Errorf("reserving %d bytes: %w", size, err)
		}
	}
	file.Memory, err = mmap.Map(f, mmap.RDWR, 0)
	return file, err
}

// Release ends the file's life. It stays mapped, for writers that are not done.
func (f *File) Release() error { return f.lock.Unlock() }

// Live reports whether a process still writes to the file at path.
func Live(path string) (bool, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if err != nil {
		return false, err
	}
	return !free, lock.Unlock()
}

// An endedFile is one that no process holds.
type endedFile struct {
	fs.FileInfo
	// mayOwe says that a destination may still lack some of its spans.
	mayOwe bool
}

// Prune removes files that are not live, until the rest of them fit the budget: the oldest
// first, but last those that may owe spans. It spares the newest of each kind, whatever its
// size. Its error tells of each removed file that may have owed.
func Prune(dir string, budget int64) error {
	ended, err := endedFiles(dir)
	slices.SortFunc(ended, func(a, b endedFile) int {
		return cmp.Or(b.ModTime().Compare(a.ModTime()), cmp.Compare(b.Name(), a.Name()))
	})
	var owing, others []endedFile
	seen := map[string]bool{}
	for _, f := range ended {
		switch kind := ours.FindStringSubmatch(f.Name())[1]; {
		case !seen[kind]:
			seen[kind] = true
			budget -= f.Size()
		case f.mayOwe:
			owing = append(owing, f)
		default:
			others = append(others, f)
		}
	}
	for _, f := range slices.Concat(owing, others) {
		if budget -= f.Size(); budget < 0 {
			err = errors.Join(err, f.remove(dir))
		}
	}
	return err
}

func (f endedFile) remove(dir string) error {
	switch err := os.Remove(filepath.Join(dir, f.Name())); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && f.mayOwe:
		return fmt.Errorf("removed %s, whose spans may not have been sent; WithDirBudget keeps more", f.Name())
	default:
		return err
	}
}

func endedFiles(dir string) (ended []endedFile, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !ours.MatchString(entry.Name()) {
			continue
		}
		// A file that cannot be asked is gone by now, or another user's.
		path := filepath.Join(dir, entry.Name())
		if live, err := Live(path); err != nil || live {
			continue
		}
		// An empty one may be about to be locked.
		if info, err := entry.Info(); err == nil && info.Size() > 0 {
			ended = append(ended, endedFile{info, mayOwe(path)})
		}
	}
	return ended, err
}

func mayOwe(path string) bool {
	status, _ := ReadStatus(path) // A file without one owes nothing that could be sent.
	return isRun(filepath.Base(path)) && status.Destinations > 0 && status.Flags&ring.Settled == 0
}

func isRun(name string) bool { return ours.MatchString(name) && strings.HasPrefix(name, "run") }
