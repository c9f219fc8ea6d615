package keep

import (
	"encoding/binary"
	"math"
	"sync"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recent"
)

// Traces knows which traces are kept. Its methods may be called concurrently.
//
// A decision takes effect only with [Traces.Advance]. So a holder never sends a trace's
// late spans before it has looked for the early ones.
type Traces struct {
	mu sync.Mutex
	// limits has one for each reason, so that a storm of one crowds out no other.
	limits [Reasons]*rate.Limiter
	counts Counts

	// asked and heard wait for Advance, which moves them to kept and noticed.
	asked map[trace.TraceID]Reason
	heard map[trace.TraceID]bool
	kept  recent.Map[trace.TraceID, Reason]
	// noticed says of each trace whether it has been shed. Most noticed traces have no
	// span in this process, so they are apart from those that are kept.
	noticed recent.Map[trace.TraceID, bool]
	// noticedHolders has the noticed traces that were kept as a [Holder].
	noticedHolders recent.Set[trace.TraceID]
	// turnedDown has the questions that a rate has said no to.
	turnedDown recent.Set[question]
}

type question struct {
	traceID trace.TraceID
	reason  Reason
}

// How many traces are remembered at least, for their spans that end later. As many can
// wait for Advance.
const (
	rememberedKept    = 16 << 10
	rememberedNoticed = 64 << 10
)

// Counts says what became of the questions and the notices.
type Counts struct {
	// Kept and TurnedDown count traces, by reason. For [Noticed], they count only
	// those that have a span here.
	Kept, TurnedDown [Reasons]uint64
	// Notices counts the traces that were heard of. LateNotices counts those of them that
	// began before the horizon, and the notices that were missed.
	Notices, LateNotices uint64
}

// NewTraces returns an empty set, with the rates of a policy.
func NewTraces(policy Policy) *Traces {
	t := &Traces{asked: map[trace.TraceID]Reason{}, heard: map[trace.TraceID]bool{}}
	for reason := range t.limits {
		t.limits[reason] = newLimiter(policy.PerSecond, DefaultPerSecond)
	}
	t.limits[Noticed] = newLimiter(policy.NoticedPerSecond, DefaultNoticedPerSecond)
	t.kept.Limit, t.turnedDown.Limit, t.noticed.Limit = rememberedKept, rememberedKept, rememberedNoticed
	t.noticedHolders.Limit = rememberedKept
	return t
}

// An Answer is that to a question about keeping a trace.
type Answer uint8

// The answers.
const (
	TurnedDown Answer = iota
	KeptNow
	KeptBefore
)

// Ask keeps a trace if the reason's rate has room. For one trace and reason a no stays a no,
// and is counted once. Only the program's own [Call] can be tried again.
func (t *Traces) Ask(traceID trace.TraceID, reason Reason) Answer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isKept(traceID) {
		return KeptBefore
	}
	q := question{traceID, reason}
	wasTurnedDown := t.turnedDown.Has(q)
	mayAsk := !wasTurnedDown || reason == Call
	if mayAsk && len(t.asked) < rememberedKept && t.limits[reason].Allow() {
		t.grant(traceID, reason)
		return KeptNow
	}
	if !wasTurnedDown {
		t.turnedDown.Put(q, struct{}{})
		t.counts.TurnedDown[reason]++
	}
	return TurnedDown
}

// Grant keeps a trace that has passed a rate elsewhere in the process.
func (t *Traces) Grant(traceID trace.TraceID, reason Reason) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isKept(traceID) && len(t.asked) < 2*rememberedKept {
		t.grant(traceID, reason)
	}
}

// Restore keeps a trace that an earlier run has kept and counted. It takes effect at once.
func (t *Traces) Restore(traceID trace.TraceID, reason Reason) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept.Put(traceID, reason)
}

// IsHolder reports whether a trace is kept, here or in another process, only as a [Holder].
func (t *Traces) IsHolder(traceID trace.TraceID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reason, _ := t.kept.Get(traceID)
	return reason == Holder || t.asked[traceID] == Holder || reason == Noticed && t.noticedHolders.Has(traceID)
}

