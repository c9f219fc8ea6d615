//go:build !linux

package rundir

import "os"

// avoidCopyOnWrite does nothing, since only Linux offers a way.
func avoidCopyOnWrite(*os.File) {}
