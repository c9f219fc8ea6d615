package program

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Process is a program that runs beside a test.
type Process struct {
	tb     testing.TB
	name   string
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start starts a command. It is killed when the test ends, and the end of its
// output is shown if the test failed.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{
		tb:     tb,
		name:   filepath.Base(cmd.Path),
		cmd:    cmd,
		log:    filepath.Join(tb.TempDir(), "output"),
		exited: make(chan struct{}),
	}
	log, err := os.Create(p.log)
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithTest(cmd)
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			out := p.Output()
			tb.Logf("%s printed:\n%s", p.name, out[max(0, len(out)-4<<10):])
		}
	})
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the process has printed so far, on either stream.
func (p *Process) Output() string {
	p.tb.Helper()
	out, err := os.ReadFile(p.log)
	if err != nil {
		p.tb.Fatal(err)
	}
	return string(out)
}

// WaitOutput waits until the process has printed text.
func (p *Process) WaitOutput(text string) {
	p.tb.Helper()
	Eventually(p.tb, func() error {
		exited := p.hasExited()
		if strings.Contains(p.Output(), text) {
			return nil
		}
		if exited {
			p.tb.Fatalf("%s ended (%v) without printing %q", p.name, p.cmd.ProcessState, text)
		}
		return fmt.Errorf("%s has not printed %q", p.name, text)
	})
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to exit.
func (p *Process) Wait() *os.ProcessState {
	p.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.tb.Fatalf("%s is still running after %v", p.name, patience)
	}
	return p.cmd.ProcessState
}

// Terminate sends SIGTERM, and waits for the process to exit.
func (p *Process) Terminate() *os.ProcessState {
	p.tb.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		p.tb.Fatalf("stopping %s: %v", p.name, err)
	}
	return p.Wait()
}

// Stop sends SIGTERM, and ends the test unless the process then exits with
// success. The state that it returns has the CPU time and memory used.
func (p *Process) Stop() *os.ProcessState {
	p.tb.Helper()
	state := p.Terminate()
	if !state.Success() {
		p.tb.Fatalf("%s after SIGTERM: %v", p.name, state)
	}
	return state
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has exited.
	<-p.exited
}
