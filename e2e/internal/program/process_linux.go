package program

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithTest covers a test binary that times out, and so runs no cleanup.
func dieWithTest(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// CPU returns the CPU time that the process has used so far, in nanoseconds.
func (p *Process) CPU() float64 {
	p.tb.Helper()
	var t unix.Timespec
	const scheduled = 2 // The kind of clock, as clock_getcpuclockid(3) asks for it.
	if err := unix.ClockGettime(int32(^p.Pid()<<3|scheduled), &t); err != nil {
		p.tb.Fatal(err)
	}
	return float64(t.Nano())
}

// PeakMiB returns the most memory that the process has had resident.
func (p *Process) PeakMiB() int {
	p.tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	if err != nil {
		p.tb.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		p.tb.Fatal(err)
	}
	return kib >> 10
}
