package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/cli/viewer"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/termtext"
)

func (a *app) viewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view IN...",
		Short: "Open inputs in the Firefox Profiler",
		Long: `View makes a profile of its inputs, serves it on loopback under an unguessable
path, and opens the Firefox Profiler on it. The page runs in your browser, and
nothing is uploaded. It serves until Ctrl-C.

If the traces are many, or short beside the time that they are spread over, it
opens on the slowest and the failed ones, moved to start together. It then prints
a second link, to all traces at their real times.

With --compare it takes two inputs, before and after, and opens the difference
between their critical paths.`,
		Example: `  spanmark view traces.jsonl
  spanmark view --slowest 1 recordings/
  spanmark view --compare before.jsonl after.jsonl
  spanmark view http://localhost:6060/debug/spanmark/recording
  spanmark view --no-open --viewer http://localhost:4242 server.jfr`,
		Args: needInputs,
	}
	out, flags := a.newOutputs(cmd), cmd.Flags()
	out.profileFlags(cmd)
	var opt viewer.Options
	noOpen := flags.Bool("no-open", false, "print the link, and do not open a browser")
	compares := flags.Bool("compare", false, "compare the critical paths of two inputs, before and after")
	flags.StringVar(&opt.Viewer, "viewer", viewer.DefaultURL, "the `URL` of the Firefox Profiler")
	flags.StringVar(&opt.Addr, "listen", "127.0.0.1:0", "the `address` to serve the profile on")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := viewer.CheckURL(opt.Viewer); err != nil {
			return usageError{err}
		}
		if _, _, err := net.SplitHostPort(opt.Addr); err != nil {
			return usagef("--listen %s: want a host and a port, such as 127.0.0.1:8080", opt.Addr)
		}
		write := out.writeViews
		if *compares {
			if err := needTwoInputs(cmd, names); err != nil {
				return usagef("--compare: %w", err)
			}
			write = out.writeComparison
		}
		dir, err := os.MkdirTemp("", "spanmark-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		files, err := write(cmd.Context(), dir, names)
		if err != nil {
			return err
		}
		server, err := viewer.Serve(files.paths, opt)
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }()
		link := server.Link(0)
		if *compares {
			link = server.ComparisonLink(geckofile.CriticalPathThread)
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), link); err != nil {
			return err
		}
		a.sayWhereTheRestIs(files, server)
		a.say("serving %s until Ctrl-C; if a link does not work, drop %s on %s",
			termtext.Count(out.spans, "span"), strings.Join(files.paths, " or "), opt.Viewer)
		a.await(cmd.Context(), server, link, !*noOpen)
		return nil
	}
	return cmd
}

func (a *app) sayWhereTheRestIs(files views, server *viewer.Server) {
	if files.shown > 0 {
		which := "the traces"
		if files.shown < files.traces {
			total := termtext.Number(files.traces)
			which = fmt.Sprintf("the slowest and the failed traces, %d of %s,", files.shown, total)
		}
		a.say("the link shows %s moved to start together", which)
		a.say("for all traces at their real times, open %s", server.Link(1))
	}
	if files.traces > geckofile.MaxBands {
		a.say("%d of %s traces have a band; to see another, search all traces for its id, or add --trace ID",
			geckofile.MaxBands, termtext.Number(files.traces))
	}
}

// views are the profiles that view serves.
type views struct {
	// paths ends with the profile of all traces. If that is hard to read, a profile
	// of the slowest comes before it.
	paths []string
	// shown is how many of the traces are in the profile of the slowest, or 0.
	shown, traces int
}

// writeViews writes the profiles of the inputs into dir.
func (out *outputs) writeViews(ctx context.Context, dir string, names []string) (views, error) {
	out.analysed = true
	defer out.app.stopProgress()
	profile, err := output.Collect(out.source(ctx, names), out.profileOptions(names)...)
	if err != nil {
		return views{}, err
	}
	out.app.startProgress("writing", -1)
	all, slowest := filepath.Join(dir, "profile.json.gz"), filepath.Join(dir, "slowest.json.gz")
	v := views{paths: []string{all}}
	err = atomicfile.Write(all, 0o666, func(w io.Writer) error {
		_, err := profile.WriteTo(watched{ctx, w, out.app.bar.add})
		return err
	})
	if err != nil {
		return views{}, err
	}
	err = atomicfile.Write(slowest, 0o666, func(w io.Writer) (err error) {
		v.shown, v.traces, err = profile.WriteSlowestTo(watched{ctx, w, out.app.bar.add})
		return err
	})
	if v.shown > 0 {
		v.paths = []string{slowest, all}
	}
	return v, err
}

// await opens the browser if asked to, and waits for Ctrl-C.
func (a *app) await(ctx context.Context, server *viewer.Server, link string, open bool) {
	opened := make(chan error, 1)
	if open {
		// Some browsers return only when they are closed.
		go func() { opened <- a.browse(link) }()
	}
	for fetched := server.Fetched(); ; {
		select {
		case err := <-opened:
			if err != nil {
				a.warn("cannot open a browser (%v); open the link yourself", err)
			}
		case <-fetched:
			fetched = nil
			a.say("the browser has the profile; reloading the page needs this server")
		case <-ctx.Done():
			return
		}
	}
}
