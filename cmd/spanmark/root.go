package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// An app is one run of the command, with all that it knows of the world.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	now            func() time.Time
	browse         func(url string) error

	// started says that the command line was parsed.
	started bool
	// failure fails a command that otherwise did its work.
	failure error
	bar     *progress
}

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(message string, args ...any) error { return usageError{fmt.Errorf(message, args...)} }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "spanmark",
		Short: "Convert, send, view and explain traces, recordings and profiles",
		Long: `spanmark reads its own recordings, OTLP, Jaeger and stdouttrace files, Firefox
profiles, JFR recordings, XRay logs and Go execution traces. An input is a file,
a folder, an http(s) URL, or - for standard input. Its format is told by content.`,
		Example: `  spanmark view traces.jsonl
  spanmark send profile.json.gz --endpoint http://localhost:4318
  spanmark convert recordings/ -o crash.json.gz`,
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	root.AddCommand(
		a.convertCommand(),
		a.sendCommand(),
		a.viewCommand(),
		a.reportCommand(),
		a.showCommand(),
		a.diffCommand(),
		a.inspectCommand(),
		a.instrumentCommand(),
	)
	return root
}

// run returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(pipe{a.stdout})
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = a.failure
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil || errors.Is(err, errClosedPipe):
		return 0
	case ctx.Err() != nil:
		a.say("interrupted")
		return exitInterrupted
	case misused || !a.started:
		a.sayUsage(err, cmd)
		return exitUsage
	default:
		a.sayError(err)
		return exitFailure
	}
}

var errClosedPipe = errors.New("the reader of the output has gone")

// A pipe tells a closed standard output from a broken network connection.
type pipe struct{ io.Writer }

func (p pipe) Write(b []byte) (int, error) {
	const windowsNoData = syscall.Errno(232)
	n, err := p.Writer.Write(b)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, windowsNoData) {
		err = errClosedPipe
	}
	return n, err
}

// release is the version that "make dist" stamps. Other builds go by the module's.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// needInputs is the Args of a command that reads inputs.
func needInputs(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name an input: a file, a folder, a URL, or - for standard input")
	}
	return nil
}
