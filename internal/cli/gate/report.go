package gate

import (
	"fmt"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// JudgeReport returns an error for a condition or a budget that applies to nothing.
func JudgeReport(
	conditions []Condition, side *compare.Side, budgets []slowphase.Budget, judged slowphase.Result,
) (v Verdict, err error) {
	for i, budget := range budgets {
		if judged.Matched[i] == 0 {
			return v, fmt.Errorf("--fail-on: the budget for %q applies to no span", budget.Name)
		}
	}
	for _, condition := range conditions {
		if condition.figure == budgetFigure {
			err = v.addBudgets(condition, budgets, judged)
		} else {
			err = v.addKinds(condition, side)
		}
		if err != nil {
			return v, err
		}
	}
	return v, nil
}

func (v *Verdict) addKinds(c Condition, side *compare.Side) error {
	var names []compare.Name
	isMatched := false
	for _, kind := range side.Kinds() {
		names = append(names, kind.Name)
		if !c.appliesTo(kind.Name) {
			continue
		}
		isMatched = true
		f, percent := side.Figures(kind), percentiles[c.figure]
		if percent > 0 && float64(f.Percentile(percent)) > c.limit {
			value := page.Duration(f.Percentile(percent))
			v.Breaches = append(v.Breaches, c.sentence(kind.Name, "%s is %s", c.figure, value))
		} else if percent == 0 && c.isExceededBy(f.Failed, f.Count) {
			v.Breaches = append(v.Breaches, c.sentence(kind.Name, "%s failed", outOf(f.Failed, f.Count, "request")))
		}
	}
	if !isMatched {
		return c.matchesNothing("kind of request", names)
	}
	return nil
}

// addBudgets judges each budget by itself. A condition's name is matched against the budget's.
func (v *Verdict) addBudgets(c Condition, budgets []slowphase.Budget, judged slowphase.Result) error {
	var names []compare.Name
	isMatched := false
	for i, budget := range budgets {
		names = append(names, compare.Name{Name: budget.Name})
		if !c.appliesTo(names[i]) {
			continue
		}
		isMatched = true
		if c.isExceededBy(judged.Over[i], judged.Matched[i]) {
			over := outOf(judged.Over[i], judged.Matched[i], "span")
			v.Breaches = append(v.Breaches, fmt.Sprintf("%s: %s: %s ran over", c, budget.Name, over))
		}
	}
	if !isMatched {
		return c.matchesNothing("--budget", names)
	}
	return nil
}

func outOf(some, all int, noun string) string {
	return termtext.Number(some) + " of " + termtext.Count(all, noun)
}
