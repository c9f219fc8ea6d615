package goruntime

import (
	"cmp"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A harvest is what a reading has for the recorder.
type harvest struct {
	// markers are in order of importance, and placements has the one for each.
	markers    []snapshothook.Marker
	placements []placement
	lost       omissions
	toKeep     []heldUp
}

// gather finishes a plan's markers. Those past WithMaxIntervals are a snapshot's, and a trace that is kept
// still gets its own.
func (r *reading) gather(p *plan) {
	p.trim()
	r.lost = p.omitted
	for i, at := range p.placements {
		isPastLimit := i >= r.maxIntervals
		if isPastLimit && (at.span == nil || at.span.isSampled) {
			r.lost.add(at)
			continue
		}
		m := r.finish(at)
		m.OnlyIfKept = isPastLimit
		r.noteHolder(m.Marker)
		r.markers, r.placements = append(r.markers, m), append(r.placements, at)
	}
}

// write records the harvest. It is called without the lock, since in a blocking buffer it can wait
// for the keeper, which may be waiting for the lock.
func (r *reading) write() {
	taken := r.host.Write(r.markers)
	r.lost.add(r.placements[taken:]...)
	var withheld omission
	for i, m := range r.markers[:taken] {
		if m.OnlyIfKept {
			withheld.add(r.placements[i])
		}
	}
	r.tellOfOmissions(withheld)
	for _, h := range r.toKeep {
		r.host.KeepHolder(h.holder, h.waiter)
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
