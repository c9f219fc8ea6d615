package markermap

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// An engine holds markers until a flush decides them.
type engine struct {
	catalog
	out writer
	// whole says that the engine sees all of its input before it flushes.
	whole bool
	// isOpen is StreamOptions.IsOpen.
	isOpen func(trace.TraceID, trace.SpanID) bool

	seq    int64
	lanes  map[laneKey]*lane
	tracks map[digest]*track
	// laneList and trackList give flushes an order that depends on the input alone.
	laneList  []*lane
	trackList []*track
	lastLane  *lane
	// under lists the lanes that have a parent.
	under spanIndex[[]*lane]
	// named holds the records that came with an id.
	named spanIndex[*record]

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
	traces  []trace.TraceID

	stats     Stats
	ruleStats []RuleStats

	// Scratch space.
	arrival arrival
	draft   draft
	packed  []byte
	slab    []record
	decoded []attribute.KeyValue
	stairs  staircase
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

func newEngine(rules Rules, emit func(ptrace.Traces) error) *engine {
	e := &engine{
		catalog:   newCatalog(rules),
		lanes:     map[laneKey]*lane{},
		tracks:    map[digest]*track{},
		ruleStats: make([]RuleStats, len(rules)),
	}
	e.out.emit = emit
	return e
}

// An arrival is a marker that is ready to be held. Making one changes nothing
// but the catalog, so it can be thrown away.
type arrival struct {
	record
	origin
	lane    laneKey
	track   digest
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
		a.track = trackOf(m, a.lane, s)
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
		e.packDraft()
		e.fill(a.content)
	case m.Phase == marker.Interval && a.self == (spanRef{}) && len(m.Links) == 0:
		a.content = e.sharedContent()
		return
	default:
		a.ties, a.content = new(ties), e.sharedContent()
	}
	a.ties.self, a.ties.preferred = a.self, src.preferred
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
		c := *r.content
		c.async, c.perThread = d.async, d.perThread
		r.content = &c
	}
}

