package main

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanmark/spanmark/internal/atomicfile"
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
	*answers
	path, by            string
	asJSON, asHTML, all bool
	top                 int
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report IN...",
		Short: "Say where the time went",
		Long: `Report gives the count, errors, total and self time, percentiles and share of the
critical path for each service and span name, then the errors by where they began,
the slowest traces and the unfinished spans. Where the input has them, it adds the
phases to blame for spans over budget, functions with their callers, and class
loaders.

The name given to -o chooses the format, unless --html or --json does:

  .html, .htm    one page that needs no network, with histograms and waterfalls too
  .json          what --json prints
  .txt, .log     the text, as does a name with no extension`,
		Example: `  spanmark report traces.jsonl
  spanmark report -o report.html traces.jsonl
  spanmark report --by db.query.text --where http.route=/checkout traces.jsonl
  spanmark report --budget 'GET /checkout=250ms' recordings/
  spanmark report --symbols ./server xray-log.server.a1B2c3
  spanmark report --json traces.jsonl | jq '.operations[0]'`,
		Args: needInputs,
	}
	r, flags := &reporter{answers: a.newAnswers(cmd), top: 20}, cmd.Flags()
	flags.StringVarP(&r.path, "output", "o", "-", "the `file` to write, or - for standard output")
	flags.BoolVar(&r.asJSON, "json", false, "write one JSON object, with every row of the tables")
	flags.BoolVar(&r.asHTML, "html", false, "write one HTML page, whatever the name of the output")
	flags.BoolVar(&r.all, "all", false, "list every row, trace and unfinished span")
	flags.Var(count[int]{&r.top}, "top", "most rows in a table")
	flags.StringVar(&r.by, "by", "", "group the spans by the attribute with this `key`, in place of service and name")
	cmd.RunE = r.run
	return cmd
}

func (r *reporter) run(cmd *cobra.Command, names []string) error {
	if r.all && cmd.Flags().Changed("top") {
		return usagef("--all lists every row; give --all or --top")
	}
	format, err := r.format()
	if err != nil {
		return err
	}
	if r.options.Rules, err = ruleyaml.Parse([]byte(keepCalls)); err != nil {
		return err
	}
	if r.path == "-" || r.path == "/dev/stdout" {
		return r.write(cmd, names, format, r.output(cmd), r.page(cmd))
	}
	if err := r.refuseInput(r.path, names); err != nil {
		return err
	}
	err = atomicfile.Write(r.path, 0o666, func(w io.Writer) error {
		w = watched{cmd.Context(), w, func(int) {}}
		return r.write(cmd, names, format, w, termpage.New(w, cmp.Or(r.width, usualWidth), false))
	})
	if err == nil {
		r.app.say("wrote the report to %s as %s", r.path, format)
	}
	return err
}

func (r *reporter) format() (output.ReportFormat, error) {
	var chosen output.ReportFormat
	switch {
	case r.path == "":
		return "", usagef("the name of the output is empty; give -o FILE, or -o - for standard output")
	case r.asJSON && r.asHTML:
		return "", usagef("give --html or --json")
	case r.asJSON:
		chosen = output.JSON
	case r.asHTML:
		chosen = output.HTML
	}
	format, err := output.ChooseReport(r.path, chosen)
	if err != nil {
		return "", usageError{err}
	}
	return format, nil
}

// write reads the inputs and writes their report to w. Text goes there by way of textPage.
func (r *reporter) write(
	cmd *cobra.Command, names []string, format output.ReportFormat, w io.Writer, textPage *termpage.Page,
) error {
	opt, top := report.Options{Traces: 5, Unfinished: r.top, FailedFirst: r.filter.Errors, By: r.by}, r.top
	switch {
	case r.all:
		opt.Traces, opt.Unfinished, top = 0, 0, 0
	case cmd.Flags().Changed("top"):
		opt.Traces = top
	case r.filter.Slowest > 0:
		opt.Traces = r.filter.Slowest
	}
	if format != output.Text {
		opt.Links = r.indexLinks()
	}
	tree, verdicts, err := r.judged(cmd, names)
	if err != nil {
		return err
	}
	if r.by != "" && !tree.HasKey(r.by) {
		r.app.warn("--by: no attribute has the key %q; show --details lists the keys", r.by)
	}
	switch format {
	case output.JSON:
		opt.Unfinished = 0
		return report.New(tree, verdicts, opt).WriteJSON(w)
	case output.HTML:
		page := htmlpage.Options{Options: opt, Top: top, Remarks: r.remarks(cmd)}
		// A file may be named after a value that is to be hidden.
		if len(r.redact) == 0 {
			page.Title = fileNames(names)
		}
		return htmlpage.WriteReport(w, tree, verdicts, page)
	}
	return report.New(tree, verdicts, opt).WriteText(textPage, top)
}

// remarks tell the reader of a page what only its maker saw: the warnings and the command
// line. They name no value of a flag, which may be private.
func (r *reporter) remarks(cmd *cobra.Command) (remarks []string) {
	if r.sawDamage {
		remarks = append(remarks, "A part of the input was damaged or not understood, so spans may be missing.")
	}
	var filters []string
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(f.Annotations[groupKey], "Filter flags") {
			filters = append(filters, "--"+f.Name)
		}
	})
	if len(filters) > 0 {
		remarks = append(remarks, "Only the traces chosen by "+strings.Join(filters, " and ")+" are counted.")
	}
	if len(r.redact) > 0 {
		remarks = append(remarks, "This page was made with --redact.")
	}
	return remarks
}
