package wire

import (
	"encoding/binary"
	"slices"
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
	// last is the group that was used last, and lastOrigin is its origin.
	last       *scopeGroup
	lastOrigin Origin
}

type resourceGroup struct {
	resource string
	scopes   []*scopeGroup
	byScope  map[string]*scopeGroup
}

type scopeGroup struct {
	scope string
	// runs are the parts of Gatherer.spans that hold the scope's spans, and size is their sum.
	runs []run
	size int
}

type run struct{ start, end int }

// maxHead bounds the tag and the length before a message.
const maxHead = 1 + binary.MaxVarintLen32

// Add appends a Span message, followed by more of its fields.
func (g *Gatherer) Add(origin Origin, span, more []byte) {
	group := g.group(origin)
	start := len(g.spans)
	g.spans = appendHeadOf(g.spans, GroupItem, len(span)+len(more))
	g.spans = append(g.spans, span...)
	g.spans = append(g.spans, more...)
	g.count++

	group.size += len(g.spans) - start
	if n := len(group.runs); n > 0 && group.runs[n-1].end == start {
		group.runs[n-1].end = len(g.spans)
	} else {
		group.runs = append(group.runs, run{start, len(g.spans)})
	}
}

// AddScope makes sure that the request has a scope, even without spans.
func (g *Gatherer) AddScope(origin Origin) { g.group(origin) }

func (g *Gatherer) group(origin Origin) *scopeGroup {
	if g.last != nil && origin == g.lastOrigin {
		return g.last
	}
	resource := g.resourceGroup(origin.Resource)
	scope := resource.byScope[origin.Scope]
	if scope == nil {
		scope = &scopeGroup{scope: origin.Scope}
		resource.byScope[origin.Scope] = scope
		resource.scopes = append(resource.scopes, scope)
		g.overhead += maxHead + len(origin.Scope)
	}
	g.last, g.lastOrigin = scope, origin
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

// AppendRequest appends the request to dst, and empties the gatherer.
func (g *Gatherer) AppendRequest(dst []byte) []byte {
	dst = slices.Grow(dst, g.Size())
	for _, resource := range g.resources {
		size := len(resource.resource)
		for _, scope := range resource.scopes {
			size += sizeOfField(len(scope.scope) + scope.size)
		}
		dst = appendHeadOf(dst, RequestItem, size)
		dst = append(dst, resource.resource...)
		for _, scope := range resource.scopes {
			dst = appendHeadOf(dst, GroupItem, len(scope.scope)+scope.size)
			dst = append(dst, scope.scope...)
			for _, r := range scope.runs {
				dst = append(dst, g.spans[r.start:r.end]...)
			}
		}
	}
	*g = Gatherer{spans: g.spans[:0]}
	return dst
}

func appendHeadOf(b []byte, tag Tag, size int) []byte {
	return binary.AppendUvarint(append(b, byte(tag)), uint64(size))
}

func sizeOfField(content int) int {
	var head [1 + binary.MaxVarintLen64]byte
	return len(appendHeadOf(head[:0], GroupItem, content)) + content
}
