package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/cli/viewer"
	"github.com/spanmark/spanmark/internal/termtext"
)

func (a *app) viewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view IN...",
		Short: "Open inputs in the Firefox Profiler",
		Long: `View makes a profile of its inputs, serves it on loopback under an unguessable
path, and opens the Firefox Profiler on it. The page runs in your browser, and
nothing is uploaded. It serves until Ctrl-C.`,
		Example: `  spanmark view traces.jsonl
  spanmark view --slowest 1 recordings/
  spanmark view http://localhost:6060/debug/spanmark/recording
  spanmark view --no-open --viewer http://localhost:4242 server.jfr`,
		Args: needInputs,
	}
	out, flags := a.newOutputs(cmd), cmd.Flags()
	out.profileFlags(cmd)
	var opt viewer.Options
	noOpen := flags.Bool("no-open", false, "print the link, and do not open a browser")
	flags.StringVar(&opt.Viewer, "viewer", viewer.DefaultURL, "the `URL` of the Firefox Profiler")
	flags.StringVar(&opt.Addr, "listen", "127.0.0.1:0", "the `address` to serve the profile on")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := viewer.CheckURL(opt.Viewer); err != nil {
			return usageError{err}
		}
		if _, _, err := net.SplitHostPort(opt.Addr); err != nil {
			return usagef("--listen %s: want a host and a port, such as 127.0.0.1:8080", opt.Addr)
		}
		dir, err := os.MkdirTemp("", "spanmark-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		path := filepath.Join(dir, "profile.json.gz")
		kind := output.Kind{Format: output.Gecko, Compression: ".gz"}
		if err := out.writeFile(cmd.Context(), path, kind, names); err != nil {
			return err
		}
		server, err := viewer.Serve(path, opt)
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }()
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), server.Link()); err != nil {
			return err
		}
		a.say("serving %s until Ctrl-C; if the link does not work, drop %s on %s",
			termtext.Count(out.spans, "span"), path, opt.Viewer)
		a.await(cmd.Context(), server, !*noOpen)
		return nil
	}
	return cmd
}

// await opens the browser if asked to, and waits for Ctrl-C.
func (a *app) await(ctx context.Context, server *viewer.Server, open bool) {
	opened := make(chan error, 1)
	if open {
		// Some browsers return only when they are closed.
		go func() { opened <- a.browse(server.Link()) }()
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
