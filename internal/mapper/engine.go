package mapper

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/recent"
)

// An engine holds markers until a flush decides them.
type engine struct {
	rules rules.List
	// isFile says that the engine sees all of its input before its one flush.
	isFile bool
	// perThread is [rules.Traits.PerThread] for the markers that no rule sets it for.
	perThread bool
	// isOpen is [StreamOptions.IsOpen].
	isOpen func(trace.TraceID, trace.SpanID) bool
	// log is nil unless [StreamOptions.IsStored] is set.
	log *changeLog

	origins *Origins
	shapes  shapeCache

	// epoch is that of the markers that are being added.
	epoch int64
	// taken is the number of the last marker taken. Numbers start at one.
	taken int64
	index
	// nestGroups and pairGroups are in the order in which they were made, so the
	// order of a flush depends on the input alone.
	nestGroups []*nestGroup
	pairGroups []*pairGroup
	// lastGroup is the nest group that was used last, or nil.
	lastGroup *nestGroup

	// parentsOfDropped maps a dropped interval to its parent, which takes its children.
	parentsOfDropped recent.Map[spanRef, spanRef]
	// toReparent lists the dropped intervals whose children have not been moved yet.
	toReparent []droppedInterval
	// identities has each [Input.Identity] that was taken.
	identities digestSet
	// traceKeepers maps an [Input.PreferredTrace] to the marker that kept it.
	traceKeepers recent.Map[trace.TraceID, trace.SpanID]
	// writtenUntil keeps nestGroup.writtenUntil of the groups that are gone, by their digests.
	writtenUntil recent.Map[Digest, int64]

	// flushes counts flushes, and so numbers the one under way.
	flushes int
	// leftByLastFlush counts the groups and nodes that the last flush looked at and left.
	leftByLastFlush int
	// traces are those of the flush under way. A node has an index into them.
	traces []trace.TraceID

	out       writer
	stats     Stats
	ruleStats []RuleStats

	// The rest is memory that is used again and again.
	draft         draft
	packed        []byte
	freeNodes     []node
	freeIntervals []streamNode
	postponed     []*node
	candidates    candidates
}

// Estimates of memory, in bytes.
const (
	// Each of these covers the struct with its share of the maps and lists that
	// hold it. That of a node covers its relations and content too.
	nodeSize      = 480
	nestGroupSize = 560
	pairGroupSize = 400
	attributeSize = 64
)

func newEngine(list rules.List, emit func(*Span) error) *engine {
	return &engine{
		rules:     list,
		origins:   NewOrigins(),
		shapes:    newShapeCache(list),
		index:     newIndex(),
		out:       writer{emit: emit},
		ruleStats: make([]RuleStats, len(list)),
	}
}

// cacheSize estimates the bytes of the origins and shapes.
func (e *engine) cacheSize() int { return e.origins.size + e.shapes.size }

// trimCaches keeps a stream of ever new names or resources from growing the
// caches without bound. A resource with held markers keeps its last known time.
func (e *engine) trimCaches(maxSize int64) {
	// Emptying the caches costs a step for each group, so it has to free more than that.
	size := e.cacheSize()
	if int64(size) < maxSize || size < 16*len(e.nestGroups) {
		return
	}
	e.origins = NewOrigins()
	e.shapes = newShapeCache(e.rules)
	for _, g := range e.nestGroups {
		e.origins.resources[g.resource.Digest] = g.resource
	}
}
