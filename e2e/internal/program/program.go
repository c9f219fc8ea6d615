// Package program finds, builds and runs the programs that tests drive.
package program

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// Find returns the path of a program that "make tools" installed, or else of
// the one on PATH. Without either, the test ends as [testenv.Missing] has it.
func Find(tb testing.TB, name string) string {
	tb.Helper()
	tools := filepath.Join(testenv.Root(), ".tools")
	for _, candidate := range []string{
		filepath.Join(tools, "bin", name),
		filepath.Join(tools, "node", "bin", name),
		filepath.Join(tools, "profiler-cli", "node_modules", ".bin", name),
		name,
	} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	testenv.Missing(tb, "the program "+name)
	return ""
}

var builds sync.Map // of folder to func() (string, error)

// Build compiles the main package in a folder of the repository, such as
// "examples/checkout", once a run, and returns the program's path. Programs
// stay in the folder bin, so that the next run links only what changed.
// The go command gets env, as KEY=value, added to its environment.
func Build(tb testing.TB, folder string, env ...string) string {
	tb.Helper()
	build, _ := builds.LoadOrStore(folder, sync.OnceValues(func() (string, error) {
		path := filepath.Join(testenv.Root(), "bin", filepath.Base(folder))
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, ".")
		cmd.Dir = filepath.Join(testenv.Root(), filepath.FromSlash(folder))
		cmd.Env = append(cmd.Environ(), env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", folder, err, out)
		}
		return path, nil
	}))
	path, err := build.(func() (string, error))()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// A Result is what a program left when it exited.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs a command to its end, whatever its exit code.
func Try(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	dieWithTest(cmd)
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		tb.Fatalf("%s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command to its end, and ends the test unless it succeeds.
func Run(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	r := Try(tb, cmd)
	if r.Code != 0 {
		tb.Fatalf("%s: exit code %d\n%s%s", cmd, r.Code, r.Stdout, r.Stderr)
	}
	return r
}

// Spanmark runs the spanmark command, and ends the test unless it succeeds.
func Spanmark(tb testing.TB, args ...string) Result {
	tb.Helper()
	return Run(tb, exec.Command(Build(tb, "cmd/spanmark"), args...))
}
