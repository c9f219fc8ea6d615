package inside

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// The schemas of the markers.
var (
	WaitSchema = &marker.Schema{Type: marker.TypeWait, Fields: []marker.Field{
		{Key: marker.KeyWait, Label: "Reason", Format: marker.FormatString},
	}}
	ShortWaitsSchema = &marker.Schema{Type: marker.TypeShortWaits, Fields: shortWaitsFields()}
	SampleSchema     = &marker.Schema{Type: marker.TypeSample, Fields: []marker.Field{
		{Key: marker.KeySampleWeight, Label: "CPU time", Format: marker.FormatDuration, InLabel: true},
		{Key: marker.KeySampleCount, Label: "Samples", Format: marker.FormatInteger},
	}}
)

func shortWaitsFields() (fields []marker.Field) {
	for _, c := range causes {
		key := marker.ShortWaitsKey(c.reason)
		fields = append(fields, marker.Field{Key: key, Label: c.reason, Format: marker.FormatDuration})
	}
	return fields
}

// Thread returns the timeline of a goroutine.
func Thread(goroutine int64) marker.Thread {
	return marker.Thread{ID: goroutine, Name: "goroutine " + strconv.FormatInt(goroutine, 10)}
}

// InBackground is the field of a marker that did not hold its span up.
var InBackground = attribute.Bool(marker.KeyWaitBackground, true)

var inBackground = []attribute.KeyValue{InBackground}

func (t *Tracker) yieldUnder(s *Span, m marker.Marker) {
	m.Trace, m.Parent = s.Trace, s.ID
	t.yield(m, s)
}

// YieldBackgroundWaits yields the long waits of the goroutines that an open span has started. Those are
// its own whoever ends it, and so need not be held.
func (t *Tracker) YieldBackgroundWaits(s *Span) { t.yieldWaits(s, &s.background, inBackground) }

func (t *Tracker) yieldWaits(s *Span, found *findings, flags []attribute.KeyValue) {
	for _, w := range found.long {
		if !s.isOwnWork(w) {
			t.yieldUnder(s, w.marker(s, flags))
		}
	}
	found.long = nil
}

// yieldAll yields what has been found in a span, and forgets it.
func (t *Tracker) yieldAll(s *Span, now int64) {
	yield := func(m marker.Marker) { t.yieldUnder(s, m) }
	for _, found := range []*findings{&s.own, &s.background} {
		var flags []attribute.KeyValue
		if found == &s.background {
			flags = inBackground
		}
		t.yieldWaits(s, found, flags)
		if fields := found.shortWaits(); fields != nil {
			yield(marker.Marker{
				Name: marker.TypeShortWaits, Category: causes[Processor].category, Schema: ShortWaitsSchema,
				Start: now, Thread: Thread(s.Goroutine), Fields: append(fields, flags...),
			})
		}
		found.yieldSamples(yield)
		found.yieldAssists(s.Goroutine, yield)
		if found.leftOut.Count > 0 {
			m := found.leftOut.Marker(NameLeftOut, Thread(s.Goroutine))
			m.Start, m.Fields = now, append(m.Fields, flags...)
			yield(*m)
		}
		s.yieldedOrigins = append(s.yieldedOrigins, found.origins...)
		*found = findings{}
	}
}

func (f *findings) yieldAssists(goroutine int64, yield func(marker.Marker)) {
	for _, assist := range f.assists {
		yield(assistMarker(goroutine, assist))
	}
}

func (w *wait) marker(s *Span, flags []attribute.KeyValue) marker.Marker {
	cause := causes[w.cause]
	m := marker.Marker{
		Category: cause.category, Schema: WaitSchema, Thread: Thread(w.goroutine),
		Phase: marker.Interval, Start: w.start, End: w.end, Async: true,
		Fields: append([]attribute.KeyValue{attribute.String(marker.KeyWait, cause.reason)}, flags...),
	}
	subject := cause.subject
	if w.stack != nil {
		m.Stack = w.stack.Text
		if w.stack.cause == w.cause {
			subject = cmp.Or(w.stack.subject, subject)
		}
	}
	m.Name = "waiting for " + subject
	if w.isEarlier && w.start > s.start {
		m.Fields = append(m.Fields, attribute.Bool(marker.KeyStartUnknown, true))
	}
	if w.isOngoing {
		m.Fields = append(m.Fields, attribute.Bool(marker.KeyWaitOngoing, true))
	}
	w.endedBy.addTo(&m, s, marker.KeyEndedByStack, marker.LinkEndedBy)
	w.behind.addTo(&m, s, marker.KeyBehindStack, marker.LinkBehind)
	return m
}

// addTo gives a wait under a span the stack of a turn, which may be nil, and a link to its span.
func (t *turn) addTo(m *marker.Marker, under *Span, stackKey, role string) {
	if t == nil {
		return
	}
	if t.stack != nil {
		m.Fields = append(m.Fields, attribute.String(stackKey, t.stack.Text))
	}
	if t.span != nil && (t.span.ID != under.ID || t.span.Trace != under.Trace) {
		roles := []attribute.KeyValue{attribute.String(marker.KeyWaitLink, role)}
		m.Links = append(m.Links, marker.Link{Trace: t.span.Trace, ID: t.span.ID, Attributes: roles})
	}
}

// shortWaits returns nil if even the sum is short.
func (f *findings) shortWaits() (fields []attribute.KeyValue) {
	var total int64
	for _, sum := range f.short {
		total += sum
	}
	if total < LongWait {
		return nil
	}
	for cause, sum := range f.short {
		if sum > 0 {
			fields = append(fields, attribute.Int64(ShortWaitsSchema.Fields[cause].Key, sum))
		}
	}
	return fields
}

func (f *findings) yieldSamples(yield func(marker.Marker)) {
	if len(f.samples) == 0 {
		return
	}
	for _, stack := range slices.Sorted(maps.Keys(f.samples)) {
		s := f.samples[stack]
		yield(marker.Marker{
			Name: marker.TypeSample, Category: "Function", Schema: SampleSchema,
			Start: s.first, Thread: Thread(s.goroutine), Stack: stack,
			Fields: []attribute.KeyValue{
				attribute.Int64(marker.KeySampleWeight, s.weight()),
				attribute.Int64(marker.KeySampleCount, s.count),
			},
		})
	}
}

// yieldOutside yields a goroutine's samples in no span, under an interval that is long enough for them.
func (t *Tracker) yieldOutside(g *goroutine) {
	if len(g.outside.samples) == 0 {
		return
	}
	first, count := g.lastOutside, int64(0)
	for _, s := range g.outside.samples {
		first = min(first, s.first)
		count += s.count
	}
	var id trace.SpanID
	binary.BigEndian.PutUint64(id[:], record.Mix(record.Mix(uint64(first))+uint64(g.id)))
	t.yield(marker.Marker{
		Name: "outside tasks and regions", Category: "Function", Thread: Thread(g.id), ID: id,
		Phase: marker.Interval, Start: min(first, g.lastOutside-count*SampleWeight), End: g.lastOutside, Async: true,
	}, nil)
	g.outside.yieldSamples(func(m marker.Marker) {
		m.Parent = id
		t.yield(m, nil)
	})
	g.outside = findings{}
}
