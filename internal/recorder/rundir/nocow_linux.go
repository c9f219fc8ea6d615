package rundir

import (
	"os"

	"golang.org/x/sys/unix"
)

// noCopyOnWrite is FS_NOCOW_FL of linux/fs.h.
const noCopyOnWrite = 0x00800000

// avoidCopyOnWrite asks the file system to rewrite a file's blocks in place, so that a store
// to its mapping needs no free space. Btrfs does so if the file is still empty. Most others
// have no need, and refuse.
func avoidCopyOnWrite(f *os.File) {
	fd := int(f.Fd())
	if flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS); err == nil {
		_ = unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noCopyOnWrite))
	}
}
