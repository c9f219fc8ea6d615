package gate

import (
	"fmt"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// JudgeDiff returns an error for a condition that no kind of request could meet.
func JudgeDiff(conditions []Condition, c *compare.Comparison) (v Verdict, err error) {
	for _, condition := range conditions {
		var inBoth []compare.Name
		var isMatched, isJudged bool
		for _, kind := range c.Kinds {
			if kind.Before.Count == 0 || kind.After.Count == 0 {
				continue
			}
			inBoth = append(inBoth, kind.Path.Name)
			if condition.appliesTo(kind.Path.Name) {
				isMatched, isJudged = true, isJudged || c.CanBeJudged(kind)
				v.addChange(condition, kind)
			}
		}
		switch {
		case !isMatched:
			return v, condition.matchesNothing("kind of request that both inputs have", inBoth)
		case !isJudged && len(v.Breaches) == 0:
			return v, fmt.Errorf("--fail-on %q: too few requests to tell a change from chance; "+
				"record some twenty of a kind on each side", condition)
		}
	}
	return v, nil
}

func (v *Verdict) addChange(c Condition, kind *compare.KindChange) {
	var isOver, isSure bool
	var before, after string
	if percent := percentiles[c.figure]; percent > 0 {
		isOver = c.hasGrown(kind, percent)
		isSure = kind.IsSurelySlower(percent, c.hasGrown(kind, 50))
		before, after = page.Duration(kind.Before.Percentile(percent)), page.Duration(kind.After.Percentile(percent))
	} else {
		isOver = kind.After.FailedShare()-kind.Before.FailedShare() > c.limit
		isSure = kind.IsSurelyFailing()
		before, after = page.Percent(kind.Before.FailedShare()), page.Percent(kind.After.FailedShare())
	}
	sentence := c.sentence(kind.Path.Name, "%s went from %s to %s", c.figure, before, after)
	if isOver && isSure {
		v.Breaches = append(v.Breaches, sentence)
	} else if isOver {
		v.Doubts = append(v.Doubts, sentence+", which chance can explain")
	}
}

func (c Condition) hasGrown(kind *compare.KindChange, percent int) bool {
	before, after := float64(kind.Before.Percentile(percent)), float64(kind.After.Percentile(percent))
	if c.unit == share {
		return after-before > c.limit*before
	}
	return after-before > c.limit
}
