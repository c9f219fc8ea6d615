package goruntime

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// write lists a plan's markers to be recorded, and the traces that held up a wanted one.
func (r *reading) write(p *plan) {
	if r.isSnapshot() {
		r.writeForSnapshot(p)
	} else {
		r.writeForTraces(p)
	}
	omitted := p.final.omitted.plus(p.repeatable.omitted)
	if omitted.count > 0 {
		r.toWrite = append(r.toWrite, r.finish(omitted.placement(r.until)))
	}
}

// writeForTraces has the markers that do not fit in the buffer at once follow later.
func (r *reading) writeForTraces(p *plan) {
	maxLater := max(r.maxIntervals-r.host.Pending(), 0)
	now, later := p.final.fit(r.host.Room(), maxLater)
	r.toWrite = r.finishAll(now)
	r.toWriteLater = append(r.toWriteLater, r.finishAll(later)...)
	// Meanwhile a mapped file has them compressed in groups, which are small if they share their stacks.
	slices.SortStableFunc(r.toWriteLater, func(a, b snapshothook.Marker) int { return cmp.Compare(a.Stack, b.Stack) })
	if p.final.omitted.count > 0 {
		r.reportOmitted(p.final.omitted)
	}
}

func (r *reading) finishAll(placements []placement) []snapshothook.Marker {
	markers := make([]snapshothook.Marker, len(placements))
	for i, at := range placements {
		markers[i] = r.finish(at)
	}
	return markers
}

// finish returns a placement as it is to be written, and notes the holder of its lock.
func (r *reading) finish(at placement) snapshothook.Marker {
	m := *at.marker
	m.Start, m.End = at.start, at.end
	if at.span == nil {
		return snapshothook.Marker{Marker: &m, Digest: at.digest, IsSampled: true}
	}
	m.Trace, m.Parent = at.span.Trace, at.span.ID
	m.Thread = marker.Thread{ID: cmp.Or(m.Thread.ID, at.span.Goroutine)}
	r.noteHolder(&m)
	reason := r.reasonFor(at.span)
	return snapshothook.Marker{Marker: &m, Digest: at.digest, IsSampled: at.span.isSampled, Reason: reason}
}

func (r *reading) reasonFor(s *span) keep.Reason {
	if s.isSampled {
		return keep.NotKept
	}
	return r.traces[s.Trace]
}

const (
	keyOmittedCount   = "go.omitted.count"
	keyOmittedLongest = "go.omitted.longest"
)

var omissionSchema = &marker.Schema{Type: "go.omitted", Fields: []marker.Field{
	{Key: keyOmittedCount, Label: "Markers left out", Format: marker.FormatInteger, InLabel: true},
	{Key: keyOmittedLongest, Label: "Longest", Format: marker.FormatDuration},
}}

// placement returns the marker that tells of the omission.
func (o omission) placement(now int64) placement {
	at := placement{start: now, marker: &marker.Marker{
		Name: "pauses and assists left out", Category: "GC", Schema: omissionSchema,
		Thread: marker.Thread{Name: runtimeTrackName},
		Fields: []attribute.KeyValue{
			attribute.Int64(keyOmittedCount, o.count), attribute.Int64(keyOmittedLongest, o.longest),
		},
	}}
	at.digest = digestOf(at)
	return at
}

// reportOmitted is for a reading that nobody asked for, and whose marker of the omission nobody may look at.
func (r *reading) reportOmitted(o omission) {
	r.omissionReports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: slow or kept traces lack %d waits and pauses of up to %v, since too many "+
			"came at once; WithMaxIntervals makes room", o.count, time.Duration(o.longest)))
	})
}
