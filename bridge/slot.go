package bridge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A slot holds the record of an open span or interval, and is then reused. All
// methods but lock and generation are called with it locked.
//
// A span's fields are only appended, as OTLP. Those that later ones replace are taken out
// when it ends. The SDK's limits apply later too, in settle, and only if one was passed.
type slot struct {
	ring.Slot
	recorder *Recorder
	// ended counts the records that the slot has held to their end.
	ended atomic.Uint64
	// epoch fixes the wall clock as it was at the start, so that a step of it
	// changes no duration.
	epoch  int64
	random uint64

	counts record.SpanCounts
	index  record.Index
	status codes.Code
	// isOverLimit says that the record has something to drop, or a count of that to add up.
	isOverLimit bool
	// settledSize is the record's size when it was last settled.
	settledSize int
	// refused says that a field was too large, which has yet to be reported.
	refused bool
	// starting says that processors have yet to see the span start. Until then it is not shown.
	starting bool
	parts    keptParts
	// view is the open span as processors see it, or nil if it has changed since they looked.
	view *sdkspan.View
	// lent has the views that processors got while the span was starting, and may have edited.
	lent  []*sdkspan.View
	edits sdkspan.Editor
	// isStale says that a mapped file's copy of the record has values that were replaced since.
	isStale bool
	_       [64]byte
}

// openSlot returns an empty slot, locked.
func (r *Recorder) openSlot(now clock.Reading) *slot {
	o := r.slots.Get()
	if o == nil {
		o = &slot{recorder: r, random: rand.Uint64(), edits: r.newEditor()}
	}
	o.Lock()
	if now.Monotonic-o.Since > int64(coldAfter) {
		o.prefetchAll()
	}
	o.epoch, o.Since = now.Epoch, now.Monotonic
	return o
}

// coldAfter is the time after which a slot is likely to have left the CPU's cache.
const coldAfter = 50 * time.Microsecond

// prefetchAll has the CPU fetch the slot and the room for a usual record at once, rather than line by
// line. It also fetches the slot that a child will get.
func (o *slot) prefetchAll() {
	const usualRecord = 256
	proc.PrefetchOne(o)
	proc.Prefetch(o.Record[:min(cap(o.Record), usualRecord)])
	if next := o.recorder.slots.Get(); next != nil {
		proc.PrefetchOne(next)
		o.recorder.slots.Put(next)
	}
}

// openSpanSlot is [Recorder.openSlot] for a span.
func (r *Recorder) openSpanSlot(now clock.Reading) *slot {
	o := r.openSlot(now)
	o.counts, o.status = record.SpanCounts{}, codes.Unset
	o.isOverLimit, o.starting, o.settledSize = false, false, 0
	o.index.Reset()
	return o
}

// generation tells the slot's record from its earlier and later ones.
func (o *slot) generation() uint32 { return uint32(o.ended.Load()) }

func (o *slot) endGeneration() { proc.Publish(&o.ended, o.ended.Load()+1) }

// lock returns the slot, locked, if it still has the given generation's record.
func (o *slot) lock(generation uint32) *slot {
	if o == nil {
		return nil
	}
	o.Lock()
	if o.generation() != generation {
		o.Unlock()
		return nil
	}
	return o
}

// newID returns a random id that is not zero.
func (o *slot) newID() uint64 {
	o.random += 0x9e3779b97f4a7c15
	return max(record.Mix(o.random), 1)
}

// show makes the record visible as it is, and unlocks the slot.
func (o *slot) show() {
	r := o.recorder
	if o.view != nil {
		o.view = nil
	}
	if o.isUnsettled() || o.starting {
		o.showUnsettled()
	} else {
		r.buffer.Show(&o.Slot)
	}
	if !o.refused {
		o.Unlock()
		return
	}
	o.refused = false
	o.Unlock()
	r.reportOversized()
}

func (o *slot) isUnsettled() bool { return o.isOverLimit || o.index.HasReplaced() }

