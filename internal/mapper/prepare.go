package mapper

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// An arrival is a marker that is ready to be held. Making one changes nothing
// but the catalog, so it can be thrown away.
type arrival struct {
	record
	origin
	lane    laneKey
	track   trackKey
	self    spanRef
	verdict verdict
	// home is where the record is to live, if that has been allocated.
	home *record
}

// A source is what a marker brings besides its [marker.Marker].
type source struct {
	origin
	scope      *scope
	markerType string
	// span is the marker span, if spanned is set.
	span    ptrace.Span
	spanned bool
	// preferred is the trace that a parentless marker span arrived in.
	preferred trace.TraceID
	// extraSize is what the catalog grew by for the marker's process and scope.
	extraSize int
}

// add holds a marker that did not come as a span.
func (e *engine) add(m *marker.Marker) {
	if m.Phase > marker.End {
		e.stats.Malformed++
		return
	}
	before := e.size
	src := source{origin: e.originOf(m), scope: e.scopeOf(m.Schema)}
	if m.Schema != nil {
		src.markerType = m.Schema.Type
	}
	src.extraSize = e.size - before
	var a arrival
	e.prepare(&a, m, &src)
	e.hold(&a)
}

func (c *catalog) originOf(m *marker.Marker) origin {
	return origin{c.processOf(m.Process), m.Thread.Name, m.Thread != marker.Thread{}}
}

// prepare fills in a. The rules run now on an instant or an interval, and on a
// start or an end once it is paired.
func (e *engine) prepare(a *arrival, m *marker.Marker, src *source) {
	before := e.size
	s := e.shapeOf(shapeKey{m.Name, m.Category, m.Subcategory, src.markerType, src.scope})
	a.origin, a.phase = src.origin, m.Phase
	a.start, a.end = m.Start, m.End
	a.lane = laneKey{process: src.proc.digest, thread: m.Thread.ID}
	a.self = spanRef{m.Trace, m.ID}
	if m.Parent.IsValid() {
		a.lane.parent = spanRef{m.Trace, m.Parent}
	} else if m.Trace.IsValid() {
		a.flags = root
	}
	if src.preferred.IsValid() {
		a.self.trace = src.preferred
		a.flags |= prefers
	}
	half := m.Phase == marker.Start || m.Phase == marker.End
	switch m.Phase {
	case marker.Instant:
		a.end = a.start
	case marker.Start:
		a.end = forever
	case marker.End:
		a.start = dawn
	}
	if half {
		a.track = trackKey{m.Trace, trackOf(m, a.lane, s)}
	} else if s.droppedBy >= 0 {
		a.verdict = verdict{dropped: true, by: s.droppedBy}
		return
	}

	d := e.startDraft(s, m, src)
	if !half {
		d.applyRules(e.rules, m.Phase == marker.Instant, time.Duration(max(a.end-a.start, 0)))
		if a.verdict = d.verdict; a.verdict.dropped {
			return
		}
	}
	switch {
	case !e.whole:
		// One allocation instead of three, for the garbage collector to visit.
		all := new(struct {
			record
			ties
			content
		})
		a.home, a.ties, a.content = &all.record, &all.ties, &all.content
		e.fill(a.content)
	case m.Phase == marker.Interval && a.self == (spanRef{}) && len(m.Links) == 0:
		a.content = e.sharedContent()
		return
	default:
		a.ties, a.content = new(ties), e.sharedContent()
	}
	a.ties.self = a.self
	a.ties.size = recordSize + a.content.size + src.extraSize + e.size - before + a.ties.keepRare(m, src)
	if m.Phase == marker.Start && len(s.steps) > 0 {
		a.foresee(d, e.rules)
	}
}

// foresee applies to a start the rules that bear on its children, since those
// may leave before its end arrives.
func (r *record) foresee(d *draft, rules Rules) {
	if d.applyRules(rules, false, unknownDuration); d.verdict.dropped {
		r.flags |= doomed
	}
	if d.async != r.content.async || d.perThread != r.content.perThread {
		c, t := *r.content, *r.content.traits
		t.async, t.perThread = d.async, d.perThread
		c.traits, r.content = &t, &c
	}
}

// trackOf returns the key of a half's track within its trace. A pairing key reaches across
// threads and, within a trace, across processes.
func trackOf(m *marker.Marker, l laneKey, s *shape) digest {
	key := s.digest
	switch {
	case m.Key == "":
		return key.with(uint64(l.process)).withInt(l.thread)
	case m.Trace.IsValid():
		return key.withText(m.Key)
	}
	return key.with(uint64(l.process)).withText(m.Key)
}

func (e *engine) startDraft(s *shape, m *marker.Marker, src *source) *draft {
	d := &e.draft
	d.traits = traits{
		shape: s, name: s.name, stack: m.Stack, window: m.Window,
		kind: ptrace.SpanKindInternal, async: m.Async, perThread: e.whole,
	}
	d.fields = appendFlat(d.fields[:0], m.Fields)
	if m.Async && m.Key != "" {
		d.fields = append(d.fields, attribute.String(marker.KeyPair, m.Key))
	}
	if src.spanned {
		d.kind = max(src.span.Kind(), ptrace.SpanKindInternal)
		d.status, d.statusMessage = src.span.Status().Code(), src.span.Status().Message()
	}
	return d
}

// fill stores the draft in c.
func (e *engine) fill(c *content) {
	d := &e.draft
	t := d.share()
	*c = content{traits: t, size: t.textSize()}
	e.pack(c, d.fields)
}

// maxSharedText bounds what a shape keeps alive of a marker that has left.
const maxSharedText = 200

// share returns a valid copy of t, which is the last of its shape if they are equal.
func (t *traits) share() *traits {
	if last := t.shape.traits; last != nil && *last == *t {
		return last
	}
	c := *t
	c.name, c.stack, c.window, c.statusMessage = validText(c.name), validText(c.stack), validText(c.window), validText(c.statusMessage)
	if c.textSize() <= maxSharedText {
		t.shape.traits = &c
	}
	return &c
}

func (t *traits) textSize() int {
	return len(t.name) + len(t.stack) + len(t.window) + len(t.statusMessage)
}

// sharedContent returns the draft as content, which is that of the last marker
// of its shape if they are equal.
func (e *engine) sharedContent() *content {
	d := &e.draft
	s := d.shape
	if s.last == nil || *s.last.traits != d.traits || !slices.Equal(s.lastFields, d.fields) {
		s.last, s.lastFields = new(content), append(s.lastFields[:0], d.fields...)
		e.fill(s.last)
	}
	return s.last
}

// keepRare copies a marker's links and what else its span holds, and returns their size.
func (t *ties) keepRare(m *marker.Marker, src *source) (size int) {
	for _, link := range m.Links {
		link.Attributes = AppendPortable(nil, link.Attributes)
		t.rarely().links = append(t.rarely().links, link)
		size += attributeSize * (1 + len(link.Attributes))
	}
	if !src.spanned {
		return size
	}
	if extra, ok := extrasOf(src.span); ok {
		t.rarely().extras = []ptrace.Span{extra}
		size += recordSize + 3*(&ptrace.ProtoMarshaler{}).SpanSize(extra)
	}
	return size
}
