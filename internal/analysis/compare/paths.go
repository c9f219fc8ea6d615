// Package compare finds what differs between two sets of requests: those before a change and
// those after it, or the slow or failed ones of an input and the rest.
//
// A request is a trace. Its kind is the service and the name of its root, and each of its spans lies
// on a call [Path] below that. A [Side] has, for each path, what each request spent there.
// [Diff] tests two sides against each other, and [Contrasts] and [Repeats] look at one.
//
// Every test takes one value from a request, since the calls within one are not independent.
// A difference counts only if chance is unlikely to give it in any of the tests that were made.
package compare

import (
	"cmp"
	"slices"
)

// A Name is what the spans of one operation share.
type Name struct {
	Service string `json:"service"`
	Name    string `json:"name"`
}

// Compare orders names by service, and then by name.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Service, other.Service), cmp.Compare(n.Name, other.Name))
}

// A Step is one operation of a path.
type Step struct {
	Name
	// Callee is set if the spans do nothing but call another service. Their own time then lies
	// between the two, and belongs to neither.
	Callee Name `json:"callee,omitzero"`
}

// IsEdge reports whether the step has a callee.
func (s Step) IsEdge() bool { return s.Callee != Name{} }

// A Path is the operations from a root down to some spans.
type Path struct {
	Step
	// Parent is nil for the path of a root, which stands for a kind of request. Kind is that path.
	Parent, Kind *Path
	// index numbers the paths, each after its parent.
	index int
	// depth counts the steps before this one.
	depth int
}

// Steps returns at most so many of the last steps, and how many come before those.
func (p *Path) Steps(most int) (steps []Step, earlier int) {
	for ; p != nil && len(steps) < most; p = p.Parent {
		steps, earlier = append(steps, p.Step), p.depth
	}
	slices.Reverse(steps)
	return steps, earlier
}

// Paths has each path once, so that those of two sides can be compared as pointers. The zero value is ready.
type Paths struct {
	byKey map[pathKey]*Path
	all   []*Path
}

type pathKey struct {
	parent *Path
	step   Step
}

func (ps *Paths) below(parent *Path, step Step) *Path {
	key := pathKey{parent, step}
	if known := ps.byKey[key]; known != nil {
		return known
	}
	p := &Path{Step: step, Parent: parent, index: len(ps.all)}
	p.Kind = p
	if parent != nil {
		p.Kind, p.depth = parent.Kind, parent.depth+1
	}
	if ps.byKey == nil {
		ps.byKey = map[pathKey]*Path{}
	}
	ps.byKey[key], ps.all = p, append(ps.all, p)
	return p
}