// showUnsettled is the part of show for a record that may have a field twice, or is
// still to be kept out of sight.
func (o *slot) showUnsettled() {
	r := o.recorder
	isOvergrown := o.isUnsettled() && o.overgrown()
	if isOvergrown {
		o.settle()
	}
	switch {
	case o.starting:
	case isOvergrown:
		r.buffer.Reshow(&o.Slot)
	default:
		r.buffer.Show(&o.Slot)
	}
	if r.file != nil { // A value that was replaced must not stay in it.
		o.index.Wipe(o.Record, func(start, end int) { r.buffer.Wipe(&o.Slot, start, end) })
	}
}

func (r *Recorder) reportOversized() {
	var report bool
	r.oversized.Do(func() { report = true })
	if report {
		otel.Handle(fmt.Errorf("spanmark: dropped what took a span or marker past %d bytes; "+
			"WithBufferSize raises that limit", r.buffer.Largest()))
	}
}

// overgrown says whether it is time to settle: when the record has doubled, or
// gone half the way to the limit.
func (o *slot) overgrown() bool {
	return len(o.Record) > min(max(2*o.settledSize, 4<<10), (o.settledSize+o.recorder.buffer.Largest())/2)
}

// close moves the record to the ring, unlocks the slot and gives it up.
func (o *slot) close(class ring.Class) {
	r := o.recorder
	o.endGeneration()
	oversized := len(o.Record) > r.buffer.Largest()
	if !r.buffer.TryWrite(class, o.Record) {
		r.buffer.WriteFrom(&o.Slot, class)
	}
	o.release()
	if oversized {
		r.reportOversized()
	}
}

// release empties the slot, unlocks it and gives it up.
func (o *slot) release() {
	r := o.recorder
	if o.view != nil {
		o.view = nil
	}
	if o.parts.isInUse {
		o.parts.release()
	}
	if o.isStale {
		o.isStale = false
		r.buffer.Discard(&o.Slot)
	}
	r.buffer.Clear(&o.Slot)
	o.Unlock()
	r.slots.Put(o)
}

type settler struct {
	record.Settler
	spare []byte
}

var settlers = sync.Pool{New: func() any { return new(settler) }}

func (o *slot) settle() {
	t := settlers.Get().(*settler)
	t.spare, o.counts = t.Append(t.spare[:0], o.Record, o.recorder.countLimits())
	o.Record, o.settledSize = append(o.Record[:0], t.spare...), len(t.spare)
	settlers.Put(t)
	o.index.Rebuild(o.Record)
	o.parts.areWhole = false
}

func (r *Recorder) countLimits() record.SpanCounts {
	l := &r.config.limits
	return record.SpanCounts{Attributes: l.AttributeCountLimit, Events: l.EventCountLimit, Links: l.LinkCountLimit}
}

// roomToEnd is what a record keeps free for its name, its status and its counts.
const roomToEnd = 512

// grow takes the record with one more field. If that would leave no room to end the span,
// it counts the field as dropped, and reports false.
func (o *slot) grow(grown []byte, dropped wire.Tag) bool {
	if len(grown) > o.recorder.buffer.Largest()-roomToEnd {
		o.Record, o.isOverLimit, o.refused = wire.AppendCount(o.Record, dropped, 1), true, true
		return false
	}
	o.Record = grown
	return true
}

func (o *slot) addName(name string) {
	start := len(o.Record)
	if len(name) < 32 && wire.IsASCII(name) { // The room that grow leaves is enough.
		o.Record = append(append(o.Record, byte(wire.SpanName), byte(len(name))), name...)
	} else {
		o.Record = wire.AppendText(o.Record, wire.SpanName, o.fit(name))
	}
	o.index.NoteName(o.Record, start)
	if o.parts.areWhole {
		o.parts.setName(name, o.Record[start:])
	}
}

