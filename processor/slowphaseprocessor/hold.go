package slowphaseprocessor

import (
	"container/list"
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
)

// Why a trace is released, as the metric spells it.
const (
	reasonComplete = "complete"
	reasonLate     = "late"
	reasonMaxHold  = "max_hold"
	reasonMemory   = "memory"
	reasonShutdown = "shutdown"
)

// traceOverhead estimates the memory of a held trace without its parts.
const traceOverhead = 320

// A hold has the traces of one tenant, in the orders in which they fall due.
// The zero value is ready.
type hold struct {
	traces map[pcommon.TraceID]*heldTrace
	// byFirst has every trace, by the arrival of its first span. byLast has the
	// traces whose root has come, by the arrival of their last span.
	byFirst, byLast list.List
}

type heldTrace struct {
	id    pcommon.TraceID
	parts []*bytrace.Part
	// tickets has one for each span, if there is storage.
	tickets     []journal.Ticket
	size        int64
	first, last time.Time
	// late says that the root has left already.
	late            bool
	inFirst, inLast *list.Element
}

// partsOf yields the parts of the traces, in order.
func partsOf(traces []*heldTrace) iter.Seq[*bytrace.Part] {
	return func(yield func(*bytrace.Part) bool) {
		for _, t := range traces {
			for _, p := range t.parts {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (h *hold) empty() bool { return len(h.traces) == 0 }

// begin adds a trace that has no parts yet. Late says that its root has been sent on.
func (h *hold) begin(id pcommon.TraceID, now time.Time, late bool) *heldTrace {
	if h.traces == nil {
		h.traces = map[pcommon.TraceID]*heldTrace{}
	}
	t := &heldTrace{id: id, first: now, late: late}
	t.inFirst = h.byFirst.PushBack(t)
	h.traces[id] = t
	return t
}

// add adds a part to a trace of the hold.
func (h *hold) add(t *heldTrace, p *bytrace.Part, now time.Time) {
	t.parts = append(t.parts, p)
	t.size += p.Size()
	t.last = now
	if t.inLast != nil {
		h.byLast.MoveToBack(t.inLast)
	} else if p.HasRoot || t.late {
		t.inLast = h.byLast.PushBack(t)
	}
}

func front(l *list.List) *heldTrace {
	if l.Len() == 0 {
		return nil
	}
	return l.Front().Value.(*heldTrace)
}

// next removes and returns a trace that is due, or nil. Given a reason to hurry,
// any is due, and those that are likeliest to be whole go first.
func (h *hold) next(now time.Time, c *Config, hurry string) (t *heldTrace, reason string) {
	quiet, oldest := front(&h.byLast), front(&h.byFirst)
	settled := quiet != nil && now.Sub(quiet.last) >= c.Wait
	switch {
	case settled && quiet.late:
		t, reason = quiet, reasonLate
	case settled:
		t, reason = quiet, reasonComplete
	case oldest != nil && now.Sub(oldest.first) >= c.MaxHold:
		t, reason = oldest, reasonMaxHold
	case oldest == nil || hurry == "":
		return nil, ""
	case quiet != nil:
		t, reason = quiet, hurry
	case hurry == reasonShutdown && c.keepsAtShutdown():
		return nil, ""
	default:
		t, reason = oldest, hurry
	}
	delete(h.traces, t.id)
	h.byFirst.Remove(t.inFirst)
	if t.inLast != nil {
		h.byLast.Remove(t.inLast)
	}
	return t, reason
}
