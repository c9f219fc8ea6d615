package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A folder is the files of a directory that a recorder has made, and that no process holds.
type folder struct{ files []*endedFile }

// An endedFile is a snapshot, or the mapped file of a run that has ended.
type endedFile struct {
	path string
	info fs.FileInfo
	head

	// These depend on the other files too. [folder.byWorth] sets them.
	worth worth
	// isNewest says that no run, or no snapshot if the file is one, was written later.
	isNewest bool
	// calmBefore is the time from the service's previous crash to the one in this file.
	calmBefore time.Duration
}

// A head is what can be known of a run's file without reading its records.
type head struct {
	// status is zero if it cannot be read.
	status  ring.Status
	version int
	// isBlank says that the process ended before it wrote anything.
	isBlank bool
	// hasReport says that the runtime has reported a crash. awaitsReport says that room is kept for that.
	hasReport, awaitsReport bool
}

func readFolder(dir string) (*folder, error) {
	f := new(folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !ours.MatchString(entry.Name()) {
			continue
		}
		// A file that cannot be asked is gone by now, or another user's.
		file := &endedFile{path: filepath.Join(dir, entry.Name())}
		if live, err := Live(file.path); err != nil || live {
			continue
		}
		// An empty one may be about to be locked.
		if err := file.readHead(); err == nil && file.info.Size() > 0 {
			f.files = append(f.files, file)
		}
	}
	return f, err
}

func (f *endedFile) isRun() bool { return isRun(filepath.Base(f.path)) }

func (f *endedFile) has(flag ring.Flags) bool { return f.status.Flags&flag != 0 }

// readHead brings info and head up to date.
func (f *endedFile) readHead() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f.info = info
	if !f.isRun() {
		return nil
	}
	run, err := readHead(file)
	if err != nil {
		return err
	}
	f.head = head{status: run.Status, version: run.Version}

	// Without a status, this is the start of the file.
	after := make([]byte, ring.CrashHeadSize+1)
	n, _ := file.ReadAt(after, int64(run.Status.Size)) // Most files end there.
	if n == len(after) && ring.IsCrashHead(after) {
		f.hasReport = after[ring.CrashHeadSize] != 0
		f.awaitsReport = !f.hasReport
	}
	f.isBlank = run.Status.Size == 0 && slices.Max(after) == 0
	return nil
}

// forget takes a file off the list.
func (f *folder) forget(file *endedFile) {
	f.files = slices.DeleteFunc(f.files, func(other *endedFile) bool { return other == file })
}

// remove forgets a file even if it cannot be removed.
func (f *folder) remove(file *endedFile) error {
	f.forget(file)
	return os.Remove(file.path)
}
