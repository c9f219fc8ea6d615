package goruntime

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A snapshot explains all spans, and their markers could take the place of most of the buffer's history.
// So the buffer gets only those that fit, and the snapshot alone the others. A trace that is kept later
// still gets each marker once:
//
//   - The spans that have ended count as not explained. A later reading finds their markers again, and
//     skips those that the buffer got.
//   - An open span has gone on by then, and no reading would find the same. The source holds its markers.

// A writtenMarker is one that a snapshot gave the buffer at some time.
type writtenMarker struct {
	at   int64
	size int
}

func (r *reading) writeForSnapshot(p *plan) {
	room := r.host.Room()
	r.forgetHeldWithoutSpans()
	now, toHold := p.final.fit(room, r.maxIntervals-len(r.held))
	r.toWrite = r.finishAll(now)
	r.held = append(r.held, r.finishAll(toHold)...)
	r.forSnapshot = slices.Clone(r.held)

	// Snapshots that find the same markers share the room, or a few in a row would fill the buffer.
	room -= sizeOfAll(now)
	for _, m := range r.written {
		room -= m.size
	}
	r.writeRepeatable(&p.repeatable, room, r.maxIntervals-len(now))
}

// writeRepeatable gives the buffer the weightiest placements, up to some bytes and a number.
func (r *reading) writeRepeatable(list *shortlist, room, maxWritten int) {
	list.trim(list.limit)
	fitting := min(countFitting(list.placements, room), maxWritten)
	written, others := list.placements[:fitting], list.placements[fitting:]
	r.toWrite = append(r.toWrite, r.finishAll(written)...)
	r.forSnapshot = append(r.forSnapshot, r.finishAll(others)...)

	r.isPartial = len(others) > 0 || list.omitted.count > 0
	if r.isPartial {
		for _, at := range written {
			r.written[at.digest] = writtenMarker{r.until, sizeOf(at.marker)}
		}
	}
}

// forgetHeldWithoutSpans drops the held markers of the traces that have left the buffer.
func (r *reading) forgetHeldWithoutSpans() {
	if len(r.held) == 0 {
		return
	}
	hasSpan := map[trace.TraceID]bool{}
	r.host.VisitSpans(0, func(s record.Span) { hasSpan[s.IDs().Trace] = true })
	r.held = slices.DeleteFunc(r.held, func(m snapshothook.Marker) bool { return !hasSpan[m.Trace] })
}

// releaseHeld lists the held markers of the wanted traces to be recorded.
func (r *reading) releaseHeld() {
	r.held = slices.DeleteFunc(r.held, func(m snapshothook.Marker) bool {
		reason, isWanted := r.traces[m.Trace]
		if !m.IsSampled {
			m.Reason, isWanted = reason, reason != keep.NotKept
		}
		if isWanted {
			r.toWriteLater = append(r.toWriteLater, m)
		}
		return isWanted
	})
}
