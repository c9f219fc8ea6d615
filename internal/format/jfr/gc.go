package jfr

import (
	"cmp"
	"slices"
	"sort"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// The events of a collection lie on several threads and name no parent. They
// share a gcId, and each belongs to the innermost phase of a lower level that
// contains it, or else to the collection itself.

// A gcRole is the level of an event type in a collection's tree.
type gcRole uint8

const (
	gcNone gcRole = iota
	gcCycle
	gcGeneration
	gcLevel0
	gcLevel1
	gcLevel2
	gcLevel3
	gcLevel4
	// gcTask is work on one of the collector's threads.
	gcTask
	// gcDetail is any other event with a gcId. An instant goes on the collection.
	gcDetail
)

var gcRoles = map[string]gcRole{
	"jdk.GarbageCollection":       gcCycle,
	"jdk.ZYoungGarbageCollection": gcGeneration,
	"jdk.ZOldGarbageCollection":   gcGeneration,
	"jdk.GCPhasePause":            gcLevel0,
	"jdk.GCPhaseConcurrent":       gcLevel0,
	"jdk.GCPhasePauseLevel1":      gcLevel1,
	"jdk.GCPhaseConcurrentLevel1": gcLevel1,
	"jdk.GCPhasePauseLevel2":      gcLevel2,
	"jdk.GCPhaseConcurrentLevel2": gcLevel2,
	"jdk.GCPhasePauseLevel3":      gcLevel3,
	"jdk.GCPhasePauseLevel4":      gcLevel4,
	"jdk.GCPhaseParallel":         gcTask,
	"jdk.ZThreadPhase":            gcTask,
}

const keyGCID = "gcId"

func gcRoleOf(t *class) gcRole {
	if !slices.ContainsFunc(t.fields, func(f field) bool { return f.name == keyGCID }) {
		return gcNone
	}
	return cmp.Or(gcRoles[t.name], gcDetail)
}

// parents reports whether events of the role can have children.
func (r gcRole) parents() bool { return r > gcNone && r < gcTask }

type gcPhase struct {
	role       gcRole
	gcID       int64
	start, end int64
	offset     int
}

// A collection holds the phases of one gcId by level, each level in time order.
type collection [gcTask][]gcPhase

func (l *lesson) learnPhase(e *event) {
	if e.gc.parents() && e.Phase == marker.Interval {
		l.phases = append(l.phases, gcPhase{e.gc, e.integer(keyGCID), e.Start, e.End, e.offset})
	}
}

func (vm *jvm) addPhase(p gcPhase) {
	c := vm.collections[p.gcID]
	if c == nil {
		c = new(collection)
		vm.collections[p.gcID] = c
	}
	c[p.role] = append(c[p.role], p)
}

func (c *collection) sort() {
	for _, level := range c {
		slices.SortStableFunc(level, func(a, b gcPhase) int { return cmp.Compare(a.start, b.start) })
	}
}

// parent finds the phase that an event of a role belongs to.
func (c *collection) parent(role gcRole, start, end int64) (gcPhase, bool) {
	for r := role - 1; r > gcCycle && role != gcDetail; r-- {
		level := c[r]
		i := sort.Search(len(level), func(i int) bool { return level[i].start > start })
		if i > 0 && level[i-1].end >= end {
			return level[i-1], true
		}
	}
	if role == gcCycle || len(c[gcCycle]) == 0 {
		return gcPhase{}, false
	}
	return c[gcCycle][0], true
}

// link gives the event at an offset its place in its collection's tree.
func (vm *jvm) link(m *marker.Marker, role gcRole, offset int) {
	if role == gcNone {
		return
	}
	if m.Phase == marker.Interval {
		if role.parents() {
			m.ID = vm.spanID(offset)
		}
		m.Async = m.Async || role == gcCycle || role == gcDetail
		if role == gcDetail {
			return // Most span the whole collection, and would take all its self time.
		}
	}
	if c := vm.collections[(&event{Marker: m}).integer(keyGCID)]; c != nil {
		if p, ok := c.parent(role, m.Start, max(m.Start, m.End)); ok {
			m.Parent = vm.spanID(p.offset)
		}
	}
}

// spanID is never zero, and differs for each offset of a file.
func (vm *jvm) spanID(offset int) (id trace.SpanID) {
	const odd = 0x9e3779b97f4a7c15
	be.PutUint64(id[:], (uint64(vm.clock.startNanos)*odd+uint64(offset))*odd|1<<63)
	return id
}
