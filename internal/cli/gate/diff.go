package gate

import (
	"fmt"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// JudgeDiff returns an error for a condition that would pass for want of requests to compare.
func JudgeDiff(conditions []Condition, c *compare.Comparison) (v Verdict, err error) {
	for _, condition := range conditions {
		var inBoth []compare.Name
		var matched []*compare.KindChange
		for _, kind := range c.Kinds {
			if isInBoth(kind) {
				inBoth = append(inBoth, kind.Path.Name)
			}
			if !condition.appliesTo(kind.Path.Name) {
				continue
			}
			matched = append(matched, kind)
			if isInBoth(kind) {
				v.addChange(condition, kind)
			}
		}
		if !slices.ContainsFunc(matched, isInBoth) {
			return v, condition.matchesNothing("kind of request that both inputs have", inBoth)
		}
		if gap := condition.gapIn(c, matched); gap != nil && len(v.Breaches) == 0 {
			return v, gap
		}
	}
	return v, nil
}

func isInBoth(kind *compare.KindChange) bool { return kind.Before.Count > 0 && kind.After.Count > 0 }

// gapIn returns an error if a regression could hide among the matched kinds that cannot be judged.
func (c Condition) gapIn(comparison *compare.Comparison, matched []*compare.KindChange) error {
	if gone, added := comparison.Replacement(matched); gone != nil {
		return fmt.Errorf("--fail-on %q: %q is gone and %q is new, so neither can be judged; "+
			"to pass over them, name the kinds to judge, as in 'NAME:p95>10%%'",
			c, gone.Path.Name.Name, added.Path.Name.Name)
	}
	if _, _, isMost := comparison.Unjudged(matched); isMost {
		return fmt.Errorf("--fail-on %q: too few requests to tell a change from chance; "+
			"record some twenty of a kind on each side, and keep ids out of the names of roots", c)
	}
	return nil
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
