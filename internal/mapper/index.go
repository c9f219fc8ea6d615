package mapper

// An index finds what the engine holds.
type index struct {
	// children has the nest groups whose markers were recorded under each span.
	children map[spanRef][]*nestGroup
	// otherGroups has the nest groups that are under no span, or were not the
	// first under theirs. Most spans have only one, which children finds.
	otherGroups map[nestKey]*nestGroup
	// nodes has those that came with an id.
	nodes map[spanRef]*node
	pairs map[pairKey]*pairGroup
}

func newIndex() index {
	return index{
		children:    map[spanRef][]*nestGroup{},
		otherGroups: map[nestKey]*nestGroup{},
		nodes:       map[spanRef]*node{},
		pairs:       map[pairKey]*pairGroup{},
	}
}

// hasGroupsUnderSpans reports whether any held marker was recorded under a span.
func (x *index) hasGroupsUnderSpans() bool { return len(x.children) > 0 }

func (x *index) groupsUnder(span spanRef) []*nestGroup { return x.children[span] }

func (x *index) setGroupsUnder(span spanRef, groups []*nestGroup) {
	if len(groups) == 0 {
		delete(x.children, span)
	} else {
		x.children[span] = groups
	}
}

// nodeWithID returns the node that came with an id, or nil.
func (x *index) nodeWithID(span spanRef) *node { return x.nodes[span] }

// registerID lets a node be found by its id, unless another node has that id.
func (x *index) registerID(n *node) {
	if x.nodes[n.relations.self] == nil {
		x.nodes[n.relations.self] = n
	}
}

// unregisterID undoes registerID, and reports whether the id was this node's.
func (x *index) unregisterID(n *node) bool {
	if x.nodes[n.relations.self] != n {
		return false
	}
	delete(x.nodes, n.relations.self)
	return true
}

func (x *index) findPairGroup(key pairKey) *pairGroup { return x.pairs[key] }
func (x *index) addPairGroup(p *pairGroup)            { x.pairs[p.key] = p }
func (x *index) removePairGroup(p *pairGroup)         { delete(x.pairs, p.key) }
