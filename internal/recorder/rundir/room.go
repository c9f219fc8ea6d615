package rundir

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A shortWrite is the failure to write the last bytes of a file.
type shortWrite struct {
	error
	missing int64
}

func (e shortWrite) Unwrap() error { return e.error }

// writerTo is replaced by tests that need a full disk.
var writerTo = func(f *os.File) io.Writer { return f }

// fill writes the rest of a new file.
func fill(f *os.File, pieces ring.Pieces) error {
	w := bufio.NewWriterSize(writerTo(f), 256<<10)
	for _, piece := range pieces {
		_, _ = w.Write(piece) // Flush returns the first error.
	}
	err := w.Flush()
	if err == nil {
		return nil
	}
	written, _ := f.Seek(0, io.SeekCurrent) // If that is not known, all is missing.
	return shortWrite{err, int64(pieces.Size()) - written}
}

// makeRoom calls try. While that fails for a full disk, it removes files and tries again. It
// returns the error of the last try.
func (f *folder) makeRoom(try func() error) error {
	err := try()
	for isDiskFull(err) {
		short, _ := errors.AsType[shortWrite](err) // Without one, there was no room for an empty file.
		if !f.free(max(short.missing, 1)) {
			break
		}
		err = try()
	}
	return err
}

// free removes expendable files of so many bytes, those of least worth first. If there are
// not enough, it removes none and reports false.
func (f *folder) free(bytes int64) bool {
	const diskBlock = 4 << 10
	f.examineOlderVersions()
	var chosen []*endedFile
	for _, file := range slices.Backward(f.byWorth()) {
		if bytes > 0 && file.isExpendable() {
			chosen = append(chosen, file)
			bytes -= (file.info.Size() + diskBlock - 1) / diskBlock * diskBlock
		}
	}
	if bytes > 0 {
		return false
	}
	for _, file := range chosen {
		_ = f.remove(file) // The next try shows whether that made room.
	}
	return true
}

// isExpendable reports whether a file may be removed just to make room for another.
func (f *endedFile) isExpendable() bool {
	sidecarMayComeForIt := f.worth == uncollected && f.isNewest
	return f.worth <= snapshot && !sidecarMayComeForIt
}
