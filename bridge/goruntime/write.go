package goruntime

import (
	"cmp"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A harvest is what a reading has for the recorder.
type harvest struct {
	// writes record its markers.
	writes []func()
	toKeep []heldUp
	left   outcome
}

// gather encodes a plan's markers. What the recorder has no room for joins the plan's omissions.
func (r *reading) gather(p *plan) {
	markers := r.finishAll(p)
	taken := r.encode(markers)
	p.omitted.add(p.placements[taken:]...)
	p.placements = p.placements[:taken]
	for i, at := range p.placements {
		r.noteHolder(markers[i].Marker, at.span)
	}
	r.encode(append(r.tellOfOmissions(p.omitted), r.tellOfRepeats(p.placements)...))
}

func (r *reading) finishAll(p *plan) []snapshothook.Marker {
	p.trim()
	markers := make([]snapshothook.Marker, len(p.placements))
	for i, at := range p.placements {
		markers[i] = r.finish(at)
	}
	return markers
}

// useHeld does what cannot wait for the ends of open spans: it keeps the holders of their locks, and gives
// the recorder's file their markers so far. It uses up the tracker.
func (r *reading) useHeld(tracker *inside.Tracker) {
	r.plan = &plan{limit: maxHeld}
	tracker.Finish(r.until, false)
	markers := r.finishAll(r.plan)
	for i, at := range r.plan.placements {
		r.noteHolder(markers[i].Marker, at.span)
	}
	r.host.SetProvisional(markers)
}

func (r *reading) encode(markers []snapshothook.Marker) (taken int) {
	taken, write := r.host.Encode(markers)
	r.writes = append(r.writes, write)
	return taken
}

// write is called without the source's lock, since in a blocking buffer it can wait for the keeper,
// which may be waiting for the lock.
func (h *harvest) write(host snapshothook.Host) {
	for _, write := range h.writes {
		write()
	}
	for _, pair := range h.toKeep {
		host.KeepHolder(pair.holder, pair.waiter)
	}
}

// finish returns a placement as it is to be written.
func (r *reading) finish(at placement) snapshothook.Marker {
	m := *at.marker
	m.Start, m.End = at.start, at.end
	if at.span == nil {
		return snapshothook.Marker{Marker: &m, IsSampled: true}
	}
	m.Trace, m.Parent = at.span.Trace, at.span.ID
	m.Thread = marker.Thread{ID: cmp.Or(m.Thread.ID, at.span.Goroutine)}
	reason := r.reasonFor(at.span)
	return snapshothook.Marker{Marker: &m, IsSampled: at.span.isSampled, Reason: reason}
}

func (r *reading) reasonFor(s *span) keep.Reason {
	if s.isSampled {
		return keep.NotKept
	}
	return r.traces[s.Trace]
}