// fit cuts a name or a status description to the room that the record has left.
func (o *slot) fit(text string) string {
	if room := o.recorder.buffer.Largest() - 64 - len(o.Record); 3*len(text) > room {
		return o.cut(text, room)
	}
	return text
}

// cut allows for the bytes that are not UTF-8, which triple.
func (o *slot) cut(text string, room int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > room {
		text, o.refused = strings.ToValidUTF8(text[:max(room, 0)], ""), true
	}
	return text
}

// count adds to n. Past a limit that is not negative, the record needs settling.
func (o *slot) count(n *int, more, limit int) {
	*n += more
	if uint(*n) > uint(limit) {
		o.isOverLimit = true
	}
}

func (o *slot) addAttributes(attrs []attribute.KeyValue) {
	r := o.recorder
	maxLength, maxSize := r.config.limits.AttributeValueLengthLimit, r.buffer.Largest()-roomToEnd
	for attrs = r.config.filter.Attributes(attrs); len(attrs) > 0; attrs = attrs[1:] {
		size, usual := wire.AppendUsualAttributes(o.Record, attrs, &o.index.Seen, maxLength, maxSize)
		o.Record = o.Record[:size]
		o.count(&o.counts.Attributes, usual, r.config.limits.AttributeCountLimit)
		if o.parts.areWhole {
			o.parts.Attributes = append(o.parts.Attributes, attrs[:usual]...)
		}
		if attrs = attrs[usual:]; len(attrs) == 0 {
			return
		}
		o.addAttribute(&attrs[0])
	}
}

// addAttribute adds an attribute of any kind.
func (o *slot) addAttribute(kv *attribute.KeyValue) {
	l := &o.recorder.config.limits
	key, start := string(kv.Key), len(o.Record)
	if key == "" {
		o.Record, o.isOverLimit = wire.AppendCount(o.Record, wire.SpanDroppedAttributes, 1), true
		return
	}
	grown, isShort := wire.AppendShortAttribute(o.Record, wire.SpanAttribute, kv, l.AttributeValueLengthLimit)
	if !isShort {
		limits := wire.ValueLimits{Length: l.AttributeValueLengthLimit, Depth: l.AttributeValueDepthLimit}
		grown = wire.AppendAttribute(o.Record, wire.SpanAttribute, kv, limits)
		key = fields.ValidText(key)
	}
	isNew := o.grow(grown, wire.SpanDroppedAttributes) && o.index.NoteAttribute(o.Record, start, key)
	if isNew {
		o.count(&o.counts.Attributes, 1, l.AttributeCountLimit)
	}
	// A record that just fits its memory would take this slower way for each span from now on.
	o.Record = slices.Grow(o.Record, wire.UsualOverhead)
	if o.parts.areWhole {
		o.parts.setAttribute(kv, isNew, l.AttributeValueLengthLimit)
	}
}

func (o *slot) addEvent(name string, unixNano int64, attrs []attribute.KeyValue) {
	l := &o.recorder.config.limits
	limits := wire.ListLimits{Count: l.AttributePerEventCountLimit, Depth: l.AttributeValueDepthLimit}
	attrs = o.recorder.config.filter.Attributes(attrs)
	o.grow(wire.AppendEvent(o.Record, name, unixNano, attrs, limits), wire.SpanDroppedEvents)
	o.count(&o.counts.Events, 1, l.EventCountLimit)
}

func (o *slot) addLink(link trace.Link) {
	if !link.SpanContext.IsValid() && len(link.Attributes) == 0 && link.SpanContext.TraceState().Len() == 0 {
		return
	}
	l := &o.recorder.config.limits
	limits := wire.ListLimits{Count: l.AttributePerLinkCountLimit, Depth: l.AttributeValueDepthLimit}
	link.Attributes = o.recorder.config.filter.Attributes(link.Attributes)
	o.grow(wire.AppendLink(o.Record, link, limits), wire.SpanDroppedLinks)
	o.count(&o.counts.Links, 1, l.LinkCountLimit)
}