// IsKept reports whether a trace is kept, or is about to be.
func (t *Traces) IsKept(traceID trace.TraceID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isKept(traceID)
}

func (t *Traces) isKept(traceID trace.TraceID) bool {
	return t.asked[traceID] != NotKept || t.kept.Has(traceID)
}

func (t *Traces) grant(traceID trace.TraceID, reason Reason) {
	t.asked[traceID] = reason
	t.counts.Kept[reason]++
}

// Hear takes a page of notices. horizon is the Unix time before which the holder may have
// lost spans. It reports whether any of the traces is new.
func (t *Traces) Hear(page Page, horizon int64) (hasNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.LateNotices += uint64(page.Missed)
	for _, n := range page.Notices {
		if t.heard[n.TraceID] || t.noticed.Has(n.TraceID) {
			continue
		}
		t.counts.Notices++
		if n.Reason == Holder {
			t.noticedHolders.Put(n.TraceID, struct{}{})
		}
		hasRoom := len(t.heard) < rememberedNoticed
		if hasRoom {
			t.heard[n.TraceID] = true
		}
		if t.isKept(n.TraceID) {
			continue
		}
		hasNew = true
		if !hasRoom || n.Time < horizon {
			t.counts.LateNotices++
		}
	}
	return hasNew
}

// Advance puts the decisions so far into effect. It returns the traces that are new, whose
// earlier spans the caller now has to look for.
func (t *Traces) Advance() map[trace.TraceID]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.asked) == 0 && len(t.heard) == 0 {
		return nil
	}
	fresh := map[trace.TraceID]bool{}
	for traceID := range t.heard {
		t.noticed.Put(traceID, false)
		if !t.kept.Has(traceID) {
			fresh[traceID] = true
		}
	}
	for traceID, reason := range t.asked {
		t.kept.Put(traceID, reason)
		fresh[traceID] = true
	}
	t.asked, t.heard = map[trace.TraceID]Reason{}, map[trace.TraceID]bool{}
	return fresh
}

// ReasonOf says whether a span is to be sent. The first call for a noticed trace decides
// whether that fits the rate, so call it only for a span that is there.
func (t *Traces) ReasonOf(traceID trace.TraceID) Reason {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reason, isKept := t.kept.Get(traceID); isKept {
		return reason
	}
	isShed, isNoticed := t.noticed.Get(traceID)
	if !isNoticed || isShed {
		return NotKept
	}
	if !t.admits(traceID) {
		t.noticed.Put(traceID, true)
		t.counts.TurnedDown[Noticed]++
		return NotKept
	}
	t.kept.Put(traceID, Noticed)
	t.counts.Kept[Noticed]++
	return Noticed
}

// admits spends the rate of notices on a trace. While over half of a burst is left it takes
// any. Below that it takes only those of ever lower rank. So processes that must shed do so
// in one order, and the traces that the busiest of them keeps are whole.
func (t *Traces) admits(traceID trace.TraceID) bool {
	limit := t.limits[Noticed]
	left := limit.Tokens() / float64(limit.Burst())
	return rankOf(traceID) <= 2*left && limit.Allow()
}

// rankOf returns a number from 0 to 1.
func rankOf(traceID trace.TraceID) float64 { return float64(KeyOf(traceID)) / math.MaxUint32 }

// KeyOf returns a digest of a trace id that is the same in every process, and even for ids
// that are not random. It is never zero.
func KeyOf(traceID trace.TraceID) uint32 {
	const odd = 0x9e3779b97f4a7c15
	x := binary.BigEndian.Uint64(traceID[:8])*odd ^ binary.BigEndian.Uint64(traceID[8:])
	x = (x ^ x>>32) * odd
	return max(uint32(x>>32), 1)
}

// KeysOf returns [KeyOf] each trace that [Traces.Advance] returned.
func KeysOf(traces map[trace.TraceID]bool) []uint32 {
	keys := make([]uint32, 0, len(traces))
	for traceID := range traces {
		keys = append(keys, KeyOf(traceID))
	}
	return keys
}

// Counts returns the counts so far.
func (t *Traces) Counts() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}
