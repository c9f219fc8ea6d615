package main

import (
	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/hotspot"
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

// budgets holds the flags of the slow-phase analysis.
type budgets struct {
	app *app
	slowphase.Settings
}

func (a *app) newBudgets(cmd *cobra.Command) *budgets {
	b, flags := &budgets{app: a}, cmd.Flags()
	b.CausesIn = hotspot.Causes
	group(cmd, "Slow phase", func() {
		const usage = "name the phase to blame in spans that run over; " +
			"in `NAME=DURATION`, * matches any text (repeatable)"
		flags.Func("budget", usage, func(s string) error {
			budget, err := slowphase.ParseBudget(s)
			b.Budgets = append(b.Budgets, budget)
			return err
		})
		flags.StringArrayVar(&b.KindBy, "phase-by", nil,
			"name phases by the attribute with this `key`, where a span has it (repeatable)")
		flags.StringArrayVar(&b.Exclude, "phase-exclude", nil, "never blame the phase of this `name` (repeatable)")
		flags.StringArrayVar(&b.Waits, "phase-wait", nil,
			"the phase of this `name` waits for parallel tasks: name the longest (repeatable)")
	})
	return b
}

func (b *budgets) judge(tree *spantree.Tree) slowphase.Result {
	result := slowphase.New(b.Settings).Judge(tree)
	for i, spans := range result.Matched {
		if spans == 0 {
			b.app.warn("the budget for %q applies to no span; report lists their names", b.Budgets[i].Name)
		}
	}
	if result.Skipped > 0 {
		b.app.warn("no verdict on %s over budget, in a long chain of spans that outlast their parents; "+
			"give the budget to fewer of them",
			termtext.Count(result.Skipped, "span"))
	}
	return result
}

// annotateByBudgets adds the flags, and has the verdicts put on the spans that go out.
func (out *outputs) annotateByBudgets(cmd *cobra.Command) {
	b := out.app.newBudgets(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		hidden := redact.Keys(out.redact)
		for _, key := range b.KindBy {
			if hidden != nil && hidden(key) {
				return usagef("--phase-by %s would copy into verdicts what --redact hides", key)
			}
		}
		if hidden != nil && (hidden(marker.KeyStack) || hidden(marker.KeyWait)) {
			b.CausesIn = nil // A cause quotes them.
		}
		if len(b.Budgets)+len(b.Exclude) > 0 {
			out.annotate = b.annotator
		}
		return nil
	}
}

func (b *budgets) annotator(tree *spantree.Tree) func(ptrace.Traces) {
	if hosts := len(tree.Shifts()); hosts > 0 {
		b.app.say("the verdicts allow for clock skew on %s; spans keep their times", termtext.Count(hosts, "host"))
	}
	return b.judge(tree).Annotator()
}
