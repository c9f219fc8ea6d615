package program

import (
	"os/exec"
	"syscall"
)

// dieWithTest covers a test binary that times out, and so runs no cleanup.
func dieWithTest(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
