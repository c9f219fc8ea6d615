package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/inspect"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect IN...",
		Short: "Say what a file is and holds, and where it is damaged",
		Long:  "Inspect describes each input by itself: its format, its spans, what was lost, and any damage.",
		Example: `  spanmark inspect traces.jsonl
  spanmark inspect --json --strict recordings/`,
		Args: needInputs,
	}
	in := &inputs{app: a}
	in.readFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object for each input")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		write := (*inspect.Report).WriteText
		if *asJSON {
			write = (*inspect.Report).WriteJSON
		}
		entries, err := in.prepare(names)
		if err != nil {
			return err
		}
		defer a.stopProgress()
		found := false
		for _, entry := range entries {
			report, err := in.inspect(cmd.Context(), entry.Name)
			sum := input.Summary{Name: entry.Name}
			if report != nil {
				found, sum.Damaged = true, report.Damaged
				a.bar.clear()
				if err := write(report, cmd.OutOrStdout()); err != nil {
					return err
				}
				if report.Damaged {
					in.damaged(report.Name)
				}
			}
			if err != nil && (cmd.Context().Err() != nil || !in.passOver(entry, sum, err)) {
				return err
			}
		}
		if !found {
			return noSpans(names)
		}
		return nil
	}
	return cmd
}

func (in *inputs) inspect(ctx context.Context, name string) (*inspect.Report, error) {
	f, err := input.Open(ctx, name, in.options)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return inspect.Read(f, in.options)
}
