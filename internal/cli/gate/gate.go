// Package gate reads the conditions of --fail-on, and says which of them an input or a comparison meets.
package gate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/glob"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Condition is written as [NAME:]FIGURE>LIMIT.
type Condition struct {
	text string
	// name is a pattern, or empty for all.
	name   string
	figure string
	limit  float64
	unit   unit
}

func (c Condition) String() string { return c.text }

type unit uint8

const (
	count unit = iota
	share
	nanoseconds
)

const (
	errorsFigure = "errors"
	budgetFigure = "over-budget"
)

var percentiles = map[string]int{"p50": 50, "p95": 95, "p99": 99}

// ParseForDiff takes a condition on a change.
func ParseForDiff(text string) (Condition, error) {
	c, err := parse(text)
	isValid := percentiles[c.figure] > 0 && c.unit != count || c.figure == errorsFigure && c.unit == share
	if err != nil || !isValid {
		return c, errors.New("want p50, p95, p99 or errors, and the most that it may grow by, such as " +
			"'p95>10%', 'GET /cart:p99>50ms' or 'errors>1%'; the shell needs the quotes")
	}
	return c, nil
}

// ParseForReport takes a condition on the figures of one input.
func ParseForReport(text string) (Condition, error) {
	c, err := parse(text)
	isCounted := c.figure == errorsFigure || c.figure == budgetFigure
	isValid := percentiles[c.figure] > 0 && c.unit == nanoseconds || isCounted && c.unit != nanoseconds
	if err != nil || !isValid {
		return c, errors.New("want over-budget, errors, p50, p95 or p99, and its limit, such as " +
			"'over-budget>0', 'errors>1%' or 'GET /cart:p95>250ms'; the shell needs the quotes")
	}
	return c, nil
}

// cutLast cuts at the last separator, since a name may hold any. Without one, all is after it.
func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	return strings.TrimSpace(text[:max(i, 0)]), strings.TrimSpace(text[i+1:])
}

func parse(text string) (c Condition, err error) {
	subject, limit := cutLast(text, ">")
	c.text = text
	c.name, c.figure = cutLast(subject, ":")
	c.figure = strings.ToLower(c.figure)
	if percent, isShare := strings.CutSuffix(limit, "%"); isShare {
		c.limit, err = strconv.ParseFloat(strings.TrimSpace(percent), 64)
		c.limit, c.unit = c.limit/100, share
	} else if c.limit, err = strconv.ParseFloat(limit, 64); err != nil {
		var d time.Duration
		d, err = time.ParseDuration(limit)
		c.limit, c.unit = float64(d), nanoseconds
	}
	if err == nil && (c.limit < 0 || math.IsNaN(c.limit) || math.IsInf(c.limit, 0)) {
		err = strconv.ErrRange
	}
	return c, err
}

// appliesTo matches a span's name, alone or after its service and a space.
func (c Condition) appliesTo(n compare.Name) bool {
	matches := glob.Any(c.name)
	return c.name == "" || matches(n.Name) || matches(n.Service+" "+n.Name)
}

// isExceededBy takes a count, and what it is a part of.
func (c Condition) isExceededBy(some, all int) bool {
	if c.unit == share {
		return float64(some) > c.limit*float64(all)
	}
	return float64(some) > c.limit
}

func (c Condition) matchesNothing(what string, names []compare.Name) error {
	const most = 10
	var quoted []string
	for _, n := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(n.Name))
	}
	if len(names) > most {
		quoted = append(quoted, "…")
	}
	if len(names) == 0 {
		return fmt.Errorf("--fail-on %q matches nothing: there is no %s", c, what)
	}
	return fmt.Errorf("--fail-on %q matches no %s; there are %s", c, what, strings.Join(slices.Compact(quoted), ", "))
}

// A Verdict is what some conditions came to.
type Verdict struct {
	// Breaches has a sentence for each time that a condition is met. Doubts has those that chance may explain.
	Breaches, Doubts []string
}

// Err returns an error if any condition is met.
func (v Verdict) Err() error {
	if len(v.Breaches) == 0 {
		return nil
	}
	return fmt.Errorf("the gate fails on %s", termtext.Count(len(v.Breaches), "figure"))
}

func (c Condition) sentence(n compare.Name, format string, args ...any) string {
	return fmt.Sprintf("%s: %s in %s: %s", c, n.Name, n.Service, fmt.Sprintf(format, args...))
}
