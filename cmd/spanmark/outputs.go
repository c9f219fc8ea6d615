package main

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// outputs holds the flags of the commands that pass spans on: convert, send
// and view.
type outputs struct {
	*inputs
	maxLanes int
}

func (a *app) newOutputs(cmd *cobra.Command) *outputs {
	out := &outputs{inputs: a.newInputs(cmd), maxLanes: gecko.DefaultMaxLanes}
	out.annotateByBudgets(cmd)
	return out
}

func (out *outputs) profileFlags(cmd *cobra.Command) {
	cmd.Flags().Var(bounded{count[int]{&out.maxLanes}, 1, geckofile.MaxLanes}, "max-lanes",
		"most threads for a service's concurrent work in a profile")
}

// source is that of the inputs, redacted.
func (out *outputs) source(ctx context.Context, names []string) output.Source {
	return out.redacted(ctx, out.inputs.source(ctx, names))
}

// writeFile writes the inputs to path, whole or not at all.
func (out *outputs) writeFile(ctx context.Context, path string, kind output.Kind, names []string) error {
	if err := out.refuseInput(path, names); err != nil {
		return err
	}
	return atomicfile.Write(path, 0o666, func(w io.Writer) error { return out.write(ctx, w, kind, names) })
}

func (out *outputs) write(ctx context.Context, w io.Writer, kind output.Kind, names []string) error {
	out.analysed = kind.Format == output.Gecko
	a, src := out.app, out.source(ctx, names)
	defer a.stopProgress()
	// A profile is written after all is read, and gets a bar of its own.
	wrote := func(int) {}
	read := func(yield func(otlpdata.Batch) error) error {
		err := src(yield)
		a.startProgress("writing", -1)
		wrote = a.bar.add
		return err
	}
	w = watched{ctx, w, func(n int) { wrote(n) }}
	return kind.Write(w, read, out.profileOptions(names)...)
}

func (out *outputs) profileOptions(names []string) []gecko.Option {
	options := []gecko.Option{gecko.WithMaxLanes(out.maxLanes), gecko.WithTitle(title(names))}
	if out.keepSkew {
		options = append(options, gecko.WithoutSkewCorrection())
	}
	return options
}

// title names a profile.
func title(names []string) string { return cmp.Or(fileNames(names), "spanmark") }

// fileNames names the inputs in a file that people share, so it leaves out folders and hosts.
func fileNames(names []string) string {
	var bases []string
	for _, name := range names {
		if name != "-" && !input.IsURL(name) {
			bases = append(bases, filepath.Base(name))
		}
	}
	const most = 3
	if len(bases) > most {
		bases = append(bases[:most], "…")
	}
	return strings.Join(bases, ", ")
}
