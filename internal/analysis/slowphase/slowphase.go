// Package slowphase names the phase to blame for a span that ran over its
// budget.
//
// The phases of a span are the spans below it, each for the time in which the span
// could be waiting for it; see [spantree.Descent]. Their self times add up by kind,
// whatever their parents, and the largest sum is the verdict. The span's own self
// time competes as [Unattributed].
//
// Firefox's collections have phases without start times, which are attributes.
// They are judged in the same way, from those attributes alone.
package slowphase

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/glob"
)

// Unattributed is the phase that stands for the judged span's own time.
const Unattributed = "unattributed"

// A Budget is the time that some spans may take.
type Budget struct {
	// Name and Service are patterns, in which * matches any text. An empty
	// Service matches all.
	Name, Service string
	Limit         time.Duration
}

// ParseBudget reads NAME=DURATION. The name may hold equals signs.
func ParseBudget(text string) (Budget, error) {
	if i := strings.LastIndexByte(text, '='); i > 0 {
		if limit, err := time.ParseDuration(text[i+1:]); err == nil && limit > 0 {
			return Budget{Name: text[:i], Limit: limit}, nil
		}
	}
	return Budget{}, errors.New("want a span name and a duration above zero, such as 'GET /cart=250ms'")
}

// Settings say what is judged, and how. With none, only Firefox's GC slices are.
type Settings struct {
	// Budgets are tried in order. The first that matches a span is its budget.
	Budgets []Budget
	// KindBy lists keys of span or resource attributes. A span's kind is the
	// value of the first that it has, or else its name.
	KindBy []string
	// Exclude has patterns for the kinds that cannot be blamed.
	Exclude []string
	// Waits has patterns for the kinds that wait for parallel tasks. A wait
	// counts whole, and the spans below it do not compete.
	Waits []string
	// CausesIn, if set, says what the code of a span did, without that of its children.
	CausesIn func(spantree.Span) []Cause
}

// A Blame is a phase and its time.
type Blame struct {
	Phase string
	Time  time.Duration
	// Task is set if the phase is a wait. It is the longest single span below
	// the waits or, if there is none, beside the longest wait.
	Task     string
	TaskTime time.Duration
	// Cause is the function or the wait that took most of the phase, if one is known.
	Cause Cause
}

// A Verdict says why a span ran over its budget.
type Verdict struct {
	Span  spantree.Span
	Limit time.Duration
	// Budget is the index in [Settings.Budgets], or [OwnBudget].
	Budget int
	Blame
}

// OwnBudget is the [Verdict.Budget] of a span that carries its budget.
const OwnBudget = -1

// A Judge gives verdicts. It is safe for concurrent use.
type Judge struct {
	budgets         []budget
	kindBy          []string
	excluded, waits func(kind string) bool
	causesOf        func(spantree.Span) []Cause
}

type budget struct {
	name, service func(string) bool
	limit         time.Duration
}

// New returns a judge with the given settings.
func New(s Settings) *Judge {
	j := &Judge{kindBy: s.KindBy, excluded: glob.Any(s.Exclude...), waits: glob.Any(s.Waits...)}
	j.causesOf = s.CausesIn
	for _, b := range s.Budgets {
		if b.Service == "" {
			b.Service = "*"
		}
		j.budgets = append(j.budgets, budget{glob.Any(b.Name), glob.Any(b.Service), b.Limit})
	}
	return j
}

// budgetOf returns the index of the first budget that matches.
func (j *Judge) budgetOf(service, name string) (int, bool) {
	i := slices.IndexFunc(j.budgets, func(b budget) bool { return b.name(name) && b.service(service) })
	return i, i >= 0
}

// A Result holds the verdicts on a tree.
type Result struct {
	// Verdicts are in the tree's order.
	Verdicts []Verdict
	// Matched counts the spans that each of [Settings.Budgets] applied to.
	Matched []int
	// Over counts those of them that ran over.
	Over []int

	// Skipped counts the spans over budget that got no verdict. See [stepsPerSpan].
	Skipped int

	judge *Judge
}

// stepsPerSpan bounds the work on the spans below one that is judged. A span
// takes over the sums of the judged spans inside it, but must count afresh below
// one that outlasts it. So only a chain of those, deeper than this, can run out.
// The outermost span is judged even then.
const stepsPerSpan = 128

// Judge gives a verdict on each span of t that ran over its budget. Synthetic
// spans and waits have no budget.
func (j *Judge) Judge(t *spantree.Tree) Result {
	r := Result{Matched: make([]int, len(j.budgets)), Over: make([]int, len(j.budgets)), judge: j}
	var over []Verdict
	for s := range t.Spans() {
		if v, ok := j.overrun(s, r.Matched); ok {
			over = append(over, v)
			if v.Budget != OwnBudget {
				r.Over[v.Budget]++
			}
		}
	}
	for len(over) > 0 {
		outer, n := over[0].Span, 1
		for n < len(over) && over[n].Span.Index() <= outer.Index()+outer.Descendants() {
			n++
		}
		r.judgeNest(over[:n])
		over = over[n:]
	}
	return r
}

// overrun returns a verdict without its blame, if s ran over its budget.
func (j *Judge) overrun(s spantree.Span, matched []int) (v Verdict, over bool) {
	if i, ok := j.budgetOf(s.Service(), s.Name()); ok && !s.IsSynthetic() && !s.IsWait() {
		matched[i]++
		return Verdict{Span: s, Budget: i, Limit: j.budgets[i].limit}, s.Duration() > j.budgets[i].limit
	}
	gc, _ := collectionOf(s)
	return Verdict{Span: s, Budget: OwnBudget, Limit: gc.budget}, gc.long()
}

// judgeNest takes a span that ran over, and those below it that did.
func (r *Result) judgeNest(nest []Verdict) {
	w := walker{
		Judge:   r.judge,
		descent: spantree.NewDescent(nest[0].Span),
		done:    map[int]*tally{},
		beside:  map[int]task{},
	}
	allowed, first := stepsPerSpan*nest[0].Span.Descendants(), len(r.Verdicts)
	for i, v := range slices.Backward(nest) {
		if gc, ok := collectionOf(v.Span); ok {
			v.Blame = gc.blame(w.excluded)
		} else if w.steps <= allowed || i == 0 {
			v.Blame = w.blame(v.Span)
		} else {
			r.Skipped++
			continue
		}
		r.Verdicts = append(r.Verdicts, v)
	}
	slices.Reverse(r.Verdicts[first:])
}
