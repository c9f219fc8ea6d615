package mapper

import (
	"math"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// The times of an interval whose start or end is not known. They make the
// interval contain all that came before or after.
const (
	unknownStart = math.MinInt64
	unknownEnd   = math.MaxInt64
)

// never is a marker number that no flush reaches.
const never = math.MaxInt64

// A spanRef names a span. Its trace is zero if the mapper is to choose it.
type spanRef struct {
	trace trace.TraceID
	id    trace.SpanID
}

// A node is a held marker, or a span that is made to hold markers. A file may
// have tens of millions, so what most intervals lack is in relations, and what
// they repeat is in content.
type node struct {
	start, end int64
	// number is the marker's place in the input. A pair has that of its later half.
	number int64
	// content is nil for a carrier and a thread root.
	content *content
	// relations is nil only for an interval of a file that has no id, links or events.
	relations *relations

	// parent and trace, an index into engine.traces, hold within one flush.
	parent *node
	trace  int32

	// phase is Start or End until the half is paired or given up, and then Interval.
	phase marker.Phase
	role  role
	state state
	// unsettled holds within one flush. It says that the node is, or contains, a
	// pair that a half still to come may change.
	unsettled bool
}

// A role says what kind of span a node becomes.
type role uint8

const (
	// roleMarker is for a marker whose place the mapper finds.
	roleMarker role = iota
	// roleTraceRoot is for a marker that is the root of the trace in relations.self.
	roleTraceRoot
	// roleCarrier is for a synthetic span that holds instants which no interval holds.
	roleCarrier
	// roleThreadRoot is for a synthetic span that stands for a thread.
	roleThreadRoot
)

// A state says how far a node has come.
//
//	waiting ⇄ placed     an open start, in each flush that reaches it
//	waiting → decided    an interval or an instant, in a flush
//	waiting → removed    an end that was paired, a dropped pair, an ordinary span's event
type state uint8

const (
	waiting state = iota
	// placed has a parent and a trace for this flush, so that its children can leave.
	placed
	// decided has a parent and a trace for good, and is written in this flush.
	decided
	// removed has left, or is about to, without a place of its own.
	removed
)

func (n *node) hasPlace() bool    { return n.state == placed || n.state == decided }
func (n *node) isLeaving() bool   { return n.state >= decided }
func (n *node) isSynthetic() bool { return n.role >= roleCarrier }
func (n *node) isHalf() bool      { return n.phase == marker.Start || n.phase == marker.End }

// willBeDropped reports whether the node is an open start that the rules will drop.
func (n *node) willBeDropped() bool { return n.phase == marker.Start && n.relations.willBeDropped }

// canContain reports whether the node can be a parent by containment.
func (n *node) canContain() bool {
	return n.phase != marker.Instant && !n.content.Async && !n.willBeDropped()
}

// length orders intervals by size. It does not overflow for unknown times.
func (n *node) length() uint64 { return uint64(n.end) - uint64(n.start) }

// knownTimes returns the earliest and the latest of the node's known times.
func (n *node) knownTimes() (first, last int64) {
	switch {
	case n.start == unknownStart:
		return n.end, n.end
	case n.end == unknownEnd:
		return n.start, n.start
	}
	return n.start, n.end
}

// id returns the node's span id.
func (n *node) id() trace.SpanID {
	if n.relations != nil && n.relations.self.id.IsValid() {
		return n.relations.self.id
	}
	return n.content.shape.digest.WithInt(n.start).WithInt(n.end).WithInt(n.number).SpanID()
}

// relations connect a node to others.
type relations struct {
	group *nestGroup
	// self is how other markers name this one.
	self spanRef
	// pairGroup and mate are set while a start or an end is unpaired. The mate is
	// the half that it would pair with, as things stand.
	pairGroup *pairGroup
	mate      *node
	// rare is nil for most nodes.
	rare *rareRelations
	// nextEvent chains the instants that were given to an interval, from the
	// interval through the last one given to the first.
	nextEvent *node
	// firstNumber is the number of a pair's earlier half, and else the node's own.
	firstNumber int64
	// size is what the node counts for in [Load.Bytes].
	size int

	promise promise
	// The flags below do not depend on each other.

	// willBeDropped says that the rules drop a start whatever its end is.
	willBeDropped bool
	// prefersTrace says that self.trace is an [Input.PreferredTrace].
	prefersTrace bool
	// countedLate says that [Stats.Late] counts the node.
	countedLate bool
	// uncommitted says that the node's [Request] is still under way.
	uncommitted bool
	// delivered says that each half that the node has is [Input.Delivered].
	delivered bool
}

type rareRelations struct {
	links  []marker.Link
	extras Extras
	// place is the trace and the parent of a node that keeps its place.
	place spanRef
}

// ensureRare returns the rare relations, which it makes if there are none.
func (r *relations) ensureRare() *rareRelations {
	if r.rare == nil {
		r.rare = &rareRelations{}
	}
	return r.rare
}

// rare returns the node's rare relations, or nil.
func (n *node) rare() *rareRelations {
	if n.relations == nil {
		return nil
	}
	return n.relations.rare
}

// addEvent gives an instant to an interval of the group g.
func (n *node) addEvent(instant *node, g *nestGroup) {
	if n.relations == nil {
		n.relations = &relations{group: g, firstNumber: n.number}
	}
	instant.relations.nextEvent = n.relations.nextEvent
	n.relations.nextEvent = instant
}

// appendEvents appends the instants that were given to an interval.
func (n *node) appendEvents(dst []*node) []*node {
	if n.relations == nil {
		return dst
	}
	for event := n.relations.nextEvent; event != nil; event = event.relations.nextEvent {
		dst = append(dst, event)
	}
	return dst
}
