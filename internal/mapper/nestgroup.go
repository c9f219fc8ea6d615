package mapper

import (
	"math"
	"slices"
	"sort"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/fields"
)

type nestKey struct {
	// parent is zero for markers that were recorded under no span.
	parent   spanRef
	process  Digest
	threadID int64
	// epoch is that of [Stream.SetEpoch]. No id derives from it.
	epoch int64
}

func (k nestKey) digest() Digest {
	return k.threadDigest().WithTrace(k.parent.trace).WithSpan(k.parent.id)
}

func (k nestKey) threadDigest() Digest { return k.process.WithInt(k.threadID) }

// A thread is what a span shows of where its marker was recorded.
type thread struct {
	resource *Resource
	name     string
	// showsID says that nestKey.threadID is the thread's own.
	showsID bool
}

// A nestGroup holds the nodes that may nest in each other: those of one thread
// that were recorded under one span.
type nestGroup struct {
	nestKey
	thread
	nodes []*node
	// waitingEnds counts the group's ends, which are only in their pair groups.
	waitingEnds int
	// madeAt is the number of the marker for which the group was made.
	madeAt int64
	// dueAt is the lowest marker number that a flush has to reach to find work here.
	dueAt int64
	// firstTime and lastTime are the earliest and the latest times known.
	firstTime, lastTime int64
	// writtenUntil is the end of the last top-level interval that was written.
	writtenUntil int64
	// root is the span that stands for the thread, until it is written.
	root *threadRoot
	// parentTrace is the trace of the group's parent, once that has been placed.
	parentTrace trace.TraceID

	// postponed are the nodes that the flush under way has no need of, and
	// firstPostponed is their earliest time.
	postponed      []*node
	firstPostponed int64
	// searchedIn is the last flush that looked for the topmost group above this
	// one, and topmost is what it found. It is nil during the search.
	searchedIn int
	topmost    *nestGroup
	// cleanedIn is the last flush that listed the group's parent for cleaning.
	cleanedIn int

	// inCycle says that the group's ancestors lead back to it, so that it is taken
	// as if its parent were not held.
	inCycle bool
	// hasOwnEntry says that the group is in index.otherGroups.
	hasOwnEntry bool
	// forgotten says that the group is only waiting to be taken from its parent's list.
	forgotten bool
	// hasMemo says that the group is in changeLog.groupKeys.
	hasMemo bool
}

// nestGroupFor returns the group with a key, which it makes if there is none.
func (e *engine) nestGroupFor(key nestKey, t thread) *nestGroup {
	g := e.lastGroup
	if g == nil || g.nestKey != key {
		g = e.findNestGroup(key)
	}
	if g == nil {
		g = e.newNestGroup(key, t.resource)
	}
	e.lastGroup = g
	g.showsID = g.showsID || t.showsID
	if g.name == "" && t.name != "" {
		g.name = fields.ValidText(t.name)
	}
	return g
}

// findNestGroup returns nil if there is no group with the key.
func (e *engine) findNestGroup(key nestKey) *nestGroup {
	if key.parent.id.IsValid() {
		siblings := e.groupsUnder(key.parent)
		if len(siblings) == 0 {
			return nil
		}
		if siblings[0].nestKey == key {
			return siblings[0]
		}
	}
	return e.otherGroups[key]
}

func (e *engine) newNestGroup(key nestKey, resource *Resource) *nestGroup {
	g := &nestGroup{
		nestKey: key, thread: thread{resource: resource},
		madeAt: e.taken, dueAt: never,
		firstTime: math.MaxInt64, lastTime: math.MinInt64, writtenUntil: math.MinInt64,
		hasOwnEntry: true,
	}
	if until, ok := e.writtenUntil.Get(key.digest()); ok {
		g.writtenUntil = until
	}
	if key.parent.id.IsValid() {
		siblings := e.groupsUnder(key.parent)
		g.hasOwnEntry = len(siblings) > 0
		e.setGroupsUnder(key.parent, append(siblings, g))
	}
	if g.hasOwnEntry {
		e.otherGroups[key] = g
	}
	e.nestGroups = append(e.nestGroups, g)
	e.stats.Held.Bytes += nestGroupSize
	return g
}

func (g *nestGroup) insert(n *node) {
	g.nodes = appendGenerously(g.nodes, n)
	g.dueBy(n.number)
}

// dueBy has the group looked at by the first flush that reaches a marker number.
func (g *nestGroup) dueBy(number int64) { g.dueAt = min(g.dueAt, number) }

// noteTimes widens the times known.
func (g *nestGroup) noteTimes(first, last int64) {
	g.firstTime = min(g.firstTime, first)
	g.lastTime = max(g.lastTime, last)
}

func (g *nestGroup) isEmpty() bool { return len(g.nodes) == 0 && g.waitingEnds == 0 && g.root == nil }

// nestGroupsMadeBy returns how many groups had been made when a marker arrived. A
// flush that goes no further than that marker need not look at the rest.
func (e *engine) nestGroupsMadeBy(number int64) int {
	return sort.Search(len(e.nestGroups), func(i int) bool { return e.nestGroups[i].madeAt > number })
}

// forgetEmptyGroups forgets those of the first n nest groups that hold nothing.
func (e *engine) forgetEmptyGroups(n int) {
	e.lastGroup = nil
	// A span may have very many groups under it, so its list is cleaned once, at the end.
	var toClean []spanRef
	e.nestGroups = deleteAmongFirst(e.nestGroups, n, func(g *nestGroup) bool {
		if !g.isEmpty() {
			e.leftByLastFlush++
			return false
		}
		e.forgetGroup(g)
		siblings := e.groupsUnder(g.parent)
		if len(siblings) == 1 {
			e.setGroupsUnder(g.parent, nil)
		}
		if len(siblings) > 1 && siblings[0].cleanedIn != e.flushes {
			siblings[0].cleanedIn = e.flushes
			toClean = append(toClean, g.parent)
		}
		return true
	})
	for _, parent := range toClean {
		left := slices.DeleteFunc(e.groupsUnder(parent), func(g *nestGroup) bool { return g.forgotten })
		e.setGroupsUnder(parent, left)
	}
}

func (e *engine) forgetGroup(g *nestGroup) {
	g.forgotten = true
	if g.hasOwnEntry {
		delete(e.otherGroups, g.nestKey)
	}
	if g.hasMemo {
		e.log.removeGroupMemo(g)
	}
	if g.writtenUntil != math.MinInt64 {
		e.writtenUntil.Put(g.digest(), g.writtenUntil)
	}
	e.stats.Held.Bytes -= nestGroupSize
}

// deleteAmongFirst is slices.DeleteFunc for the first n items only. It does not
// move the others.
func deleteAmongFirst[T any](items []T, n int, shouldDelete func(T) bool) []T {
	kept := slices.DeleteFunc(items[:n], shouldDelete)
	deleted := n - len(kept)
	copy(items[deleted:], kept)
	clear(items[:deleted])
	return items[deleted:]
}
