package bridge

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/pending"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// derivedMarkers records what a hook derives from the runtime's execution trace. That can be far more
// at once than the ring holds, so the ring gets the first, and package pending the others.
type derivedMarkers struct {
	recorder    *Recorder
	frames      *record.FrameTable
	queue       *pending.Queue
	aside       *pending.Aside
	provisional *pending.Provisional
	// ringRoom is the most bytes that the ring gets at once, and maxSize the most of one write.
	ringRoom, maxSize int
	// count gives each record its order, and a marker without an identity its id.
	count atomic.Uint64
}

// leastDerivedSize holds 100,000 waits whose stacks are short.
const leastDerivedSize = 32 << 20

func (d *derivedMarkers) init(r *Recorder) {
	size := r.config.bufferSize
	d.recorder, d.ringRoom, d.maxSize = r, size/8, max(size, leastDerivedSize)
	d.frames = record.NewFrameTable(definerWithin(r, size/32)) // That is half of the dictionary.
	d.queue = pending.NewQueue(r.buffer, d.ringRoom, d.maxSize)
	d.provisional = pending.NewProvisional(r.buffer, d.ringRoom)
	d.aside = pending.NewAside(r.buffer, d.maxSize)
}

// definerWithin returns a function that adds definitions for as long as they take so many bytes at most.
func definerWithin(r *Recorder, room int) func(definition []byte) bool {
	return func(definition []byte) bool {
		size := ring.DefinitionSize(definition)
		if size > room {
			return false
		}
		room -= size
		r.define(definition)
		return true
	}
}

// encode is [snapshothook.Host.Encode].
func (d *derivedMarkers) encode(markers []snapshothook.Marker) (taken int, write func()) {
	records, taken := d.recordsOf(markers, false)
	inRing := 0
	for size := 0; inRing < len(records) && size+len(records[inRing].Payload) <= d.ringRoom; inRing++ {
		size += len(records[inRing].Payload)
	}
	return taken, func() {
		for _, encoded := range records[:inRing] {
			d.recorder.buffer.Write(encoded.Class, encoded.Payload)
		}
		d.aside.Add(records[inRing:])
	}
}

// recordsOf takes markers until their records have d.maxSize bytes.
func (d *derivedMarkers) recordsOf(
	markers []snapshothook.Marker, isProvisional bool,
) (records []ring.Pending, taken int) {
	// A marker that is not to be recorded has no entry.
	attrs := map[int][]attribute.KeyValue{}
	for i, m := range markers {
		if d.isRecorded(m) {
			attrs[i] = d.attributesOf(m.Marker)
		}
	}
	stacks := d.frames.Shorten(countStacks(attrs))
	for size := 0; taken < len(markers) && size < d.maxSize; taken++ {
		if own, isRecorded := attrs[taken]; isRecorded {
			encoded := d.recordOf(markers[taken], own, stacks, isProvisional)
			size += len(encoded.Payload)
			records = append(records, encoded)
		}
	}
	return records, taken
}

func isOwed(m snapshothook.Marker) bool { return m.IsSampled || m.Reason != keep.NotKept }

func (d *derivedMarkers) isRecorded(m snapshothook.Marker) bool {
	mayBeKept := d.recorder.config.flight != nil
	return markersCompiled && marker.NewCategory(m.Category).Enabled() && (isOwed(m) || mayBeKept)
}

// attributesOf returns a marker's fields and stack, without the values that the recorder hides.
func (d *derivedMarkers) attributesOf(m *marker.Marker) []attribute.KeyValue {
	attrs := m.Fields
	if m.Stack != "" {
		attrs = append(slices.Clip(attrs), attribute.String(marker.KeyStack, m.Stack))
	}
	return d.recorder.config.filter.Attributes(attrs)
}

func isStack(kv attribute.KeyValue) bool {
	return kv.Key == marker.KeyStack || kv.Key == marker.KeyEndedByStack || kv.Key == marker.KeyBehindStack
}

// countStacks counts the uses of each stack among the attributes of some markers, by its text.
func countStacks(attrs map[int][]attribute.KeyValue) map[string]int {
	uses := map[string]int{}
	for _, own := range attrs {
		for _, kv := range own {
			if isStack(kv) {
				uses[kv.Value.AsString()]++
			}
		}
	}
	return uses
}

// recordOf takes a marker's attributes, and the value to store for each stack by its text.
func (d *derivedMarkers) recordOf(
	m snapshothook.Marker, attrs []attribute.KeyValue, stacks map[string]attribute.Value, isProvisional bool,
) ring.Pending {
	encoded := d.headOf(m)
	for _, kv := range attrs {
		if isStack(kv) {
			kv.Value = stacks[kv.Value.AsString()]
		}
		encoded = record.AppendOwnAttribute(encoded, &kv, wire.NoLimits)
	}
	for _, link := range m.Links {
		ofLink := d.recorder.config.filter.Attributes(link.Attributes)
		encoded = wire.AppendLinkByID(encoded, link.Trace, link.ID, ofLink)
	}
	place := d.nextPlace()
	entry := record.Entry{
		Payload: encoded, Place: place, Reason: m.Reason,
		IsDerived: true, IsProvisional: isProvisional, IsOfStarter: isProvisional && m.IsOfStarter,
	}
	if m.Identity != 0 {
		entry.Place = record.PlaceOfKey(m.Identity)
	}
	class := markerClass(!encoded.Sampled())
	return ring.Pending{Sequence: place.Sequence, Class: class, Payload: entry.AppendKept(nil)}
}

func (d *derivedMarkers) nextPlace() record.Place { return record.PlaceOfDerived(d.count.Add(1)) }

// headOf returns a marker's record up to its attributes.
func (d *derivedMarkers) headOf(m snapshothook.Marker) record.Marker {
	typeNumber := derivedTypeOf(m.Schema)
	head := record.MarkerHead{Kind: record.KindInstant, Type: typeNumber, Time: m.Start, Thread: m.Thread.ID}
	if m.Phase == marker.Interval {
		head.Kind, head.End = record.KindInterval, m.End
	}
	if m.Parent.IsValid() {
		head.SetParent(&record.IDs{Trace: m.Trace, Span: m.Parent}, isOwed(m))
	}
	var texts record.Texts
	texts.Set(record.TextName, m.Name)
	texts.SetCategory(m.Category, m.Subcategory)
	texts.Set(record.TextKey, m.Key)
	if m.Async {
		texts.SetAsync()
	}
	if m.Thread.ID == 0 {
		head.Thread = OnTrack(m.Thread.Name).a
		texts.Set(record.TextTrack, m.Thread.Name)
	}
	if filter := d.recorder.config.filter; filter != nil {
		redactTexts(&texts, filter)
	}
	encoded := make(record.Marker, head.Size(&texts))
	head.Put(encoded, &texts)
	return encoded
}

// derivedTypes has the number of a type for each schema. Its markers store their fields as attributes.
var derivedTypes sync.Map

func derivedTypeOf(schema *marker.Schema) uint16 {
	if number, isKnown := derivedTypes.Load(schema); isKnown {
		return number.(uint16)
	}
	var t markerType
	definition := record.Type{Name: schema.Type, Schema: schema, HasAttributes: true, HasShortStacks: true}
	if t.register(definition, marker.Other, new(payload.Plan)) != nil {
		return untyped.number // The program has used up the types.
	}
	derivedTypes.Store(schema, t.number)
	return t.number
}
