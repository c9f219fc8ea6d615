package slowphaseprocessor

import (
	"container/list"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Why a trace is released, as the metric spells it.
const (
	reasonComplete = "complete"
	reasonLate     = "late"
	reasonMaxHold  = "max_hold"
	reasonMemory   = "memory"
	reasonShutdown = "shutdown"
)

// A hold has the traces of one tenant, in the orders in which they fall due.
// The zero value is ready.
type hold struct {
	traces map[pcommon.TraceID]*heldTrace
	// byFirst has every trace, by the arrival of its first span. byLast has those
	// whose root has come, by that of their last.
	byFirst, byLast list.List
}

type heldTrace struct {
	id          pcommon.TraceID
	parts       []*part
	size        int64
	first, last time.Time
	hasRoot     bool
	// late says that the root has left already.
	late            bool
	inFirst, inLast *list.Element
}

// add reports whether the part began a trace. For such a part, rootLeft says
// whether the trace's root has been sent on.
func (h *hold) add(p *part, now time.Time, rootLeft func() bool) (began bool) {
	t := h.traces[p.trace]
	if began = t == nil; began {
		if h.traces == nil {
			h.traces = map[pcommon.TraceID]*heldTrace{}
		}
		t = &heldTrace{id: p.trace, first: now, late: rootLeft()}
		h.traces[t.id], t.inFirst = t, h.byFirst.PushBack(t)
	}
	t.parts, t.size, t.last, t.hasRoot = append(t.parts, p), t.size+p.size(), now, t.hasRoot || p.hasRoot
	if t.inLast != nil {
		h.byLast.MoveToBack(t.inLast)
	} else if t.hasRoot || t.late {
		t.inLast = h.byLast.PushBack(t)
	}
	return began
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
	switch settled := quiet != nil && now.Sub(quiet.last) >= c.Wait; {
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
