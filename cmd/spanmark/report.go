package main

import (
	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

// keepCalls undoes the rule that drops short calls, so that the function table counts all.
const keepCalls = "rules: [{id: all calls, match: {type: function}, drop: false}]"

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report IN...",
		Short: "Say where the time went",
		Long: `Report gives the count, errors, total and self time, percentiles and share of the
critical path for each service and span name, then the errors by where they began,
the slowest traces and the unfinished spans. Where the input has them, it adds the
phases to blame for spans over budget, functions with their callers, and class
loaders.`,
		Example: `  spanmark report traces.jsonl
  spanmark report --by db.query.text --where http.route=/checkout traces.jsonl
  spanmark report --budget 'GET /checkout=250ms' recordings/
  spanmark report --symbols ./server xray-log.server.a1B2c3
  spanmark report --json traces.jsonl | jq '.operations[0]'`,
		Args: needInputs,
	}
	ans, flags, top := a.newAnswers(cmd), cmd.Flags(), 20
	asJSON := flags.Bool("json", false, "print one JSON object, with every row of the tables")
	all := flags.Bool("all", false, "list every row, trace and unfinished span")
	flags.Var(count[int]{&top}, "top", "most rows in a table")
	by := flags.String("by", "", "group the spans by the attribute with this `key`, in place of service and name")

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if *all && flags.Changed("top") {
			return usagef("--all lists every row; give --all or --top")
		}
		if ans.options.Rules, err = ruleyaml.Parse([]byte(keepCalls)); err != nil {
			return err
		}
		opt := report.Options{Traces: 5, Unfinished: top, FailedFirst: ans.filter.Errors, By: *by}
		if *asJSON {
			opt.Links = ans.indexLinks()
		}
		tree, verdicts, err := ans.judged(cmd, names)
		if err != nil {
			return err
		}
		if *by != "" && !tree.HasKey(*by) {
			a.warn("--by: no attribute has the key %q; show --details lists the keys", *by)
		}
		switch {
		case *all:
			opt.Traces, opt.Unfinished, top = 0, 0, 0
		case flags.Changed("top"):
			opt.Traces = top
		case ans.filter.Slowest > 0:
			opt.Traces = ans.filter.Slowest
		}
		if *asJSON {
			opt.Unfinished = 0
			return report.New(tree, verdicts, opt).WriteJSON(ans.output(cmd))
		}
		return report.New(tree, verdicts, opt).WriteText(ans.page(cmd), top)
	}
	return cmd
}
