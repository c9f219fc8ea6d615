package bridge

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A host is a recorder as its hooks see it.
type host struct{ r *Recorder }

var _ snapshothook.Host = host{}

func init() {
	snapshothook.Of = func(p trace.TracerProvider) *snapshothook.List { return &p.(*TracerProvider).recorder.hooks }
}

func (h host) VisitSpans(since int64, visit func(record.Span)) {
	visitIfSpan := func(payload []byte) {
		if s, isSpan := record.AsSpan(payload); isSpan && !s.Unprocessed() {
			visit(s)
		}
	}
	h.r.buffer.VisitOpen(visitIfSpan)
	h.r.buffer.VisitSince(since, func(r ring.Record) {
		visitIfSpan(record.EntryOf(r.Payload, record.Place{}).Payload)
	})
}

func (h host) Room() int { return h.r.config.bufferSize / 8 }

func (h host) Pending() int {
	_, waiting := h.r.pending.Counts()
	return int(waiting)
}

func (h host) KeepHolder(holder, waiter trace.TraceID) {
	if h.r.keeping != nil && !h.r.keeping.traces.IsHolder(waiter) {
		h.r.keep(holder, keep.Holder, false)
	}
}

func (h host) CatchUp() {
	if h.r.canKeep() {
		h.r.export.CatchUpOnKept(time.Second)
	}
}

// keepLastHolders has the last kept spans explained while the holders of their locks can still be kept.
func (r *Recorder) keepLastHolders(ctx context.Context) {
	if r.hooks.Explainer() == nil || !r.canKeep() || ctx.Err() != nil {
		return
	}
	atMost := time.Second
	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		atMost = min(atMost, time.Until(deadline)/4)
	}
	r.export.CatchUpOnKept(atMost)
}

func (h host) Write(m snapshothook.Marker) {
	for _, r := range h.r.recordsOf([]snapshothook.Marker{m}) {
		h.r.buffer.Write(r.Class, r.Payload)
	}
}

func (h host) WriteLater(markers []snapshothook.Marker) { h.r.pending.Add(h.r.recordsOf(markers)) }

// recordsOf leaves out the markers that are not to be recorded.
func (r *Recorder) recordsOf(markers []snapshothook.Marker) (records []ring.Pending) {
	for _, m := range markers {
		encoded := r.encodeLoose(m)
		if encoded == nil {
			continue
		}
		entry := record.Entry{Payload: encoded, Place: record.PlaceOfDigest(m.Digest), IsDerived: true}
		class := markerClass(!encoded.Sampled())
		records = append(records, ring.Pending{Sequence: entry.Sequence, Class: class, Payload: entry.AppendKept(nil)})
	}
	return records
}

// encodeLoose returns the record of a hook's marker, or nil if it is not to be recorded.
func (r *Recorder) encodeLoose(m snapshothook.Marker) record.Marker {
	isOwed := m.IsSampled || m.Reason != keep.NotKept
	if !markersCompiled || !marker.NewCategory(m.Category).Enabled() || !isOwed && r.config.flight == nil {
		return nil
	}
	head := record.MarkerHead{Kind: record.KindInstant, Type: looseTypeOf(m.Schema), Time: m.Start, Thread: m.Thread.ID}
	if m.Phase == marker.Interval {
		head.Kind, head.End = record.KindInterval, m.End
	}
	if m.Parent.IsValid() {
		head.SetParent(&record.IDs{Trace: m.Trace, Span: m.Parent}, isOwed)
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
	if r.config.filter != nil {
		redactTexts(&texts, r.config.filter)
	}

	encoded := make(record.Marker, head.Size(&texts))
	head.Put(encoded, &texts)
	attrs := r.looseAttributes(m.Marker, m.Reason)
	for i := range attrs {
		encoded = record.AppendOwnAttribute(encoded, &attrs[i], wire.NoLimits)
	}
	for _, link := range m.Links {
		encoded = wire.AppendLinkByID(encoded, link.Trace, link.ID, r.config.filter.Attributes(link.Attributes))
	}
	return encoded
}

// looseAttributes returns a marker's fields and stack, without the values that the recorder hides.
// The stack is text, since the frames of all samples could fill the dictionary.
func (r *Recorder) looseAttributes(m *marker.Marker, reason keep.Reason) []attribute.KeyValue {
	whole := marker.Marker{Phase: m.Phase, Fields: slices.Clone(m.Fields)}
	if m.Stack != "" {
		whole.Fields = append(whole.Fields, attribute.String(marker.KeyStack, m.Stack))
	}
	whole.Fields = r.config.filter.Attributes(whole.Fields)
	record.MarkKept(&whole, reason)
	return whole.Fields
}

// looseTypes has the number of a type for each schema. Its markers store their fields as attributes.
var looseTypes sync.Map

func looseTypeOf(schema *marker.Schema) uint16 {
	if number, isKnown := looseTypes.Load(schema); isKnown {
		return number.(uint16)
	}
	var t markerType
	definition := record.Type{Name: schema.Type, Schema: schema, HasAttributes: true}
	if t.register(definition, marker.Other, new(payload.Plan)) != nil {
		return untyped.number // The program has used up the types.
	}
	looseTypes.Store(schema, t.number)
	return t.number
}
