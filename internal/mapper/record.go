package mapper

import (
	"math"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// The times of an interval whose start or end is not known. They make it
// contain all that came before or after.
const (
	dawn    = math.MinInt64
	forever = math.MaxInt64
)

// A record is a held marker. A file may hold tens of millions, so what most
// intervals lack is in ties, and what they repeat is in content.
type record struct {
	start, end int64
	// seq counts arrivals. A pair has the number of its later half.
	seq     int64
	content *content
	// ties is nil for an interval that has no id and no links.
	ties *ties

	// parent and trace, an index into engine.traces, hold within one flush.
	parent *record
	trace  int32

	// phase is Start for as long as the start is open.
	phase marker.Phase
	flags flags
}

type flags uint16

const (
	// These hold within one flush.
	placed  flags = 1 << iota // It has a trace, and so can what it contains.
	blocked                   // It contains a pair that may yet change.

	done      // It has left its lane, or is about to.
	pinned    // Its place is final: the record is open, but others rely on its trace.
	relied    // It has a child or an event that is final, so it cannot be dropped.
	doomed    // It is open, and the rules will drop it.
	root      // It is the root of the trace in ties.self.
	prefers   // It has no parent, and arrived as a span of the trace in ties.self.
	synthetic // No marker stands for it.
	late      // It has been counted as late.
	unheld    // It is part of a request that has not been committed.
)

func (r *record) is(f flags) bool { return r.flags&f != 0 }

// length orders intervals by size. It does not overflow for unknown times.
func (r *record) length() uint64 { return uint64(r.end) - uint64(r.start) }

// canContain reports whether the record can be a parent by containment.
func (r *record) canContain() bool {
	return r.phase != marker.Instant && !r.content.async && !r.is(doomed)
}

// traits are the comparable parts of a marker's content. Held markers share
// them, so they never change.
type traits struct {
	shape               *shape
	name, stack, window string
	statusMessage       string
	kind                ptrace.SpanKind
	status              ptrace.StatusCode
	async, perThread    bool
}

// content is what a marker says. The records of a file share it, so there it never changes.
type content struct {
	*traits
	packed string
	values []attribute.Value
	// size estimates the bytes that it takes, in memory and as OTLP.
	size int
}

// ties connect a record to others.
type ties struct {
	lane *lane
	// self is how other markers name this one.
	self spanRef
	// track and mate are set while a start or an end is unpaired. The mate is the
	// half that it would pair with, as things stand.
	track *track
	mate  *record
	// rare is nil for most records.
	rare *rareTies
	// event is the last instant that was given to an interval. That of an instant
	// is the one given before it.
	event *record
	// arrived is the sequence number of the record's earlier half.
	arrived int64
	// size is what the record counts for in Load.Bytes.
	size int
}

type rareTies struct {
	links []marker.Link
	// extras holds the events, links and trace state of marker spans.
	extras []ptrace.Span
	// place is the trace and parent of a pinned record.
	place spanRef
}

func (t *ties) rarely() *rareTies {
	if t.rare == nil {
		t.rare = &rareTies{}
	}
	return t.rare
}

func (r *record) links() []marker.Link {
	if r.ties == nil || r.ties.rare == nil {
		return nil
	}
	return r.ties.rare.links
}

// events yields the instants that have been given to an interval.
func (r *record) events(yield func(*record) bool) {
	if r.ties == nil {
		return
	}
	for event := r.ties.event; event != nil && yield(event); {
		event = event.ties.event
	}
}

// id returns the record's span id.
func (r *record) id() trace.SpanID {
	if r.ties != nil && r.ties.self.id.IsValid() {
		return r.ties.self.id
	}
	return r.content.shape.digest.withInt(r.start).withInt(r.end).withInt(r.seq).spanID()
}

type laneKey struct {
	// parent is zero for markers that were recorded under no span.
	parent  spanRef
	process digest
	thread  int64
}

func (k laneKey) digest() digest {
	return k.process.withInt(k.thread).withTrace(k.parent.trace).withSpan(k.parent.id)
}

// A lane holds the records that may nest in each other: those of one thread
// that were recorded under one span.
type lane struct {
	laneKey
	origin
	records []*record
	// aside are the records that a flush under way has no need of, and
	// firstAside is their earliest time.
	aside      []*record
	firstAside int64
	// born is the sequence number at which the lane was made.
	born int64
	// ends counts the lane's ends, which wait on their tracks.
	ends int
	// first and last are the earliest and latest times known.
	first, last int64
	// decided is the end of the last top-level interval written.
	decided int64
	// next is the lowest sequence number that no flush has considered.
	next int64
	// root is the unwritten span that stands for the thread, if any.
	root *threadRoot
	// resolved is the trace of the lane's parent, once that has been placed.
	resolved trace.TraceID
	// visited is the last flush that looked for the lane's top, and top is
	// what it found.
	visited int
	top     *lane
	// swept is the last flush that dropped this lane or a sibling.
	swept int
	gone  bool
	// mapped says that the lane is in engine.lanes.
	mapped bool
	// orphan says that the lane is part of a cycle of parents, and is taken
	// as if its parent were not held.
	orphan bool
}

// An origin is where a marker was recorded.
type origin struct {
	proc       *process
	threadName string
	// hasThread says that the thread's id is to be shown.
	hasThread bool
}

type trackKey struct {
	trace  trace.TraceID
	digest digest
}

// A track holds the starts and ends that may pair with each other.
type track struct {
	key     trackKey
	records []*record
	// These are sequence numbers. The oldest of none is forever.
	born, oldestStart, oldestEnd int64
	// matched says that the starts' mates are up to date.
	matched bool
}
