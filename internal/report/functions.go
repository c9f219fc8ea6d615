package report

import (
	"cmp"
	"time"

	"github.com/spanmark/spanmark/internal/spantree"
	"github.com/spanmark/spanmark/marker"
)

const typeFunction = "function"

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
	for s := range t.Spans() {
		if text(s.Attributes(), marker.KeyType) == typeFunction {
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

// addCall takes the calls in the tree's order.
func (f *Function) addCall(s spantree.Span) {
	var total time.Duration
	if s.Index() >= f.insideUntil {
		total, f.insideUntil = s.Duration(), s.Index()+s.Descendants()+1
	}
	f.Name = nameOf(s)
	f.Calls++
	f.Self, f.Total = spantree.Add(f.Self, s.SelfTime()), spantree.Add(f.Total, total)
	if parent, ok := s.Parent(); ok && !synthetic(parent) {
		f.addCaller(parent.Name(), 1, total)
	}
}

func (f *Function) addCaller(name string, calls int, total time.Duration) {
	c := f.callers.at(name)
	c.Name, c.Calls, c.Total = name, c.Calls+calls, spantree.Add(c.Total, total)
}
