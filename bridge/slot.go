package bridge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A slot holds the record of an open span or interval, and is then reused. All
// methods but lock are called with it locked.
//
// A span's fields are only appended, as OTLP. The SDK's rules on repeated keys
// and limits apply later, in settle, and only if some call may have broken them.
type slot struct {
	ring.Slot
	recorder   *Recorder
	generation uint32
	// epoch fixes the wall clock as it was at the start, so that a step of it
	// changes no duration.
	epoch  int64
	random uint64

	counts record.SpanCounts
	// keys are hashes of the attributes' keys, until mayRepeatKey is set.
	keys         []uint32
	mayRepeatKey bool
	status       codes.Code
	unsettled    bool
	// settledSize is the record's size when it was last settled.
	settledSize int
	// refused says that a field was too large, which has yet to be reported.
	refused bool
	// starting says that processors have yet to see the span start. Until then it is not shown.
	starting bool
	// wiper finds the replaced values, which must not stay in a mapped file.
	wiper record.Wiper
	// isStale says that a mapped file's copy of the record has values that were replaced since.
	isStale bool
	_       [64]byte
}

// openSlot returns an empty slot, locked.
func (r *Recorder) openSlot(now clock.Reading) *slot {
	o := r.slots.Get()
	if o == nil {
		o = &slot{recorder: r, random: rand.Uint64()}
	}
	o.Lock()
	o.epoch, o.counts, o.keys = now.Epoch, record.SpanCounts{}, o.keys[:0]
	o.status, o.unsettled, o.settledSize = codes.Unset, false, 0
	o.mayRepeatKey, o.starting = false, false
	o.wiper.Reset()
	return o
}

// lock returns the slot, locked, if it still has the given generation's record.
func (o *slot) lock(generation uint32) *slot {
	if o == nil {
		return nil
	}
	o.Lock()
	if o.generation != generation {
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
	if o.unsettled || o.starting {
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

// showUnsettled is the part of show for a record that may have a field twice, or is
// still to be kept out of sight.
func (o *slot) showUnsettled() {
	r := o.recorder
	isOvergrown := o.unsettled && o.overgrown()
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
	if o.unsettled && r.file != nil {
		o.wiper.Wipe(o.Record, o.mayRepeatKey, func(start, end int) { r.buffer.Wipe(&o.Slot, start, end) })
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
	o.generation++
	oversized := len(o.Record) > r.buffer.Largest()
	if !r.buffer.TryWrite(class, o.Record) {
		// This can wait for the export, and a snapshot must not wait for that.
		o.Unlock()
		r.buffer.Write(class, o.Record)
		o.Lock()
	}
	o.release()
	if oversized {
		r.reportOversized()
	}
}

// release empties the slot, unlocks it and gives it up.
func (o *slot) release() {
	r := o.recorder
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
	o.wiper.Reset()
}

func (r *Recorder) countLimits() record.SpanCounts {
	l := &r.config.limits
	return record.SpanCounts{Attributes: l.AttributeCountLimit, Events: l.EventCountLimit, Links: l.LinkCountLimit}
}

// grow takes the record with one more field, or counts the field as dropped if
// that would leave no room to end the span.
func (o *slot) grow(grown []byte, dropped wire.Tag) {
	if len(grown) > o.recorder.buffer.Largest()-512 {
		grown, o.unsettled, o.refused = wire.AppendCount(o.Record, dropped, 1), true, true
	}
	o.Record = grown
}

func (o *slot) addName(name string) {
	if len(name) < 32 && wire.IsASCII(name) { // The room that grow leaves is enough.
		o.Record = append(append(o.Record, byte(wire.SpanName), byte(len(name))), name...)
	} else {
		o.Record = wire.AppendText(o.Record, wire.SpanName, o.fit(name))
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

// count adds one to n. Past a limit that is not negative, the record needs settling.
func (o *slot) count(n *int, limit int) {
	*n++
	if uint(*n) > uint(limit) {
		o.unsettled = true
	}
}

// maxKeys bounds the search for a repeated key.
const maxKeys = 64

func (o *slot) addAttributes(attrs []attribute.KeyValue) {
	l := &o.recorder.config.limits
	limits := wire.ValueLimits{Length: l.AttributeValueLengthLimit, Depth: l.AttributeValueDepthLimit}
	attrs = o.recorder.config.filter.Attributes(attrs)
	for i := range attrs {
		kv := &attrs[i]
		if kv.Key == "" {
			o.Record, o.unsettled = wire.AppendCount(o.Record, wire.SpanDroppedAttributes, 1), true
			continue
		}
		o.grow(wire.AppendAttribute(o.Record, wire.SpanAttribute, kv, limits), wire.SpanDroppedAttributes)
		o.count(&o.counts.Attributes, l.AttributeCountLimit)
		if !o.mayRepeatKey {
			hash := hashKey(kv.Key)
			o.mayRepeatKey = len(o.keys) == maxKeys || slices.Contains(o.keys, hash)
			o.keys = append(o.keys, hash)
		}
	}
	o.unsettled = o.unsettled || o.mayRepeatKey
}

// hashKey looks at a few bytes of a key that is not empty. A collision costs
// only a needless settle.
func hashKey(k attribute.Key) uint32 {
	n := len(k)
	return uint32(n) ^ uint32(k[0])<<5 ^ uint32(k[n/2])<<11 ^ uint32(k[n*3/4])<<17 ^ uint32(k[n-1])<<24
}

func (o *slot) addEvent(name string, unixNano int64, attrs []attribute.KeyValue) {
	l := &o.recorder.config.limits
	limits := wire.ListLimits{Count: l.AttributePerEventCountLimit, Depth: l.AttributeValueDepthLimit}
	attrs = o.recorder.config.filter.Attributes(attrs)
	o.grow(wire.AppendEvent(o.Record, name, unixNano, attrs, limits), wire.SpanDroppedEvents)
	o.count(&o.counts.Events, l.EventCountLimit)
}

func (o *slot) addLink(link trace.Link) {
	if !link.SpanContext.IsValid() && len(link.Attributes) == 0 && link.SpanContext.TraceState().Len() == 0 {
		return
	}
	l := &o.recorder.config.limits
	limits := wire.ListLimits{Count: l.AttributePerLinkCountLimit, Depth: l.AttributeValueDepthLimit}
	link.Attributes = o.recorder.config.filter.Attributes(link.Attributes)
	o.grow(wire.AppendLink(o.Record, link, limits), wire.SpanDroppedLinks)
	o.count(&o.counts.Links, l.LinkCountLimit)
}
