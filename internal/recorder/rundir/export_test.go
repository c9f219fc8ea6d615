package rundir

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// LimitDisk makes writes fail, until the test ends, as if each folder were a disk of some size.
func LimitDisk(t *testing.T, size int64) {
	before := writerTo
	t.Cleanup(func() { writerTo = before })
	writerTo = func(f *os.File) io.Writer { return smallDisk{f, size} }
}

type smallDisk struct {
	file *os.File
	size int64
}

func (d smallDisk) Write(p []byte) (int, error) {
	entries, err := os.ReadDir(filepath.Dir(d.file.Name()))
	if err != nil {
		return 0, err
	}
	free := d.size
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			free -= info.Size()
		}
	}
	n, err := d.file.Write(p[:min(int64(len(p)), max(free, 0))])
	if err == nil && n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

// StatLocked is the check that follows the taking of the lock.
func (c *Claim) StatLocked() error {
	_, err := c.statLocked()
	return err
}
