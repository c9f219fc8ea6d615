package geckoexporter

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/atomicfile"
)

// A file's name is made of the time and a trace id in hexadecimal, so no text
// of a span reaches a path. Names sort by age.
const timeLayout = "20060102T150405.000000Z"

var profileName = regexp.MustCompile(`^spanmark-(\d{8}T\d{6}\.\d{6}Z)(-[0-9a-f]{32})?\.json\.gz$`)

// A folder holds the profiles. Rotation deletes only files that are named as
// the exporter names them.
type folder struct {
	path     string
	maxFiles int
	maxSize  int64

	opened bool
	files  []file // oldest first
	size   int64
	newest time.Time
	swept  time.Time
}

type file struct {
	name string
	size int64
}

func newFolder(path string, r RotationConfig) *folder {
	return &folder{path: path, maxFiles: r.MaxFiles, maxSize: int64(r.MaxTotalMiB) * mib}
}

// open creates the folder, or takes over the profiles that are in it, and checks that it takes files.
func (f *folder) open() error {
	if err := os.MkdirAll(f.path, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return err
	}
	probe, err := os.CreateTemp(f.path, atomicfile.Pattern)
	if err != nil {
		return err
	}
	if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
		return err
	}

	f.opened = true
	for _, entry := range entries {
		match := profileName.FindStringSubmatch(entry.Name())
		if match == nil || !entry.Type().IsRegular() {
			continue
		}
		info, errInfo := entry.Info()
		written, errTime := time.Parse(timeLayout, match[1])
		if errInfo == nil && errTime == nil {
			f.keep(info, written)
		}
	}
	return nil
}

func (f *folder) keep(info fs.FileInfo, written time.Time) {
	f.files = append(f.files, file{info.Name(), info.Size()})
	f.size += info.Size()
	f.newest = written
}

// write adds a file, whole or not at all, and returns its path.
func (f *folder) write(trace pcommon.TraceID, content func(io.Writer) error) (string, error) {
	if !f.opened {
		if err := f.open(); err != nil {
			return "", err
		}
	}
	// Names stay distinct and in order even if the clock stands or steps back.
	now := time.Now().UTC().Truncate(time.Microsecond)
	if !now.After(f.newest) {
		now = f.newest.Add(time.Microsecond)
	}
	name := "spanmark-" + now.Format(timeLayout)
	if !trace.IsEmpty() {
		name += "-" + trace.String()
	}
	path := filepath.Join(f.path, name+".json.gz")

	// Someone may have cleared out the profiles by removing their folder.
	if err := os.MkdirAll(f.path, 0o750); err != nil {
		return "", err
	}
	if err := atomicfile.Write(path, 0o640, content); err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil {
		f.keep(info, now)
	}
	return path, nil
}

// abandonedAfter is far longer than any write pauses. A younger hidden file may
// be that of the Collector that this one replaces, which is still shutting down.
const abandonedAfter = 10 * time.Minute

// sweep now and then deletes the hidden files that a kill left half written.
func (f *folder) sweep() error {
	if !f.opened || time.Since(f.swept) < abandonedAfter {
		return nil
	}
	f.swept = time.Now()
	return atomicfile.RemoveAbandoned(f.path, f.swept.Add(-abandonedAfter))
}

// rotate deletes the oldest files until the rest are within the limits. The
// newest always stays.
func (f *folder) rotate() (deleted int, err error) {
	for len(f.files) > 1 && (f.maxFiles > 0 && len(f.files) > f.maxFiles || f.maxSize > 0 && f.size > f.maxSize) {
		oldest := f.files[0]
		f.files, f.size = f.files[1:], f.size-oldest.size
		switch e := os.Remove(filepath.Join(f.path, oldest.name)); {
		case e == nil:
			deleted++
		case !errors.Is(e, fs.ErrNotExist):
			err = errors.Join(err, e)
		}
	}
	return deleted, err
}
