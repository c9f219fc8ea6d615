package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/inspect"
	"github.com/spanmark/spanmark/internal/input"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect IN...",
		Short: "Say what a file is and holds, and where it is damaged",
		Long:  "Inspect describes each input by itself: its format, its spans, what was lost, and any damage.",
		Example: `  spanmark inspect traces.jsonl
  spanmark inspect --json --strict recordings/
  spanmark inspect --records crash.spanmark | less`,
		Args: needInputs,
	}
	ins := inspector{inputs: &inputs{app: a}}
	ins.readFlags(cmd)
	cmd.Flags().BoolVar(&ins.json, "json", false, "print a JSON object for each input")
	cmd.Flags().BoolVar(&ins.records, "records", false, "also list each record of a recording")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if ins.json && ins.records {
			return usagef("records are listed as text; give --json or --records")
		}
		ins.out = cmd.OutOrStdout()
		return ins.all(cmd.Context(), names)
	}
	return cmd
}

type inspector struct {
	*inputs
	json, records bool
	out           io.Writer
}

func (ins *inspector) all(ctx context.Context, names []string) error {
	entries, err := ins.prepare(names)
	if err != nil {
		return err
	}
	defer ins.app.stopProgress()
	found, markers := false, int64(0)
	for _, entry := range entries {
		report, err := ins.read(ctx, entry.Name)
		if report != nil {
			found = true
			if report.Markers != nil {
				markers += report.Markers.Total
			}
			if err := ins.write(report); err != nil {
				return err
			}
		}
		if err != nil && (ctx.Err() != nil || !ins.passOver(entry, input.Summary{Name: entry.Name}, err)) {
			return err
		}
	}
	if !found {
		return noSpans(names)
	}
	ins.warnOfIdleRules(markers)
	return nil
}

func (ins *inspector) read(ctx context.Context, name string) (*inspect.Report, error) {
	f, err := input.Open(ctx, name, ins.options)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if ins.records && f.Format.Name != input.Recording {
		return nil, fmt.Errorf("%s: --records needs a recording, not this %s", f.Name, f.Format.Title)
	}
	return inspect.Read(f, ins.options)
}

func (ins *inspector) write(report *inspect.Report) error {
	ins.app.bar.clear()
	if report.Damaged {
		ins.damaged(report.Name)
	}
	if ins.json {
		return report.WriteJSON(ins.out)
	}
	if err := report.WriteText(ins.out); err != nil || !ins.records {
		return err
	}
	return report.Recording.WriteRecords(ins.out)
}
