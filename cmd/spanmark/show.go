package main

import (
	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/waterfall"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show IN...",
		Short: "Draw traces as waterfalls in the terminal",
		Long: `Show draws the five slowest traces, or those that --trace or --slowest choose. It
marks the critical path and errors, and folds repeated siblings. Of a large trace
it keeps the rows that are long, critical or in trouble. Below the longest part of
the critical path, and below each failure, it gives the events and attributes
that tell most.`,
		Example: `  spanmark show --slowest 1 traces.jsonl
  spanmark show --trace 4bf92f35 --all recordings/
  spanmark show --details --span 'SELECT *' --slowest 1 traces.jsonl
  spanmark show --errors --budget 'GET /checkout=250ms' traces.jsonl`,
		Args: needInputs,
	}
	ans, flags := a.newAnswers(cmd), cmd.Flags()
	opt := waterfall.Options{Traces: 5, Rows: waterfall.UsualRows}
	all := flags.Bool("all", false, "draw every trace, and give each span a row")
	flags.Var(count[int]{&opt.Rows}, "rows", "about how many rows a trace may take")
	details := flags.Bool("details", false,
		"print the ids, attributes, events, links and stacks of each span, or of those that --span names")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		opt.FailedFirst, opt.Links = ans.filter.Errors, ans.indexLinks()
		if *details {
			opt.Details = ans.chosenSpans()
		}
		tree, verdicts, err := ans.judged(cmd, names)
		if err != nil {
			return err
		}
		if opt.Unfold = *all; *all || ans.filter.Slowest > 0 || len(ans.filter.IDs) > 0 {
			opt.Traces = 0
		}
		if *all && !flags.Changed("rows") {
			opt.Rows = 0
		}
		return waterfall.Write(ans.page(cmd), tree, verdicts, opt)
	}
	return cmd
}
