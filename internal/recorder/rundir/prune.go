package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Every start looks at every file, and a shrunk one can be tiny. So a budget also bounds their
// number: to one for each budgetPerFile, or to leastFiles if that is more.
const (
	budgetPerFile = 256 << 10
	leastFiles    = 1024
)

// Prune shrinks the files that are not live, and removes those of least worth until the rest
// fit the budget. It spares the newest run and the newest snapshot, whatever their size, and
// removes no file of more worth for their sake. Its error tells of each removed file that had a
// crash or owed spans.
func Prune(dir string, budget int64) error {
	ended, err := readFolder(dir)
	// A process that is killed while it writes a snapshot or a shrunk copy leaves a hidden file.
	_ = atomicfile.RemoveAbandoned(dir, time.Now().Add(-time.Hour)) // It may be another user's.

	ended.shrink(func(f *endedFile) bool { return !f.mayYetCrash() })
	if len(ended.beyond(budget)) > 0 {
		ended.shrink((*endedFile).mayYetCrash)
		ended.examineOlderVersions()
	}
	for _, file := range ended.beyond(budget) {
		switch failure := ended.remove(file); {
		case failure == nil:
			err = errors.Join(err, file.loss())
		case !errors.Is(failure, fs.ErrNotExist):
			err = errors.Join(err, failure)
		}
	}
	return err
}

// mayYetCrash reports whether the run was shut down just now, and has a place for a report. A
// deferred Shutdown comes before the runtime's report of a panic, and that would miss a shrunk copy.
func (f *endedFile) mayYetCrash() bool {
	return f.awaitsReport && f.has(ring.Closed) && time.Since(time.Unix(0, f.status.Time)).Abs() < time.Minute
}

// beyond returns the files that a budget has no room for.
func (f *folder) beyond(budget int64) (excess []*endedFile) {
	mostFiles := max(budget/budgetPerFile, leastFiles)
	for i, file := range f.byWorth() {
		budget -= file.info.Size()
		fits := budget >= 0 && int64(i) < mostFiles
		if !fits && !file.isNewest {
			excess = append(excess, file)
		}
	}
	return excess
}

// loss returns what to tell the program of the file's removal, or nil.
func (f *endedFile) loss() error {
	var what string
	switch {
	case f.worth <= snapshot:
		return nil
	case !f.isCrash():
		what = "whose spans may not have been sent"
	case f.owes():
		what = "the recording of a crash, whose spans may not have been sent"
	default:
		what = "the recording of a crash"
	}
	return fmt.Errorf("removed %s, %s; WithDirBudget keeps more", filepath.Base(f.path), what)
}
