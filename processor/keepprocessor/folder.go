package keepprocessor

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edsrzf/mmap-go"
	"github.com/gofrs/flock"
	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// A folder is one processor's part of the setting directory. It is not safe for concurrent use.
type folder struct {
	path string
	lock *flock.Flock
	// mapped is the ring's file, or nil.
	mapped mmap.MMap
	// lastParcel is the highest number that a parcel's file has had.
	lastParcel uint64
}

// The names in a folder. A parcel's is its number and parcelSuffix.
const (
	lockName      = "lock"
	ringName      = "held.ring"
	parcelSuffix  = ".parcel"
	partialName   = "parcel.partial"
	damagedSuffix = ".damaged"
)

// openFolder makes the folder if need be, and locks it.
func openFolder(directory string, id component.ID) (*folder, error) {
	path := filepath.Join(directory, url.PathEscape(id.String()))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	f := &folder{path: path, lock: flock.New(filepath.Join(path, lockName))}
	switch isLocked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, err
	case !isLocked:
		return nil, fmt.Errorf("%s is in use by another Collector, or by this processor in another pipeline", path)
	}
	// A kill during replaceRing leaves one of these.
	abandoned, err := rundir.Runs(path)
	for _, file := range abandoned {
		err = errors.Join(err, os.Remove(file))
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) ringPath() string { return filepath.Join(f.path, ringName) }

// readRing returns nil if there is no ring.
func (f *folder) readRing() ([]byte, error) {
	data, err := os.ReadFile(f.ringPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// replaceRing maps a new file of zeros, has it filled, and then puts it in the ring's place.
func (f *folder) replaceRing(size int, fill func(mapped []byte)) error {
	file, err := rundir.Create(f.path, size)
	if err != nil {
		return err
	}
	if err = file.Release(); err == nil { // The folder's lock covers the file.
		fill(file.Memory)
		err = os.Rename(file.Path, f.ringPath())
	}
	if err != nil {
		return errors.Join(err, file.Memory.Unmap(), os.Remove(file.Path))
	}
	f.mapped = file.Memory
	return nil
}

// parcelPaths lists the stored parcels, oldest first. It has to be called before store is.
func (f *folder) parcelPaths() (paths []string, err error) {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		name, isDamaged := strings.CutSuffix(entry.Name(), damagedSuffix)
		digits, isParcel := strings.CutSuffix(name, parcelSuffix)
		number, notNumber := strconv.ParseUint(digits, 10, 63)
		if !isParcel || notNumber != nil {
			continue
		}
		f.lastParcel = max(f.lastParcel, number)
		if !isDamaged {
			paths = append(paths, filepath.Join(f.path, name))
		}
	}
	return paths, err
}

// store gives a parcel a file. As with the ring, nothing waits for the disk.
func (f *folder) store(p *parcel) error {
	f.lastParcel++
	path := filepath.Join(f.path, fmt.Sprintf("%016d%s", f.lastParcel, parcelSuffix))
	partial := filepath.Join(f.path, partialName)
	err := os.WriteFile(partial, encodeParcel(p), 0o600)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return fmt.Errorf("cannot store kept spans, so they wait in memory alone: %w", err)
	}
	p.path = path
	return nil
}

func (f *folder) close() (err error) {
	if f.mapped != nil {
		err = f.mapped.Unmap()
	}
	return errors.Join(err, f.lock.Unlock())
}
