package geckoexporter

import (
	"container/list"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
)

// A trigger is what completed a profile, as the metrics name it.
type trigger string

const (
	byTime     trigger = "time"
	bySize     trigger = "size"
	byMemory   trigger = "memory"
	byShutdown trigger = "shutdown"
)

// partOverhead is about what it takes to keep a part, and a profile for it. It
// is counted so that a flood of tiny traces also stays within the bound.
const partOverhead = 256

// A part is what one request adds to one profile.
type part struct {
	bytrace.Request
	// tickets has one for each span, if they are stored.
	tickets []journal.Ticket
}

// size returns the part's memory.
func (p part) size() int64 {
	return int64(len(p.OTLP)+len(p.tickets)*journal.TicketSize) + partOverhead
}

// A profile is the spans of one file to come.
type profile struct {
	trace   pcommon.TraceID
	parts   [][]byte
	tickets []journal.Ticket
	spans   int
	size    int64
	due     time.Time
	trigger trigger
}

// A backlog is all that is not yet written. A profile is first open, taking
// parts, and then sealed, waiting for the writer, and no longer changed.
type backlog struct {
	wait time.Duration
	// extend makes each part put off its profile's due time.
	extend         bool
	maxProfileSize int64

	open    list.List // of *profile, by due time
	byTrace map[pcommon.TraceID]*list.Element
	sealed  []*profile

	size, openSize int64
}

func newBacklog(cfg *Config) *backlog {
	b := &backlog{
		wait:           cfg.Window,
		maxProfileSize: int64(cfg.Rotation.MaxProfileMiB) * mib,
		byTrace:        map[pcommon.TraceID]*list.Element{},
	}
	if cfg.GroupBy == groupByTrace {
		b.wait, b.extend = cfg.TraceWait, true
	}
	return b
}

func (b *backlog) add(p part, now time.Time) {
	size := p.size()
	e := b.byTrace[p.Trace]
	if e != nil && e.Value.(*profile).size+size > b.maxProfileSize {
		b.seal(e, bySize)
		e = nil
	}
	if e == nil {
		e = b.open.PushBack(&profile{trace: p.Trace, due: now.Add(b.wait)})
		b.byTrace[p.Trace] = e
	}
	to := e.Value.(*profile)
	if b.extend {
		to.due = now.Add(b.wait)
		b.open.MoveToBack(e)
	}
	to.parts = append(to.parts, p.OTLP)
	to.tickets = append(to.tickets, p.tickets...)
	to.spans += p.Spans
	to.size += size
	b.size += size
	b.openSize += size
}

func (b *backlog) seal(e *list.Element, why trigger) {
	p := b.open.Remove(e).(*profile)
	delete(b.byTrace, p.trace)
	p.trigger = why
	b.openSize -= p.size
	b.sealed = append(b.sealed, p)
}

// sealDue seals the profiles whose time has come. It returns how long it is at
// least until the next is due, which also holds for those not yet opened.
func (b *backlog) sealDue(now time.Time) time.Duration {
	for b.open.Len() > 0 {
		if left := b.open.Front().Value.(*profile).due.Sub(now); left > 0 {
			return left
		}
		b.seal(b.open.Front(), byTime)
	}
	return b.wait
}

// sealDownTo seals the profiles due soonest, until those open fit in size.
func (b *backlog) sealDownTo(size int64, why trigger) {
	for b.openSize > max(size, 0) {
		b.seal(b.open.Front(), why)
	}
}

// next returns the profile sealed longest ago, or nil.
func (b *backlog) next() *profile {
	if len(b.sealed) == 0 {
		return nil
	}
	return b.sealed[0]
}

// pop forgets the profile that next returned.
func (b *backlog) pop() {
	b.size -= b.sealed[0].size
	b.sealed[0] = nil
	b.sealed = b.sealed[1:]
}
