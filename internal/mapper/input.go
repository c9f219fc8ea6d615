package mapper

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/marker"
)

// An Input is a marker, with what only some sources know of one. All but the
// marker is optional.
type Input struct {
	*marker.Marker

	// Delivered says that the backend has the marker's span, which can be the parent
	// of a marker that the backend lacks. So the span is placed, but written only if it
	// has a half that is not delivered. Its events go on a carrier. A delivered half
	// whose other half is missing is no parent: it would contain too much.
	Delivered bool

	// The rest is for a marker that came as a span.

	// Resource and Scope are from the mapper's [Origins]. If they are set, they and
	// the next two fields take the place of the marker's Process and Schema.
	Resource *Resource
	Scope    *Scope
	Type     string
	// HasThreadID says that the marker's Thread.ID is worth showing.
	HasThreadID bool

	Kind          tracepb.Span_SpanKind
	Status        tracepb.Status_StatusCode
	StatusMessage string
	// Extras is nil for most spans.
	Extras *Extras
	// PreferredTrace is the trace that a marker without a parent arrived in. The
	// first top-level marker to prefer a trace keeps it.
	PreferredTrace trace.TraceID
	// Identity, unless it is zero, is what a repeat of the marker is known by.
	Identity Digest
}

// Extras are what a span can have that a marker has no place for.
type Extras struct {
	// EventsAndLinks are encoded fields of a span.
	EventsAndLinks string
	TraceState     string

	DroppedAttributes, DroppedEvents, DroppedLinks int
}

// plus returns the extras of a start with those of its end.
func (x Extras) plus(end Extras) Extras {
	return Extras{
		EventsAndLinks:    x.EventsAndLinks + end.EventsAndLinks,
		TraceState:        cmp.Or(x.TraceState, end.TraceState),
		DroppedAttributes: x.DroppedAttributes + end.DroppedAttributes,
		DroppedEvents:     x.DroppedEvents + end.DroppedEvents,
		DroppedLinks:      x.DroppedLinks + end.DroppedLinks,
	}
}

// An arrival is a marker that is ready to be held. Making one changes nothing
// but the caches, so it can be thrown away.
type arrival struct {
	node
	// allocated is where the node is to live, if that has been allocated.
	allocated *node

	thread   thread
	nestKey  nestKey
	pairKey  pairKey
	self     spanRef
	identity Digest
	verdict  rules.Verdict
}

// add holds a marker.
func (e *engine) add(in *Input) {
	if in.Phase > marker.End {
		e.stats.Malformed++
		return
	}
	var a arrival
	e.prepare(&a, in, e.cacheSize())
	if e.isRepeat(&a) {
		e.stats.Repeats++
		return
	}
	e.hold(&a)
}

// isRepeat reports whether the marker was taken before, and notes that it has been now.
func (e *engine) isRepeat(a *arrival) bool {
	return a.identity != 0 && !e.identities.add(a.identity)
}

// prepare fills in a. The rules run now on an instant or an interval, and on a
// start or an end once it is paired. What the caches hold beyond cachedBefore
// counts as the marker's memory, since the marker keeps it alive.
func (e *engine) prepare(a *arrival, in *Input, cachedBefore int) {
	s := e.identify(a, in)
	a.setTimes(in.Marker)
	if a.isHalf() {
		a.pairKey = pairKeyOf(in.Marker, a.nestKey, s)
	} else if verdict, ok := s.plan.DropsAll(); ok {
		a.verdict = verdict
		return
	}

	e.startDraft(s, in)
	if !a.isHalf() {
		a.verdict = e.draft.Apply(a.duration())
		if a.verdict.Dropped {
			return
		}
	}
	e.allocate(a, in)
	if a.relations == nil {
		return
	}
	a.relations.self = a.self
	a.relations.prefersTrace = in.PreferredTrace.IsValid()
	a.relations.delivered = in.Delivered
	rareSize := a.relations.keepRare(in)
	a.relations.size = nodeSize + a.content.size + rareSize + len(a.thread.name) + e.cacheSize() - cachedBefore
	if a.phase == marker.Start && !s.plan.Empty() {
		e.previewRules(&a.node)
	}
}

