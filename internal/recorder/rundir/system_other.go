//go:build !windows

package rundir

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// copyOwner gives f the user and the group of another file.
func copyOwner(f *os.File, from fs.FileInfo) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	has, wants := info.Sys().(*syscall.Stat_t), from.Sys().(*syscall.Stat_t)
	if has.Uid == wants.Uid && has.Gid == wants.Gid {
		return nil // Some file systems refuse even a change to the same.
	}
	return f.Chown(int(wants.Uid), int(wants.Gid))
}

// replaceAndRelease puts another file in the place of the claimed one, and ends the claim.
func (c *Claim) replaceAndRelease(path string) error {
	err := os.Rename(path, c.file.Name())
	return errors.Join(err, c.Release())
}
