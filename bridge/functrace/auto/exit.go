//go:build !purego

package auto

import _ "unsafe" // for linkname

// exitHook has the layout of the runtime's exithook.Hook.
type exitHook struct {
	run       func()
	onFailure bool
}

//go:linkname addExitHook internal/runtime/exithook.Add
func addExitHook(exitHook)

// atExit calls f when main returns or anything calls os.Exit, as the runtime does
// for coverage. It needs the linker's -checklinkname=0.
func atExit(f func()) { addExitHook(exitHook{f, true}) }