// identify says where the marker belongs and what it is called, and returns its shape.
func (e *engine) identify(a *arrival, in *Input) *shape {
	key := shapeKey{rules.Labels{Name: in.Name, Category: in.Category, Subcategory: in.Subcategory}, in.Scope}
	if in.Resource != nil {
		a.thread = thread{in.Resource, in.Thread.Name, in.HasThreadID}
		key.Type = in.Type
	} else {
		a.thread = thread{e.origins.ResourceOf(in.Process), in.Thread.Name, in.Thread != marker.Thread{}}
		key.scope = e.origins.ScopeOf(in.Schema)
		if in.Schema != nil {
			key.Type = in.Schema.Type
		}
	}
	a.nestKey = nestKey{process: a.thread.resource.Digest, threadID: in.Thread.ID, epoch: e.epoch}
	a.role = roleMarker
	if in.Parent.IsValid() {
		a.nestKey.parent = spanRef{in.Trace, in.Parent}
	} else if in.Trace.IsValid() {
		a.role = roleTraceRoot
	}
	a.self = spanRef{in.Trace, in.ID}
	if in.PreferredTrace.IsValid() {
		a.self.trace = in.PreferredTrace
	}
	a.identity = in.Identity
	return e.shapes.get(key)
}

func (n *node) setTimes(m *marker.Marker) {
	n.phase, n.start, n.end = m.Phase, m.Start, m.End
	switch m.Phase {
	case marker.Instant:
		n.end = n.start
	case marker.Start:
		n.end = unknownEnd
	case marker.End:
		n.start = unknownStart
	}
}

// duration returns that of an instant or a whole interval, as rules see it.
func (n *node) duration() time.Duration {
	if n.phase == marker.Instant {
		return rules.InstantDuration
	}
	return time.Duration(max(n.end-n.start, 0))
}

func (e *engine) startDraft(s *shape, in *Input) {
	d := &e.draft
	d.reset(s, rules.Traits{
		Name: s.plan.Name, Stack: in.Stack, Window: in.Window,
		Kind:   max(in.Kind, tracepb.Span_SPAN_KIND_INTERNAL),
		Status: in.Status, StatusMessage: in.StatusMessage,
		Async: in.Async, PerThread: e.perThread,
	})
	hasKey := in.Async && in.Key != ""
	if s.plan.Empty() && !hasKey && fields.AreFlat(in.Fields) {
		d.borrowed = in.Fields
		return
	}
	d.Fields = fields.AppendFlat(d.Fields, in.Fields)
	if hasKey {
		d.Fields = append(d.Fields, attribute.String(marker.KeyPair, in.Key))
	}
}

// allocate gives the arrival the draft as its content, and relations if it needs them.
func (e *engine) allocate(a *arrival, in *Input) {
	if !e.isFile {
		all := e.newStreamNode(a.phase)
		a.allocated, a.relations, a.content = &all.node, &all.relations, &all.content
		e.storeDraft(a.content)
		return
	}
	a.content = e.sharedContent()
	if a.phase != marker.Interval || a.self != (spanRef{}) || len(in.Links) > 0 || in.Delivered {
		a.relations = new(relations)
	}
}

// keepRare copies a marker's links and extras, and returns their size.
func (r *relations) keepRare(in *Input) (size int) {
	if len(in.Links) > 0 {
		links := slices.Clone(in.Links)
		for i := range links {
			links[i].Attributes = fields.LastOfEachKey(fields.AppendPortable(nil, links[i].Attributes))
			size += attributeSize * (1 + len(links[i].Attributes))
		}
		r.ensureRare().links = links
	}
	if in.Extras != nil {
		r.ensureRare().extras = *in.Extras
		size += nodeSize + len(in.Extras.EventsAndLinks) + len(in.Extras.TraceState)
	}
	return size
}

// previewRules applies to a start the rules that bear on its children, since
// those may leave before its end arrives. The draft is that of the start.
func (e *engine) previewRules(start *node) {
	d := &e.draft
	start.relations.willBeDropped = d.Apply(rules.UnknownDuration).Dropped
	if d.Async == start.content.Async && d.PerThread == start.content.PerThread {
		return
	}
	// The content and its traits may be shared, so the start gets copies.
	t := *start.content.traits
	t.Async, t.PerThread = d.Async, d.PerThread
	c := *start.content
	c.traits = &t
	start.content = &c
}
