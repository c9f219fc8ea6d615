package recordertest

import (
	"os"
	"os/exec"
)

const childVariable = "SPANMARK_TEST_CHILD"

// ChildCommand returns a command that runs the test binary again, as the child with the given name. The binary's
// TestMain must call [RunIfChild].
func ChildCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"="+name)
	return cmd
}

// RunIfChild returns at once, unless [ChildCommand] started this process. Then it runs the child of that name, and
// exits. Besides the given children it knows the one behind a [Sink].
func RunIfChild(children map[string]func()) {
	switch name := os.Getenv(childVariable); name {
	case "":
		return
	case sinkChild:
		serveSink()
	default:
		children[name]()
	}
	os.Exit(0)
}
