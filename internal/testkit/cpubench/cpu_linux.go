package cpubench

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process returns the CPU time that the whole process, its garbage collector
// included, spends while f runs.
func Process(f func()) time.Duration { return spent(unix.CLOCK_PROCESS_CPUTIME_ID, f) }

// Thread returns the CPU time that f spends on its own thread.
func Thread(f func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return spent(unix.CLOCK_THREAD_CPUTIME_ID, f)
}

// Child returns the CPU time and peak memory of a process that has ended.
// Linux starts a child's peak at its parent's, so start it from a small one.
func Child(state *os.ProcessState) (cpu time.Duration, peakBytes int64) {
	usage := state.SysUsage().(*syscall.Rusage)
	peakKiB := int64(usage.Maxrss) //nolint:unconvert // It is 32 bits wide on some platforms.
	return state.UserTime() + state.SystemTime(), peakKiB << 10
}

func spent(clock int32, f func()) time.Duration {
	var before, after unix.Timespec
	_ = unix.ClockGettime(clock, &before) // It fails only for a clock that does not exist.
	f()
	_ = unix.ClockGettime(clock, &after)
	return time.Duration(after.Nano() - before.Nano())
}
