package goruntime

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// A harvest is what a reading has for the recorder.
type harvest struct {
	// writes record its markers.
	writes []func()
	// provisional has the records that stand in for those of open spans.
	provisional []ring.Pending
	toKeep      []heldUp
	left        outcome
}

// gather encodes a plan's markers. What encode does not take joins the plan's omissions.
func (r *reading) gather(p *plan, encode func([]snapshothook.Marker) (taken int)) {
	p.trim()
	taken := encode(r.finishAll(p.placements))
	p.omitted.add(p.placements[taken:]...)
	p.placements = p.placements[:taken]
	r.noteHolders(p.placements)
	encode(slices.Concat(r.finishAll(p.notes), r.tellOfOmissions(p.omitted), r.tellOfRepeats(p.placements)))
}

func (r *reading) finishAll(placements []placement) []snapshothook.Marker {
	markers := make([]snapshothook.Marker, len(placements))
	for i, at := range placements {
		markers[i] = r.finish(at)
	}
	return markers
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
	identity := at.lastingIdentity()
	isOfStarter := identity != 0 && !at.isInBackground()
	if isOfStarter && at.span.end == never && at.span.SeemsHandedOver {
		// No span around it has taken this. It is shown, but not as something that held the span up.
		m.Fields = append(slices.Clip(m.Fields), inside.InBackground)
	}
	return snapshothook.Marker{
		Marker: &m, IsSampled: at.span.isSampled, Reason: r.reasonFor(at.span), Identity: identity,
		IsOfStarter: isOfStarter,
	}
}

func (r *reading) reasonFor(s *span) keep.Reason {
	if s.isSampled {
		return keep.NotKept
	}
	return r.traces[s.Trace]
}
