package report

import (
	"slices"
	"strconv"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// This file has what sets some requests apart from the others, and the calls that they repeat.

// A Contrast says what sets the slowest or the failed requests of a kind apart from the rest.
type Contrast struct {
	Name
	// Group is "slowest" or "failed".
	Group    string  `json:"group"`
	Requests int     `json:"requests"`
	Others   int     `json:"others"`
	Traits   []Trait `json:"traits"`
}

// A Trait is a value of an attribute, or at least so many calls on a path.
type Trait struct {
	Service string `json:"service,omitempty"`
	Key     string `json:"key,omitempty"`
	Value   string `json:"value,omitempty"`
	CallPath
	AtLeast int `json:"at_least,omitzero"`
	// Share is that of the group which has it.
	Share         float64 `json:"share"`
	ShareOfOthers float64 `json:"share_of_others"`
	TraceID       string  `json:"trace_id"`
}

// A CallPath is the last steps from a root down to some spans. Earlier counts those that are left out.
type CallPath struct {
	Path    []compare.Step `json:"path,omitempty"`
	Earlier int            `json:"earlier_steps,omitzero"`
}

// NewCallPath takes nil for none.
func NewCallPath(p *compare.Path) CallPath {
	const mostSteps = 32
	steps, earlier := p.Steps(mostSteps)
	return CallPath{steps, earlier}
}

// Text names the last step, with its service and any callee.
func (p CallPath) Text() page.Text {
	last := p.Path[len(p.Path)-1]
	if last.IsEdge() {
		return slices.Concat(page.Plain.Text(last.Service+" → "+last.Callee.Service+" "), name(last.Callee.Name))
	}
	return slices.Concat(page.Plain.Text(last.Service+" "), name(last.Name.Name))
}

// Caller names the step before the last, which says where the calls are made. It is nil directly under the root.
func (p CallPath) Caller() page.Text {
	if len(p.Path) <= 2 {
		return nil
	}
	return page.Dim.Text(p.Path[len(p.Path)-2].Name.Name)
}

// NewTraits returns traits as they are reported.
func NewTraits(traits []compare.Trait) (list []Trait) {
	for _, t := range traits {
		list = append(list, Trait{
			Service: t.Service, Key: t.Key, Value: t.Value, CallPath: NewCallPath(t.Path), AtLeast: t.AtLeast,
			Share: t.Among, ShareOfOthers: t.AmongOthers, TraceID: traceID(t.Example.Root),
		})
	}
	return list
}

// Text says what the requests have.
func (t Trait) Text() page.Text {
	switch {
	case t.Path == nil:
		return slices.Concat(name(t.Key+"="+page.OneLine(t.Value)), words(" in "+t.Service))
	case t.AtLeast == 1:
		return slices.Concat(words("a call of "), t.CallPath.Text())
	}
	return slices.Concat(words(termtext.Number(t.AtLeast)+" or more calls of "), t.CallPath.Text())
}

func contrasts(side *compare.Side) (list []Contrast) {
	for _, c := range compare.Contrasts(side) {
		group := "slowest"
		if c.IsAboutFailures {
			group = "failed"
		}
		list = append(list, Contrast{Name(c.Kind.Name), group, c.Requests, c.Others, NewTraits(c.Traits)})
	}
	return list
}

func (w writer) contrasts() page.Section {
	const few = 3
	t := &page.Table{Columns: []page.Column{
		serviceColumn(4),
		{Title: "ROOT", Name: 10},
		{Title: "THE", Name: 11},
		{Title: "HAVE", Name: 28},
		{Title: "SHARE", Bar: true, Meaning: "How many of those requests have it"},
		{Title: "OTHERS", Meaning: "How many of the other requests of the kind have it"},
		{Title: "TRACE", Name: 32, Spare: 3},
	}}
	shown := page.First(w.Contrasts, w.top)
	for _, c := range shown {
		service, root, group := w.service(c.Service), page.Plain.Text(c.Name.Name), words(c.group())
		for _, trait := range page.First(c.Traits, min(w.top, few)) {
			t.Add(trait.Share, service, root, group, trait.Text(), page.Bold.Text(page.Percent(trait.Share)),
				words(page.Percent(trait.ShareOfOthers)), w.traceCell(page.Dim, trait.TraceID))
			service, root, group = nil, nil, nil
		}
	}
	return tableSection("What sets requests apart", "from the others of their kind", t, len(shown), len(w.Contrasts))
}

func (c Contrast) group() string { return termtext.Number(c.Requests) + " " + c.Group }

// contrastFindings tells of the first contrast of a group.
func (r *Report) contrastFindings(group string) []Finding {
	i := slices.IndexFunc(r.Contrasts, func(c Contrast) bool { return c.Group == group })
	if i < 0 {
		return nil
	}
	c := r.Contrasts[i]
	trait := c.Traits[0]
	sentence := slices.Concat(words("Of the "+c.group()+" requests of "), r.operation(c.Name),
		words(", "+page.Percent(trait.Share)+" have "), trait.Text(),
		words(", against "+page.Percent(trait.ShareOfOthers)+" of the others."))
	return []Finding{{Sentence: r.seeTrace(sentence, trait.TraceID)}}
}

// A Repeat is a call that one span makes again and again, each time after the last has ended.
type Repeat struct {
	// Name is that of the kind of request.
	Name
	CallPath
	// Kind is "n+1" for a loop, or "retry".
	Kind     string `json:"kind"`
	Requests int    `json:"requests"`
	// MostCalls is the most in a row, which the trace has.
	MostCalls int    `json:"most_calls"`
	TraceID   string `json:"trace_id"`
	// Cost is the time that would be saved if one call did, summed over the requests.
	Cost time.Duration `json:"cost_ns"`
}

func repeats(side *compare.Side) (list []Repeat) {
	for _, r := range compare.Repeats(side) {
		kind := "n+1"
		if r.IsRetry {
			kind = "retry"
		}
		list = append(list, Repeat{
			Name: Name(r.Path.Kind.Name), CallPath: NewCallPath(r.Path), Kind: kind,
			Requests: r.Requests, MostCalls: r.Most, TraceID: traceID(r.Example.Root), Cost: r.Cost,
		})
	}
	return list
}

func (w writer) repeats() page.Section {
	t := &page.Table{Columns: []page.Column{
		{Title: "WHAT", Name: 5},
		{Title: "CALL", Name: 20},
		{Title: "UNDER", Name: 10, Spare: 5},
		{Title: "ROOT", Name: 10, Spare: 2},
		{Title: "REQUESTS", Spare: 1},
		{Title: "MOST", Meaning: "The most calls in a row"},
		{Title: "EACH", Meaning: "What one of those requests would save if one call did"},
		{Title: "COST", Bar: true, Spare: 3, Meaning: "What all of them would save"},
		{Title: "TRACE", Name: 32, Spare: 4},
	}}
	shown := page.First(w.Repeats, w.top)
	for _, r := range shown {
		what := page.Yellow.Text("N+1")
		if r.Kind == "retry" {
			what = page.Red.Text("retry")
		}
		t.Add(page.Share(r.Cost, shown[0].Cost), what, r.Text(), r.Caller(), words(r.Name.Name), number(r.Requests),
			words("×"+strconv.Itoa(r.MostCalls)), duration(r.Cost/time.Duration(r.Requests)),
			page.Bold.Text(page.Duration(r.Cost)), w.traceCell(page.Dim, r.TraceID))
	}
	return tableSection("Repeated calls", "one after another, by their cost", t, len(shown), len(w.Repeats))
}
