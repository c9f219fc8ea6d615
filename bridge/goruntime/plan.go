package goruntime

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A placement is a marker on a track or under a span, with the times that it has there.
type placement struct {
	marker     *marker.Marker
	span       *span
	start, end int64
	// weight is the time that it accounts for.
	weight int64
	// isOfKept says that the span's trace is kept.
	isOfKept bool
}

// A plan keeps the weightiest placements, and counts the rest.
type plan struct {
	// traces is that of the [choice]. Kept traces come before sampled ones, which may be very many.
	traces     map[trace.TraceID]keep.Reason
	limit      int
	placements []placement
	// omitted counts those that were left out, and longestOmitted is the greatest weight among them.
	omitted, longestOmitted int64
}

func (p *plan) add(at placement) {
	if at.weight <= 0 {
		return
	}
	at.isOfKept = at.span != nil && p.traces[at.span.Trace] != keep.NotKept
	p.placements = append(p.placements, at)
	if len(p.placements)/2 > p.limit {
		p.trim(p.limit)
	}
}

// addMarker takes a marker of the tracker. An instant weighs what its durations add up to.
func (p *plan) addMarker(m *marker.Marker, under *span) {
	if m.Phase == marker.Interval {
		p.add(clipped(m, under))
		return
	}
	at := placement{marker: m, span: under, start: min(max(m.Start, under.start), under.end)}
	for _, kv := range m.Fields {
		if kv.Value.Type() == attribute.INT64 && kv.Key != marker.KeySampleCount {
			at.weight += kv.Value.AsInt64()
		}
	}
	p.add(at)
}

func clipped(m *marker.Marker, under *span) placement {
	start, end := max(m.Start, under.start), min(m.End, under.end)
	return placement{marker: m, span: under, start: start, end: end, weight: end - start}
}

// trim leaves some placements: those of kept traces first, and then the weightiest.
func (p *plan) trim(left int) {
	slices.SortFunc(p.placements, func(a, b placement) int {
		switch {
		case a.isOfKept == b.isOfKept:
			return cmp.Compare(b.weight, a.weight)
		case a.isOfKept:
			return -1
		}
		return 1
	})
	left = min(left, len(p.placements))
	for _, at := range p.placements[left:] {
		p.omitted++
		p.longestOmitted = max(p.longestOmitted, at.weight)
	}
	p.placements = p.placements[:left]
}

// fit leaves the placements whose records take about so many bytes. It returns up to
// maxLater of the others, and counts the rest as left out.
func (p *plan) fit(room, maxLater int) (later []placement) {
	p.trim(p.limit)
	for i, at := range p.placements {
		room -= sizeOf(at.marker)
		if room < 0 {
			p.trim(i + maxLater)
			p.placements, later = p.placements[:i], p.placements[i:]
			break
		}
	}
	return later
}

// sizeOf estimates the size of a marker's record.
func sizeOf(m *marker.Marker) int {
	const besidesTexts = 200
	size := besidesTexts + len(m.Stack)
	for _, kv := range m.Fields {
		size += len(kv.Value.AsString())
	}
	return size
}

const (
	keyOmittedCount   = "go.omitted.count"
	keyOmittedLongest = "go.omitted.longest"
	keyGap            = "go.gap.duration"
)

var (
	omissionSchema = &marker.Schema{Type: "go.omitted", Fields: []marker.Field{
		{Key: keyOmittedCount, Label: "Markers left out", Format: marker.FormatInteger, InLabel: true},
		{Key: keyOmittedLongest, Label: "Longest", Format: marker.FormatDuration},
	}}
	gapSchema = &marker.Schema{Type: "go.gap", Fields: []marker.Field{
		{Key: keyGap, Label: "Time before the window", Format: marker.FormatDuration, InLabel: true},
	}}
)

// addGaps says, once in each request, how much of its time the window no longer had.
func (p *plan) addGaps(targets []*span, windowStart int64) {
	earliest := map[*span]*span{}
	for _, s := range targets {
		if first := earliest[s.root]; first == nil || s.unexplainedFrom() < first.unexplainedFrom() {
			earliest[s.root] = s
		}
	}
	for _, s := range earliest {
		gap := min(windowStart, s.end) - s.unexplainedFrom()
		if gap >= inside.LongWait {
			p.addMarker(&marker.Marker{
				Name: "waits not known", Category: "Other", Schema: gapSchema, Thread: inside.Thread(s.Goroutine),
				Start: s.unexplainedFrom(), Fields: []attribute.KeyValue{attribute.Int64(keyGap, gap)},
			}, s)
		}
	}
}

// write lists a plan's markers to be recorded, and the traces that held up a wanted one.
func (r *reading) write(p *plan) {
	maxLater := max(r.maxIntervals-r.host.Pending(), 0)
	if r.isSnapshot() { // Those of all spans would take the place of much of the ring's history.
		maxLater = 0
	}
	for _, at := range p.fit(r.host.Room(), maxLater) {
		r.toWriteLater = append(r.toWriteLater, r.finish(at))
	}
	for _, at := range p.placements {
		r.toWrite = append(r.toWrite, r.finish(at))
	}
	if p.omitted > 0 && !r.isSnapshot() {
		r.reportOmitted(p)
	}
	if p.omitted > 0 {
		r.toWrite = append(r.toWrite, snapshothook.Marker{IsSampled: true, Marker: &marker.Marker{
			Name: "pauses and assists left out", Category: "GC", Schema: omissionSchema,
			Start: r.until, Thread: marker.Thread{Name: runtimeTrackName},
			Fields: []attribute.KeyValue{
				attribute.Int64(keyOmittedCount, p.omitted), attribute.Int64(keyOmittedLongest, p.longestOmitted),
			},
		}})
	}
}

// finish returns a placement as it is to be written, and notes the holder of its lock.
func (r *reading) finish(at placement) snapshothook.Marker {
	m := *at.marker
	m.Start, m.End = at.start, at.end
	if at.span == nil {
		return snapshothook.Marker{Marker: &m, IsSampled: true}
	}
	m.Trace, m.Parent = at.span.Trace, at.span.ID
	m.Thread = marker.Thread{ID: cmp.Or(m.Thread.ID, at.span.Goroutine)}
	r.noteHolder(&m)
	return snapshothook.Marker{Marker: &m, IsSampled: at.span.isSampled, Reason: r.reasonFor(at.span)}
}

// reportOmitted is for a reading that nobody asked for, and whose marker of the omission nobody may look at.
func (r *reading) reportOmitted(p *plan) {
	r.omissionReports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: slow or kept traces lack %d waits and pauses of up to %v, since too many "+
			"came at once; WithMaxIntervals makes room", p.omitted, time.Duration(p.longestOmitted)))
	})
}

func (r *reading) reasonFor(s *span) keep.Reason {
	if s.isSampled {
		return keep.NotKept
	}
	return r.traces[s.Trace]
}
