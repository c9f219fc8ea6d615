package wire

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// An Origin is where a span goes in a request. Both parts are encoded.
type Origin struct {
	// Resource is a ResourceSpans without its ScopeSpans.
	Resource string
	// Scope is a ScopeSpans without its spans.
	Scope string
}

// A Gatherer puts encoded spans under their resources and scopes, to make a
// request. Resources, scopes and the spans of one scope keep the order in which
// they came. The zero value is ready, and keeps its memory from one request to the next.
type Gatherer struct {
	// spans has each span as a field of a ScopeSpans, in the order in which they came.
	spans []byte
	count int
	// overhead bounds what the request takes besides spans.
	overhead int

	resources  []*resourceGroup
	byResource map[string]*resourceGroup
	// recent are the groups that were made or looked up last. Most requests have no more.
	recent [4]*scopeGroup
	// last is the group of the last span.
	last *scopeGroup
	// lookups counts those that recent could not answer.
	lookups int
	// spareRuns is the memory of the last request's recent groups.
	spareRuns [4][]run
}

type resourceGroup struct {
	resource string
	scopes   []*scopeGroup
	byScope  map[string]*scopeGroup
}

type scopeGroup struct {
	Origin
	// runs are the parts of Gatherer.spans that hold the scope's spans, and size is their sum.
	runs []run
	size int
}

type run struct{ start, end int }

// maxHead bounds the tag and the length before a message.
const maxHead = 1 + binary.MaxVarintLen32

// Add appends a Span message, followed by more of its fields.
func (g *Gatherer) Add(origin *Origin, span, more []byte) {
	b := append(g.Begin(), span...)
	if len(more) > 0 {
		b = append(b, more...)
	}
	g.End(origin, b)
}

// usualHead is the size of the tag and the length before a span of 128 bytes to 16 KiB.
const usualHead = 3

// Begin returns the gatherer's own memory. The caller appends a Span message, and gives
// the result to [Gatherer.End].
func (g *Gatherer) Begin() []byte { return append(g.spans, byte(GroupItem), 0, 0) }

// End adds the span that follows a [Gatherer.Begin].
func (g *Gatherer) End(origin *Origin, b []byte) {
	start := len(g.spans)
	if size := len(b) - start - usualHead; size >= 1<<7 && size < 1<<14 {
		b[start+1], b[start+2] = byte(size)|0x80, byte(size>>7)
	} else {
		var head [maxHead]byte
		b = slices.Replace(b, start, start+usualHead, appendHeadOf(head[:0], GroupItem, size)...)
	}
	g.spans = b
	g.count++

	group := g.last
	if group == nil || !isSame(group.Scope, origin.Scope) || !isSame(group.Resource, origin.Resource) {
		group = g.group(origin)
		g.last = group
	}
	group.size += len(g.spans) - start
	if n := len(group.runs); n > 0 && group.runs[n-1].end == start {
		group.runs[n-1].end = len(g.spans)
	} else {
		group.runs = append(group.runs, run{start, len(g.spans)})
	}
}

// AddScope makes sure that the request has a scope, even without spans.
func (g *Gatherer) AddScope(origin Origin) { g.group(&origin) }

func (g *Gatherer) group(origin *Origin) *scopeGroup {
	for _, group := range &g.recent {
		if group != nil && group.Scope == origin.Scope && group.Resource == origin.Resource {
			return group
		}
	}
	resource := g.resourceGroup(origin.Resource)
	scope := resource.byScope[origin.Scope]
	if scope == nil {
		spare := &g.spareRuns[g.lookups%len(g.recent)]
		scope, *spare = &scopeGroup{Origin: *origin, runs: *spare}, nil
		resource.byScope[origin.Scope] = scope
		resource.scopes = append(resource.scopes, scope)
		g.overhead += maxHead + len(origin.Scope)
	}
	g.recent[g.lookups%len(g.recent)] = scope
	g.lookups++
	return scope
}

func (g *Gatherer) resourceGroup(resource string) *resourceGroup {
	group := g.byResource[resource]
	if group != nil {
		return group
	}
	if g.byResource == nil {
		g.byResource = map[string]*resourceGroup{}
	}
	group = &resourceGroup{resource: resource, byScope: map[string]*scopeGroup{}}
	g.byResource[resource] = group
	g.resources = append(g.resources, group)
	g.overhead += maxHead + len(resource)
	return group
}

// Len returns the number of spans.
func (g *Gatherer) Len() int { return g.count }

// Size returns at least the size of the request, and a few bytes more at most
// for each resource and scope.
func (g *Gatherer) Size() int { return g.overhead + len(g.spans) }

// MaxGrowth bounds what a span of a size adds to the [Gatherer.Size] of one that has its resource.
func MaxGrowth(scope string, size int) int { return 2*maxHead + len(scope) + size }

// Spans yields the Span messages in the order in which they came.
func (g *Gatherer) Spans() iter.Seq2[Origin, []byte] {
	type ownedRun struct {
		run
		owner *scopeGroup
	}
	var runs []ownedRun
	for _, resource := range g.resources {
		for _, scope := range resource.scopes {
			for _, r := range scope.runs {
				runs = append(runs, ownedRun{r, scope})
			}
		}
	}
	slices.SortFunc(runs, func(a, b ownedRun) int { return cmp.Compare(a.start, b.start) })
	return func(yield func(Origin, []byte) bool) {
		for _, r := range runs {
			for message := range Contents(g.spans[r.start:r.end], GroupItem) {
				if !yield(r.owner.Origin, message) {
					return
				}
			}
		}
	}
}

// AppendParts appends the parts that the request consists of. Most are the gatherer's own
// memory, and so are valid until it changes.
func (g *Gatherer) AppendParts(parts [][]byte) [][]byte {
	for _, resource := range g.resources {
		size := len(resource.resource)
		for _, scope := range resource.scopes {
			size += sizeOfField(len(scope.Scope) + scope.size)
		}
		parts = append(parts, append(appendHeadOf(nil, RequestItem, size), resource.resource...))
		for _, scope := range resource.scopes {
			parts = append(parts, append(appendHeadOf(nil, GroupItem, len(scope.Scope)+scope.size), scope.Scope...))
			for _, r := range scope.runs {
				parts = append(parts, g.spans[r.start:r.end])
			}
		}
	}
	return parts
}

// AppendRequest appends the request to dst, and empties the gatherer.
func (g *Gatherer) AppendRequest(dst []byte) []byte {
	dst = slices.Grow(dst, g.Size())
	for _, part := range g.AppendParts(nil) {
		dst = append(dst, part...)
	}
	g.Reset()
	return dst
}

// Reset empties the gatherer.
func (g *Gatherer) Reset() {
	empty := Gatherer{spans: g.spans[:0]}
	for i, group := range g.recent {
		if group != nil && !slices.Contains(g.recent[:i], group) {
			empty.spareRuns[i] = group.runs[:0]
		}
	}
	*g = empty
}

func appendHeadOf(b []byte, tag Tag, size int) []byte {
	return binary.AppendUvarint(append(b, byte(tag)), uint64(size))
}

// sizeOfField returns that of a length-prefixed field whose tag takes one byte.
func sizeOfField(content int) int { return 1 + protowire.SizeBytes(content) }
