package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/cli/gate"
	"github.com/spanmark/spanmark/internal/cli/htmlpage"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

// keepCalls undoes the rule that drops short calls, so that the function table counts all.
const keepCalls = "rules: [{id: all calls, match: {type: function}, drop: false}]"

// A reporter holds the flags of the report command.
type reporter struct {
	*document
	by         string
	conditions *[]gate.Condition
	// judgeGate is set once the inputs are read.
	judgeGate func() (gate.Verdict, error)
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report IN...",
		Short: "Say where the time went",
		Long: `Report gives the count, errors, total and self time, percentiles and share of the
critical path for each service and span name, then the errors by where they began,
the slowest traces and the unfinished spans. Where the input has them, it adds what
sets the slow and the failed requests apart, repeated calls and retries, the phases
to blame for spans over budget, functions with their callers, and class loaders.

The name given to -o chooses the format, unless --html or --json does:

  .html, .htm    one page that needs no network, with histograms and waterfalls too
  .json          what --json prints
  .txt, .log     the text, as does a name with no extension`,
		Example: `  spanmark report traces.jsonl
  spanmark report -o report.html traces.jsonl
  spanmark report --by db.query.text --where http.route=/checkout traces.jsonl
  spanmark report --budget 'GET /checkout=250ms' recordings/
  spanmark report --budget 'GET /checkout=250ms' --fail-on 'over-budget>1%' recordings/
  spanmark report --symbols ./server xray-log.server.a1B2c3
  spanmark report --json traces.jsonl | jq '.operations[0]'`,
		Args: needInputs,
	}
	r := &reporter{document: a.newAnswers(cmd).newDocument(cmd)}
	cmd.Flags().Lookup("all").Usage = "list every row, trace and unfinished span"
	cmd.Flags().StringVar(&r.by, "by", "",
		"group the spans by the attribute with this `key`, in place of service and name")
	r.conditions = gateFlag(cmd, gate.ParseForReport,
		"exit with 1 past a limit, as in 'over-budget>0', 'errors>1%' or 'GET /cart:p95>250ms'")
	cmd.RunE = r.run
	return cmd
}

func (r *reporter) run(cmd *cobra.Command, names []string) (err error) {
	if r.options.Rules, err = ruleyaml.Parse([]byte(keepCalls)); err != nil {
		return err
	}
	err = r.write(cmd, names, func(format output.ReportFormat, w io.Writer, textPage *termpage.Page) error {
		return r.fill(cmd, names, format, w, textPage)
	})
	if !mayJudge(err) || len(*r.conditions) == 0 {
		return err
	}
	return r.app.enforce(r.judgeGate())
}

// fill reads the inputs and writes their report.
func (r *reporter) fill(
	cmd *cobra.Command, names []string, format output.ReportFormat, w io.Writer, textPage *termpage.Page,
) error {
	opt := report.Options{Traces: 5, Unfinished: r.rows(), FailedFirst: r.filter.Errors, By: r.by}
	switch {
	case r.all || cmd.Flags().Changed("top"):
		opt.Traces = r.rows()
	case r.filter.Slowest > 0:
		opt.Traces = r.filter.Slowest
	}
	if format != output.Text {
		opt.Links = r.indexLinks()
	}
	tree, err := r.tree(cmd.Context(), names)
	if err != nil {
		return err
	}
	judged := r.budgets.judge(tree)
	verdicts := judged.WithRecorded(tree)
	r.judgeGate = func() (gate.Verdict, error) {
		return gate.JudgeReport(*r.conditions, compare.NewSide(tree, new(compare.Paths)), r.budgets.Budgets, judged)
	}
	if r.by != "" && !tree.HasKey(r.by) {
		r.app.warn("--by: no attribute has the key %q; show --details lists the keys", r.by)
	}
	switch format {
	case output.JSON:
		opt.Unfinished = 0
		return report.New(tree, verdicts, opt).WriteJSON(w)
	case output.HTML:
		page := r.pageOptions(cmd, fileNames(names))
		page.Options = opt
		return htmlpage.WriteReport(w, tree, verdicts, page)
	default:
		return report.New(tree, verdicts, opt).WriteText(textPage, r.rows())
	}
}
