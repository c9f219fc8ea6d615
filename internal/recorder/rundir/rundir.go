// Package rundir keeps the folder in which processes map their buffers and
// leave their snapshots. Several processes can share one.
//
// A run's file is live while its process holds the lock. After that, whoever has a [Claim]
// may send the file or shrink it. [Prune] shrinks each ended file once, notes in it what it
// holds, and removes the files of least worth. [Create] removes some too if the disk is full.
package rundir

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/edsrzf/mmap-go"
	"github.com/gofrs/flock"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// ours matches the names that NewPath gives. Nothing else is ever pruned.
var ours = regexp.MustCompile(`^(run|hang)-\d{8}T\d{6}Z-\d+-[0-9a-f]{8}\.spanmark$`)

// NewPath returns a new name in dir for a kind of file, "run" or "hang". It
// creates dir if need be.
func NewPath(dir, kind string) (string, error) {
	now := time.Now().UTC().Format("20060102T150405Z")
	name := fmt.Sprintf("%s-%s-%d-%08x.spanmark", kind, now, os.Getpid(), rand.Uint32())
	return filepath.Join(dir, name), makeFolder(dir)
}

// WriteSnapshot adds a file of the kind "hang" to dir, and returns its path.
func WriteSnapshot(dir string, write func(io.Writer) error) (string, error) {
	path, err := NewPath(dir, "hang")
	if err != nil {
		return "", err
	}
	return path, atomicfile.WriteWithMode(path, fileMode(dir), write)
}

// A File is a mapped file, which counts as live until [File.Release].
type File struct {
	Path   string
	Memory mmap.MMap
	lock   *flock.Flock
}

// Create maps a new file of zeros that only this user can read, and the group of a shared
// folder. On a full disk it removes ended files to make room, but none that has a crash or owes spans.
func Create(dir string, size int) (file *File, err error) {
	try := func() (err error) {
		file, err = create(dir, size)
		return err
	}
	if err = try(); isDiskFull(err) {
		ended, _ := readFolder(dir) // Then there is less to remove.
		ended.shrink(func(*endedFile) bool { return true })
		err = ended.makeRoom(try)
	}
	return file, err
}

func create(dir string, size int) (_ *File, err error) {
	path, err := NewPath(dir, "run")
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return nil, err
	}
	file := &File{Path: path, lock: flock.New(path, flock.SetFlag(os.O_RDWR))}
	defer func() {
		if err = errors.Join(err, f.Close()); err != nil {
			err = errors.Join(err, file.Release(), os.Remove(path))
		}
	}()
	_ = f.Chmod(fileMode(dir)) // Some file systems have no permissions.
	if err := file.lock.Lock(); err != nil {
		return nil, err
	}
	avoidCopyOnWrite(f)
	// A store to a page that the disk has no room for would kill the process.
	// Writing every page now makes that an error. The first byte is left out,
	// as Windows refuses a write to the byte that is locked.
	if _, err := f.Seek(1, io.SeekStart); err != nil {
		return nil, err
	}
	if err := fill(f, zeros(size-1)); err != nil {
		return nil, fmt.Errorf("reserving %d bytes: %w", size, err)
	}
	file.Memory, err = mmap.Map(f, mmap.RDWR, 0)
	return file, err
}

func zeros(size int) (pieces ring.Pieces) {
	piece := make([]byte, 1<<20)
	for left := size; left > 0; left -= len(piece) {
		pieces = append(pieces, piece[:min(len(piece), left)])
	}
	return pieces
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

func isRun(name string) bool { return ours.MatchString(name) && strings.HasPrefix(name, "run") }
