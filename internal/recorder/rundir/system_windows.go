package rundir

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func isDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// copyOwner does nothing, since a file gets its access rights from its folder.
func copyOwner(*os.File, fs.FileInfo) error { return nil }

// replaceAndRelease puts another file in the place of the claimed one, and ends the claim.
// Windows replaces no file that is open. So the claim has to end first, and the replacement
// fails if another process has claimed the file by then.
func (c *Claim) replaceAndRelease(path string) error {
	if err := c.Release(); err != nil {
		return err
	}
	return os.Rename(path, c.file.Name())
}
