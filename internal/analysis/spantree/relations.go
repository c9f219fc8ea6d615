package spantree

import (
	"sort"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// This file has the relations between spans that a parent id alone does not give.

// A sharedID is the two sides of a call that have one id, as with Zipkin's B3.
// Each list has indexes into linker.spans, by start.
type sharedID struct {
	clients, servers []int32
	// byResource has a resource's servers or, if it has none, its clients.
	byResource map[*Resource][]int32
}

// joinSharedIDs puts a server span under the client span whose id it has. The
// children of that id go to the server, unless they ran in the client's process.
func (l *linker) joinSharedIDs() {
	shared := map[uint64]*sharedID{}
	for from, to := 0, 0; from < len(l.spans); from = to {
		id := l.spans[from].stored.id
		for to < len(l.spans) && l.spans[to].stored.id == id {
			to++
		}
		if to-from > 1 && id != 0 {
			shared[id] = l.sidesOf(from, to)
		}
	}
	for i := range l.spans {
		s := &l.spans[i]
		own, above := shared[s.stored.id], shared[s.stored.parentID]
		switch {
		case own != nil && isServing(s.stored.kind):
			s.parent = l.lastStarted(own.clients, s)
		case above == nil:
		case above == own:
			s.parent = none // The span names itself as its parent.
		case len(above.byResource[s.stored.resource]) > 0:
			s.parent = l.lastStarted(above.byResource[s.stored.resource], s)
		default:
			s.parent = l.lastStarted(above.servers, s)
		}
	}
}

func isCalling(kind ptrace.SpanKind) bool {
	return kind == ptrace.SpanKindClient || kind == ptrace.SpanKindProducer
}

func isServing(kind ptrace.SpanKind) bool {
	return kind == ptrace.SpanKindServer || kind == ptrace.SpanKindConsumer
}

// sidesOf sorts l.spans[from:to], which have one id, into clients and servers. It
// returns nil unless there are both.
func (l *linker) sidesOf(from, to int) *sharedID {
	var sides sharedID
	for i := int32(from); i < int32(to); i++ {
		if kind := l.spans[i].stored.kind; isCalling(kind) {
			sides.clients = append(sides.clients, i)
		} else if isServing(kind) {
			sides.servers = append(sides.servers, i)
		}
	}
	if len(sides.clients) == 0 || len(sides.servers) == 0 {
		return nil
	}
	sides.byResource = map[*Resource][]int32{}
	for _, i := range sides.servers {
		resource := l.spans[i].stored.resource
		sides.byResource[resource] = append(sides.byResource[resource], i)
	}
	for _, i := range sides.clients {
		resource := l.spans[i].stored.resource
		known := sides.byResource[resource]
		if len(known) == 0 || isCalling(l.spans[known[0]].stored.kind) {
			sides.byResource[resource] = append(known, i)
		}
	}
	return &sides
}

// lastStarted returns the last of the candidates that started no later than the
// child, or else the first.
func (l *linker) lastStarted(candidates []int32, child *linkedSpan) int32 {
	later := sort.Search(len(candidates), func(i int) bool {
		return l.spans[candidates[i]].stored.start > child.stored.start
	})
	return candidates[max(later-1, 0)]
}

// KeyRefType is the attribute of a link that says which of OpenTracing's references it is.
const KeyRefType = "opentracing.ref_type"

// followLinks detaches the spans that follow from another span of their trace.
// OTLP spells OpenTracing's FOLLOWS_FROM as a marked link to the parent. As in Jaeger,
// a span with no parent id follows from the earlier span that it links to.
func (l *linker) followLinks(sorted []*storedSpan) {
	traceID := l.tree.traceIDs[sorted[0].traceIndex]
	for i := range l.spans {
		s := &l.spans[i]
		for link := range s.stored.links(l.tree.keys) {
			target := packSpanID(link.SpanID)
			if link.TraceID != traceID || target == s.stored.id {
				continue
			}
			refType, _ := link.Attributes.Get(KeyRefType)
			if target == s.stored.parentID && refType.Str() == "follows_from" {
				s.detached = true
			}
			if s.stored.parentID != 0 || s.parent != none {
				continue
			}
			found := findParent(sorted, &storedSpan{parentID: target, start: s.stored.start})
			if found != none && sorted[found].start <= s.stored.start {
				s.parent, s.detached = found, true
			}
		}
	}
}

// detachConsumers detaches each consumer from its parent. A synthetic parent stands
// for the thread that the consumer ran on, so there the consumer stays.
func (l *linker) detachConsumers() {
	for i := range l.spans {
		s := &l.spans[i]
		if s.stored.kind == ptrace.SpanKindConsumer && s.parent != none {
			s.detached = !l.spans[s.parent].stored.flag(marker.KeySynthetic, l.tree.keys)
		}
	}
}

// A rootRank says how well a root stands for its trace. The best is the lowest.
type rootRank int

const (
	// A trueRoot is a real span that names no parent.
	trueRoot rootRank = iota
	// An orphan lacks its parent, or is synthetic.
	orphan
	// An orphanedConsumer lacks a parent that did not wait for it.
	orphanedConsumer
	// An orphanedWait lacks the span that waited, as when that span is still open.
	orphanedWait
)

func (t *Tree) rankOf(root *node) rootRank {
	switch {
	case root.role == waitRole:
		return orphanedWait
	case root.stored.parentID == 0 && !root.stored.flag(marker.KeySynthetic, t.keys):
		return trueRoot
	case root.stored.kind == ptrace.SpanKindConsumer:
		return orphanedConsumer
	}
	return orphan
}

// chooseRoots detaches all roots of a trace but those of the best rank, and sets
// trace.root. It appends the chosen roots to dst.
func (t *Tree) chooseRoots(dst []*node, trace *Trace) []*node {
	trace.root = trace.from
	first := &t.nodes[trace.from]
	if first.subtreeEnd == trace.to {
		first.detached = false
		return append(dst, first)
	}
	best := t.rankOf(first)
	for root := range trace.Roots() {
		if rank := t.rankOf(root.node()); rank < best {
			best, trace.root = rank, root.index
		}
	}
	for root := range trace.Roots() {
		n := root.node()
		n.detached = t.rankOf(n) != best
		if !n.detached {
			dst = append(dst, n)
		}
	}
	return dst
}
