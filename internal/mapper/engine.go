package mapper

import (
	"go.opentelemetry.io/otel/trace"
)

// An engine holds markers until a flush decides them.
type engine struct {
	catalog
	out writer
	// whole says that the engine sees all of its input before it flushes.
	whole bool
	// These are the StreamOptions of their names.
	isOpen  func(trace.TraceID, trace.SpanID) bool
	written func(int64, trace.SpanID)

	seq int64
	index
	// lanes has every lane but the first under a span.
	lanes map[laneKey]*lane
	// laneList and trackList give flushes an order that depends on the input alone.
	laneList  []*lane
	trackList []*track
	lastLane  *lane

	// heirs maps a dropped interval to its parent, which takes its children.
	heirs recent[spanRef, spanRef]
	// bereft are dropped intervals whose children have not been moved yet, each
	// with its parent.
	bereft [][2]spanRef
	// seen holds the marker spans taken.
	seen recentDigests
	// claims maps a trace that parentless markers arrived in to the one that kept it.
	claims recent[trace.TraceID, trace.SpanID]
	// decided maps a lane to the end of its last top-level interval written.
	decided recent[digest, int64]

	flushes int
	// passedOver counts the lanes, tracks and records that the last flush looked at and left.
	passedOver int
	traces     []trace.TraceID

	stats     Stats
	ruleStats []RuleStats

	// Scratch space.
	draft  draft
	packed []byte
	slab   []record
	aside  []*record
	events []*record
	stairs staircase
}

// Estimates of memory, in bytes.
const (
	// Each covers the struct with its share of the maps and lists that hold it.
	// A record's covers its ties and content too.
	recordSize    = 480
	laneSize      = 560
	trackSize     = 400
	attributeSize = 64
)

func newEngine(rules Rules, emit func(*Batch) error) *engine {
	e := &engine{
		catalog:   newCatalog(rules),
		lanes:     map[laneKey]*lane{},
		ruleStats: make([]RuleStats, len(rules)),
	}
	e.out.emit = emit
	return e
}

// trimCatalog keeps a stream of ever new names or resources from growing the
// catalog without bound. Processes that have lanes keep their last known time.
func (e *engine) trimCatalog(maxSize int64) {
	// Emptying it costs a step for each lane.
	if int64(e.size) < maxSize || e.size < 16*len(e.laneList) {
		return
	}
	e.catalog = newCatalog(e.rules)
	for _, l := range e.laneList {
		e.processes[l.process] = l.proc
	}
}
