package main

import (
	"io"
	"strconv"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/otlp/redact"
)

const (
	// widest is the most columns that a page takes.
	widest = 1000
	// usualWidth is the width of a page that goes to no terminal.
	usualWidth = 120
)

// answers holds the flags of the commands that explain spans: report, show and diff.
type answers struct {
	*inputs
	budgets *budgets
	width   int
}

func (a *app) newAnswers(cmd *cobra.Command) *answers {
	ans := a.newPlainAnswers(cmd)
	ans.budgets = a.newBudgets(cmd)
	return ans
}

// newPlainAnswers is for a command that has no budgets.
func (a *app) newPlainAnswers(cmd *cobra.Command) *answers {
	ans := &answers{inputs: a.newInputs(cmd)}
	cmd.Flags().Var(bounded{count[int]{&ans.width}, termpage.MinWidth, widest}, "width",
		"fit n columns (default: the terminal's, $COLUMNS, or 120)")
	return ans
}

// judged returns the tree of the inputs, and the verdicts on its spans.
func (ans *answers) judged(cmd *cobra.Command, names []string) (*spantree.Tree, []slowphase.Verdict, error) {
	tree, err := ans.tree(cmd.Context(), names)
	if err != nil {
		return nil, nil, err
	}
	return tree, ans.budgets.judge(tree).WithRecorded(tree), nil
}

// indexLinks returns an index that is filled as the inputs are read.
func (ans *answers) indexLinks() *explain.LinkIndex {
	links := &explain.LinkIndex{HideServices: ans.hidesServices()}
	if len(ans.redact) > 0 {
		// The redactor is made when the reading starts.
		links.HideInName = func(name string, at redact.Place) string { return ans.redactor.HideInName(name, at) }
	}
	ans.observe = links.Add
	return links
}

// chosenSpans returns a test for the spans that --span names, which is ready once the
// inputs are read. Like the filter, it goes by the names that spans had before --redact.
func (ans *answers) chosenSpans() func(spantree.Span) bool {
	if len(ans.redact) == 0 {
		return ans.filter.Spans.Has
	}
	// The kind tells apart the two sides of a call that share an id.
	type identity struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
		kind  ptrace.SpanKind
	}
	chosen := map[identity]bool{}
	ans.annotate = func(tree *spantree.Tree) func(ptrace.Traces) {
		for s := range tree.Spans() {
			if ans.filter.Spans.Has(s) {
				chosen[identity{s.TraceID(), s.ID(), s.Kind()}] = true
			}
		}
		return func(ptrace.Traces) {}
	}
	return func(s spantree.Span) bool { return chosen[identity{s.TraceID(), s.ID(), s.Kind()}] }
}

// output is standard output until Ctrl-C.
func (ans *answers) output(cmd *cobra.Command) io.Writer {
	return watched{cmd.Context(), cmd.OutOrStdout(), func(int) {}}
}

// page lays out text for standard output.
func (ans *answers) page(cmd *cobra.Command) *termpage.Page {
	a, width := ans.app, ans.width
	if width == 0 {
		width, _ = terminal(a.stdout)
	}
	if width == 0 {
		width, _ = strconv.Atoi(a.getenv("COLUMNS"))
	}
	if width <= 0 {
		width = usualWidth
	}
	return termpage.New(ans.output(cmd), min(width, widest), a.colored(a.stdout))
}
