package diff

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// This file puts findings into sentences.

func words(text string) page.Text { return page.Plain.Text(text) }

func kindText(n compare.Name) page.Text { return page.Bold.Text(n.Name) }

// Headlines answer in a few sentences: what changed the most, why, and who is to blame.
func (d *Diff) Headlines() (lines []page.Text) {
	switch {
	case !slices.ContainsFunc(d.Kinds, func(k Kind) bool { return k.Before.Count > 0 && k.After.Count > 0 }):
		lines = append(lines, words("The two inputs have no kind of request in common."))
	case len(d.Findings) > 0 && d.Findings[0].found.IsRegression():
		lines = d.Findings[0].headlines()
	case len(d.Findings) > 0:
		lines = append(d.Findings[0].headlines(), d.allClear("is slower or fails more, beyond chance")...)
	case !slices.ContainsFunc(d.Comparison.Kinds, d.Comparison.CanBeJudged):
		lines = append(lines, words("There are too few requests to tell a change from chance."))
	default:
		lines = d.allClear("changed by more than chance explains")
	}
	if len(d.Suspects) == 0 {
		return lines
	}
	first := d.Suspects[0]
	switch {
	case first.Sure:
		return append(lines, slices.Concat(words("The first suspect is "), page.Bold.Text(first.Service), words(".")))
	case first.Evidence[0].Factor >= worthALook:
		return append(lines, slices.Concat(words("It may be chance, but look at "),
			page.Bold.Text(first.Service), words(". "+first.Evidence[0].Sentence)))
	}
	return lines
}

// allClear says that no kind of request meets a predicate, and first what could not be compared.
func (d *Diff) allClear(predicate string) []page.Text {
	c := d.Comparison
	if gone, added := c.Replacement(c.Kinds); gone != nil {
		return []page.Text{
			slices.Concat(kindText(added.Path.Name), words(" may be "), kindText(gone.Path.Name),
				words(fmt.Sprintf(" renamed: its p50 is %s, against %s.",
					page.Duration(added.After.P50), page.Duration(gone.Before.P50)))),
			words("No other kind of request " + predicate + "."),
		}
	}
	if before, after, isMost := c.Unjudged(c.Kinds); isMost {
		gap := fmt.Sprintf("Most requests are of kinds too rare to compare: %s before, and %s after.",
			termtext.Number(before), termtext.Number(after))
		return []page.Text{words(gap), words("No other kind of request " + predicate + ".")}
	}
	return []page.Text{words("No kind of request " + predicate + ".")}
}

// worthALook is the factor from which a slowdown that may be chance is mentioned all the same.
const worthALook = 10

func (f Finding) headlines() []page.Text {
	if f.found.IsAboutMix() {
		return []page.Text{slices.Concat(words("The mix of requests changed. "), f.sentence())}
	}
	lines := []page.Text{kindHeadline(f.found)}
	if f.Path != nil {
		lines = append(lines, f.sentence())
	}
	if len(f.Traits) > 0 {
		lines = append(lines, f.traitSentence())
	}
	return lines
}

// kindHeadline gives the figure of the finding's kind that moved the most its way.
func kindHeadline(f *compare.Finding) page.Text {
	before, after := f.Kind.Before, f.Kind.After
	kind := kindText(f.Kind.Path.Name)
	if f.Change == compare.Failing || f.Change == compare.FailingLess {
		return slices.Concat(kind, words(fmt.Sprintf(" fails in %s of requests, and did in %s.",
			page.Percent(after.FailedShare()), page.Percent(before.FailedShare()))))
	}
	moved := func(percent int) float64 {
		ratio := math.Log(float64(after.Percentile(percent)+1) / float64(before.Percentile(percent)+1))
		if f.IsRegression() {
			return ratio
		}
		return -ratio
	}
	// The median is the surest, so another must have moved clearly more.
	percent := 50
	for _, other := range []int{95, 99} {
		if moved(other) > 1.5*max(moved(percent), 0) {
			percent = other
		}
	}
	verdict := page.Red.Text(" is slower")
	switch {
	case moved(percent) < 0.02:
		verdict = words(" takes about as long")
	case !f.IsRegression():
		verdict = page.Cyan.Text(" is faster")
	}
	return slices.Concat(kind, verdict, words(fmt.Sprintf(": p%d went from %s to %s.",
		percent, page.Duration(before.Percentile(percent)), page.Duration(after.Percentile(percent)))))
}

func nanos(n float64) string { return page.Duration(time.Duration(min(n, math.MaxInt64/2))) }

func calls(n float64) string {
	if n == 1 {
		return "once"
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) + " times"
}

// sentence says what differs.
func (f Finding) sentence() page.Text {
	subject := kindText(f.Name)
	if f.Path != nil {
		subject = f.Text()
	}
	isAboutTime := f.Change == compare.Slower || f.Change == compare.Faster
	if isAboutTime && f.Path != nil && f.found.Path.IsEdge() {
		subject = slices.Concat(words("The edge "), subject)
	}
	return slices.Concat(subject, words(" "+f.predicate()+"."))
}

func (f Finding) predicate() string {
	if f.found.IsAboutMix() {
		return f.mixPredicate()
	}
	var some string
	if f.InTail && f.found.IsRegression() {
		some = " in " + page.Percent(f.found.Affected) + " of requests"
	} else if f.InTail {
		some = " in " + page.Percent(f.found.Affected) + " of requests before"
	}
	switch f.Change {
	case compare.Slower:
		return fmt.Sprintf("is slower%s: %s, up from %s", some, nanos(f.After), nanos(f.Before))
	case compare.Faster:
		return fmt.Sprintf("is faster: %s, down from %s%s", nanos(f.After), nanos(f.Before), some)
	case compare.New:
		return fmt.Sprintf("is new: it is called %s%s", calls(f.After), some)
	case compare.Gone:
		return fmt.Sprintf("is gone: it was called %s%s", calls(f.Before), some)
	case compare.MoreOften:
		return fmt.Sprintf("is called more often%s: %s, up from %s", some, calls(f.After), calls(f.Before))
	case compare.LessOften:
		return fmt.Sprintf("is called less often: %s, down from %s%s", calls(f.After), calls(f.Before), some)
	case compare.Failing, compare.FailingLess:
	}
	return fmt.Sprintf("fails in %s of the requests that reach it, and did in %s",
		page.Percent(f.After), page.Percent(f.Before))
}

func (f Finding) mixPredicate() string {
	before, after := page.Percent(f.Before), page.Percent(f.After)
	switch f.Change {
	case compare.New:
		return "is new, and " + after + " of all requests"
	case compare.Gone:
		return "is gone, and was " + before + " of all requests"
	default:
		return "is " + after + " of all requests, and was " + before
	}
}

func (f Finding) traitSentence() page.Text {
	trait := f.Traits[0]
	return slices.Concat(words("Of the requests that it affects, "+page.Percent(trait.Share)+" have "), trait.Text(),
		words(", against "+page.Percent(trait.ShareOfOthers)+" of the others."))
}

func placeSentence(e compare.Evidence) string {
	where := "in " + e.Place.Service
	if e.Place.Callee != "" {
		where = "between " + e.Place.Service + " and " + e.Place.Callee
	}
	factor := strconv.FormatFloat(e.Factor, 'f', 1, 64)
	if e.Factor >= 10 {
		factor = termtext.Number(int64(min(e.Factor, math.MaxInt64/2)))
	}
	return fmt.Sprintf("Time %s is %s times what it was, or %s more for a request that passes there.",
		where, factor, page.Duration(e.Extra))
}
