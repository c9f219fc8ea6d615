package report

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// The marker types of a call, and of the tracer's running totals for one
// function and caller.
const (
	typeFunction = "function"
	typeTotals   = "function totals"
)

// A Function is the calls of one function in one service.
type Function struct {
	Name
	Calls int           `json:"calls"`
	Self  time.Duration `json:"self_ns"`
	// Total counts a recursion at its outermost call only.
	Total   time.Duration `json:"total_ns"`
	Callers []Caller      `json:"callers"`

	callers rows[string, Caller]
	// insideUntil is the index after the subtree of the outermost call so far.
	insideUntil int
}

// A Caller is the function, or other span, directly above some calls. Calls
// with nothing above them have none.
type Caller struct {
	Name  string `json:"name"`
	Calls int    `json:"calls"`
	// Total is this caller's part of the function's.
	Total time.Duration `json:"total_ns"`
}

func functions(t *spantree.Tree) []Function {
	var table rows[Name, Function]
	// Totals include the calls that were too short to record, so they replace the spans.
	totalled := map[*spantree.Resource]bool{}
	for _, sums := range latestTotals(t) {
		totalled[sums.resource] = true
		if sums.calls > 0 || sums.self > 0 || sums.total > 0 {
			name := Name{sums.resource.Service, sums.function}
			table.at(name).add(name, sums.caller, sums.figures)
		}
	}
	for s := range t.Spans() {
		if !totalled[s.Resource()] && text(s.Attributes(), marker.KeyType) == typeFunction {
			table.at(nameOf(s)).addCall(s)
		}
	}
	for _, f := range table.all {
		f.Callers = f.callers.ranked(func(a, b *Caller) int {
			return cmp.Or(cmp.Compare(b.Total, a.Total), b.Calls-a.Calls, cmp.Compare(a.Name, b.Name))
		})
		f.callers = rows[string, Caller]{}
	}
	return table.ranked(func(a, b *Function) int { return cmp.Or(cmp.Compare(b.Self, a.Self), a.compare(b.Name)) })
}

type figures struct {
	calls       int
	self, total time.Duration
}

func (f *Function) add(name Name, caller string, more figures) {
	f.Name, f.Calls = name, f.Calls+more.calls
	f.Self, f.Total = spantree.Add(f.Self, more.self), spantree.Add(f.Total, more.total)
	if caller != "" {
		c := f.callers.at(caller)
		c.Name, c.Calls, c.Total = caller, c.Calls+more.calls, spantree.Add(c.Total, more.total)
	}
}

// addCall takes the calls in the tree's order.
func (f *Function) addCall(s spantree.Span) {
	call := figures{calls: 1, self: s.OwnTime()}
	if s.Index() >= f.insideUntil {
		call.total, f.insideUntil = s.Duration(), s.Index()+s.Descendants()+1
	}
	var caller string
	if parent, ok := s.Parent(); ok && !parent.IsSynthetic() {
		caller = parent.Name()
	}
	f.add(nameOf(s), caller, call)
}

type totalsKey struct {
	resource         *spantree.Resource
	function, caller string
}

type totals struct {
	totalsKey
	figures
	time pcommon.Timestamp
}

func latestTotals(t *spantree.Tree) []*totals {
	var latest rows[totalsKey, totals]
	for s := range t.Spans() {
		for e := range s.Events() {
			if text(e.Attributes, marker.KeyType) != typeTotals {
				continue
			}
			figure := func(key string) int64 {
				v, _ := e.Attributes.Get(key)
				return max(v.Int(), 0)
			}
			function := text(e.Attributes, "code.function.name")
			caller := text(e.Attributes, "function.caller")
			key := totalsKey{s.Resource(), function, caller}
			if known := latest.at(key); e.Time >= known.time {
				sums := figures{
					int(figure("function.calls")),
					time.Duration(figure("function.self")),
					time.Duration(figure("function.total")),
				}
				*known = totals{key, sums, e.Time}
			}
		}
	}
	return latest.all
}