// trackOf returns the key of a half's track. A pairing key reaches across
// threads and, within a trace, across processes.
func trackOf(m *marker.Marker, l laneKey, s *shape) digest {
	key := s.digest.withTrace(m.Trace)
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

func (e *engine) packDraft() {
	e.packed, e.draft.values = pack(e.packed[:0], e.draft.values[:0], e.draft.fields)
}

// fill stores the packed draft in c.
func (e *engine) fill(c *content) {
	d := &e.draft
	*c = content{traits: d.traits, packed: string(e.packed)}
	c.name, c.stack, c.window, c.statusMessage = validText(c.name), validText(c.stack), validText(c.window), validText(c.statusMessage)
	c.size = len(c.name) + len(c.stack) + len(c.window) + len(c.statusMessage) + len(c.packed) + 8*len(d.fields)
	for _, v := range d.values {
		c.values = append(c.values, v)
		c.size += valueSize(v)
	}
}

// sharedContent returns the draft as content, which is that of the last marker
// of its shape if they are equal.
func (e *engine) sharedContent() *content {
	d := &e.draft
	e.packDraft()
	if c := d.shape.last; c == nil || c.traits != d.traits || c.packed != string(e.packed) || len(d.values) > 0 {
		d.shape.last = new(content)
		e.fill(d.shape.last)
	}
	return d.shape.last
}

// keepRare copies a marker's links and what else its span holds, and returns their size.
func (t *ties) keepRare(m *marker.Marker, src *source) (size int) {
	for _, link := range m.Links {
		link.Attributes = appendPortable(nil, link.Attributes)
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

// hold takes an arrival in.
func (e *engine) hold(a *arrival) {
	e.seq++
	e.countPhase(a.phase)
	e.count(a.verdict)
	if a.end < a.start {
		a.end = a.start
		e.stats.Reversed++
	}
	first, last := a.known()
	a.proc.last = max(a.proc.last, last)
	if a.verdict.dropped {
		if a.phase == marker.Interval {
			e.bequeath(a.self, a.lane.parent)
		}
		return
	}
	r := a.home
	if r == nil {
		r = e.newRecord()
	}
	*r = a.record
	r.seq = e.seq
	e.stats.Held.Markers++

	if a.lane.parent.id.IsValid() {
		a.lane.parent = e.heir(a.lane.parent)
	}
	l := e.laneFor(a.lane, a.origin)
	if first < l.decided && !r.content.async && r.phase != marker.End {
		r.flags |= late
		e.stats.Late++
	}
	l.first, l.last = min(l.first, first), max(l.last, last)
	if r.ties == nil {
		l.insert(r)
		return
	}
	e.stats.Held.Bytes += int64(r.ties.size)
	r.ties.lane, r.ties.arrived = l, r.seq
	if r.phase == marker.End {
		l.ends++
	} else {
		l.insert(r)
	}
	if r.phase == marker.Start || r.phase == marker.End {
		e.trackFor(a.track).insert(r)
	}
	switch {
	case r.phase == marker.End, r.phase == marker.Instant && !e.whole:
	case a.self.id.IsValid():
		if e.named.get(a.self) == nil {
			e.named.put(a.self, r)
		}
	case r.phase == marker.Start:
		// Its children may need its id before its end changes its times.
		r.ties.self.id = r.id()
	}
}

// known returns the earliest and latest of the record's known times.
func (r *record) known() (first, last int64) {
	switch {
	case r.start == dawn:
		return r.end, r.end
	case r.end == forever:
		return r.start, r.start
	}
	return r.start, r.end
}

func (e *engine) countPhase(p marker.Phase) {
	switch p {
	case marker.Instant:
		e.stats.Instants++
	case marker.Interval:
		e.stats.Intervals++
	case marker.Start:
		e.stats.Starts++
		e.stats.Held.OpenIntervals++
	case marker.End:
		e.stats.Ends++
		e.stats.Held.OpenIntervals--
	}
}

// newRecord allocates in bulk, for a file, whose records are freed together.
func (e *engine) newRecord() *record {
	if len(e.slab) == 0 {
		e.slab = make([]record, min(e.seq, 4096))
	}
	r := &e.slab[0]
	e.slab = e.slab[1:]
	return r
}

// release books that a record is no longer held.
func (e *engine) release(r *record) {
	r.flags |= done
	e.stats.Held.Markers--
	if r.ties == nil {
		return
	}
	e.stats.Held.Bytes -= int64(r.ties.size)
	// A file's links may lead to what is already written.
	if !e.whole && r.phase == marker.Interval && e.named.get(r.ties.self) == r {
		e.named.remove(r.ties.self)
	}
}

func (e *engine) laneFor(key laneKey, o origin) *lane {
	l := e.lastLane
	if l == nil || l.laneKey != key {
		if l = e.lanes[key]; l == nil {
			l = &lane{laneKey: key, origin: origin{proc: o.proc}, first: forever, last: dawn, decided: dawn, next: forever}
			if end, ok := e.decided.get(key.digest()); ok {
				l.decided = end
			}
			e.lanes[key] = l
			e.stats.Held.Bytes += laneSize
			e.laneList = append(e.laneList, l)
			if key.parent.id.IsValid() {
				e.under.put(key.parent, append(e.under.get(key.parent), l))
			}
		}
		e.lastLane = l
	}
	l.hasThread = l.hasThread || o.hasThread
	if l.threadName == "" && o.threadName != "" {
		l.threadName = validText(o.threadName)
	}
	return l
}

func (l *lane) insert(r *record) {
	l.records = append(l.records, r)
	l.touch(r.seq)
}

// touch has the lane looked at by the first flush that reaches seq.
func (l *lane) touch(seq int64) { l.next = min(l.next, seq) }

func (l *lane) empty() bool { return len(l.records) == 0 && l.ends == 0 && l.root == nil }

// dropEmptyLanes forgets the lanes that hold nothing.
func (e *engine) dropEmptyLanes() {
	e.lastLane = nil
	e.laneList = slices.DeleteFunc(e.laneList, func(l *lane) bool {
		if !l.empty() {
			return false
		}
		delete(e.lanes, l.laneKey)
		e.stats.Held.Bytes -= laneSize
		if l.decided != dawn {
			e.decided.put(l.digest(), l.decided)
		}
		// A span may have very many lanes, so its list is cleaned once a flush.
		if siblings := e.under.get(l.parent); len(siblings) > 0 && l.swept != e.flushes {
			for _, sibling := range siblings {
				sibling.swept = e.flushes
			}
			if siblings = slices.DeleteFunc(siblings, (*lane).empty); len(siblings) > 0 {
				e.under.put(l.parent, siblings)
			} else {
				e.under.remove(l.parent)
			}
		}
		return true
	})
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
