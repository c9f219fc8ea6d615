package goruntime

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// This file says where the markers of a plan go: to the buffer at once, to the buffer later, or to one snapshot.
//
// A snapshot explains all spans, and their markers could take the place of most of the buffer's history.
// So the buffer gets only those that fit, and those of open spans, which no later reading finds again.
// The spans that have ended then count as not explained, and later readings skip what the buffer got.

// write lists a plan's markers to be recorded, and the traces that held up a wanted one.
func (r *reading) write(p *plan) {
	room := r.host.Room()
	maxLater := max(r.maxIntervals-r.host.Pending(), 0)
	now, later := p.final.fit(room, maxLater)
	r.toWrite, r.toWriteLater = r.finishAll(now), r.finishAll(later)

	if r.isSnapshot() {
		r.writeRepeatable(&p.repeatable, room-sizeOfAll(now), r.maxIntervals-len(now)-len(later))
	}

	omitted := p.final.omitted.plus(p.repeatable.omitted)
	if omitted.count == 0 {
		return
	}
	r.toWrite = append(r.toWrite, r.finish(omitted.placement(r.until)))
	if !r.isSnapshot() {
		r.reportOmitted(omitted)
	}
}

// writeRepeatable gives the buffer the weightiest placements, up to some bytes and a number. The
// snapshot alone gets the others.
func (r *reading) writeRepeatable(list *shortlist, room, maxWritten int) {
	list.trim(list.limit)
	fitting := min(countFitting(list.placements, room), maxWritten)
	written, others := list.placements[:fitting], list.placements[fitting:]
	r.toWrite = append(r.toWrite, r.finishAll(written)...)
	r.forSnapshot = r.finishAll(others)

	r.isPartial = len(others) > 0 || list.omitted.count > 0
	if r.isPartial {
		for _, at := range written {
			r.written[at.digest] = r.until
		}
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
