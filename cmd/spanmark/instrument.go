package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/internal/cli/instrument"
	"github.com/spanmark/spanmark/internal/termtext"
)

const defaultRecordings = "spanmark-recordings"

func (a *app) instrumentCommand() *cobra.Command {
	opt := instrument.Options{Threshold: functrace.DefaultThreshold}
	cmd := &cobra.Command{
		Use:   "instrument [flags] -- go build|run|test ...",
		Short: "Build, run or test Go code with function tracing",
		Long: `Runs a go command with every function of the chosen packages traced. No file of
yours is edited. Each run of the program leaves a recording, which has the totals
of all calls, and each call that lasted at least the threshold. Under go test, each
test is a span, and one that hangs shows as unfinished, with its stack.`,
		Example: `  spanmark instrument -- go run .
  spanmark instrument --pkg ./parser/... --threshold 1ms -- go test ./...
  spanmark report ` + defaultRecordings,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := instrument.Parse(args)
			if err != nil {
				return usageError{err}
			}
			return a.instrument(cmd, command, opt)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringSliceVar(&opt.Packages, "pkg", nil, "trace the packages that match this go `pattern` "+
		"(repeatable, or with commas; default: those of the main module)")
	flags.StringVar(&opt.Dir, "dir", "",
		"leave recordings in this `folder` (default: $SPANMARK_DIR, or "+defaultRecordings+")")
	flags.Var(duration{&opt.Threshold}, "threshold",
		"record each call that lasts this long; shorter ones count only in the totals")
	return cmd
}

func (a *app) instrument(cmd *cobra.Command, command *instrument.Command, opt instrument.Options) (err error) {
	// Each test runs in its package's folder, so the path must not be relative.
	if command.Runs() || opt.Dir != "" {
		if opt.Dir, err = filepath.Abs(cmp.Or(opt.Dir, a.getenv("SPANMARK_DIR"), defaultRecordings)); err != nil {
			return err
		}
	}
	if opt.Scratch, err = os.MkdirTemp("", "spanmark-instrument-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(opt.Scratch) }()
	build, err := command.Prepare(cmd.Context(), opt)
	if err != nil {
		return err
	}
	for _, why := range build.Skipped {
		a.warn("not traced: %s", why)
	}
	a.say("tracing %s in %s; each run leaves a recording in %s",
		termtext.Count(build.Functions, "function"), termtext.Count(build.Packages, "package"),
		cmp.Or(opt.Dir, defaultRecordings))

	build.Stdin, build.Stdout, build.Stderr = a.stdin, a.stdout, a.stderr
	// On Ctrl-C the program gets time to shut down in its own way.
	build.Cancel, build.WaitDelay = func() error { return build.Process.Signal(os.Interrupt) }, 30*time.Second
	if err := build.Run(); err != nil {
		return fmt.Errorf("go %s: %w", command.Verb, err)
	}
	return nil
}
