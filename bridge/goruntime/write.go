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

// A harvest is what a reading has for the recorder.
type harvest struct {
	// markers are in order of importance, and placements has the one for each.
	markers    []snapshothook.Marker
	placements []placement
	omitted    omission
	toKeep     []heldUp
}

// gather finishes a plan's markers. What a snapshot has no room for under WithMaxIntervals, a trace
// still gets if it is kept.
func (r *reading) gather(p *plan) {
	p.trim()
	r.placements, r.omitted = p.placements, p.omitted
	r.markers = make([]snapshothook.Marker, len(p.placements))
	for i, at := range p.placements {
		r.markers[i] = r.finish(at)
		r.markers[i].OnlyIfKept = i >= r.maxIntervals
	}
}

// write records the harvest. It is called without the lock, since in a blocking buffer it can wait
// for the keeper, which may be waiting for the lock.
func (r *reading) write() {
	taken := r.host.Write(r.markers)
	r.omitted.add(r.placements[taken:])
	if r.omitted.count > 0 {
		r.reportOmitted(r.omitted)
	}
	notShown := r.omitted
	notShown.add(r.placements[min(r.maxIntervals, taken):taken])
	if notShown.count > 0 {
		r.host.Write([]snapshothook.Marker{{Marker: notShown.marker(r.until), IsSampled: true}})
	}
	for _, h := range r.toKeep {
		r.host.KeepHolder(h.holder, h.waiter)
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
	reason := r.reasonFor(at.span)
	return snapshothook.Marker{Marker: &m, IsSampled: at.span.isSampled, Reason: reason}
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

// marker returns the one that tells of the omission.
func (o *omission) marker(now int64) *marker.Marker {
	return &marker.Marker{
		Name: "pauses and assists left out", Category: "GC", Schema: omissionSchema,
		Start: now, Thread: marker.Thread{Name: runtimeTrackName},
		Fields: []attribute.KeyValue{
			attribute.Int64(keyOmittedCount, o.count), attribute.Int64(keyOmittedLongest, o.longest),
		},
	}
}

// reportOmitted is needed beside the marker of the omission, which is in none of the traces.
func (r *reading) reportOmitted(o omission) {
	r.omissionReports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: traces lack %d waits and pauses of up to %v, since too many came "+
			"at once; WithMaxIntervals and WithBufferSize make room", o.count, time.Duration(o.longest)))
	})
}
