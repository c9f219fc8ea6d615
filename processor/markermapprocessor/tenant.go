package markermapprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// A tenant maps the markers of the requests that agree in the configured
// metadata. Its markers never pair with, or share a batch with, another's.
type tenant struct {
	*tenancy.Tenant
	p *markerProcessor
	// sent has the tickets of the batches that have left of an update. Only Run uses it.
	sent []journal.Ticket

	mu          sync.Mutex // Guards the rest, and is never held during a send.
	stream      *mapper.Stream
	batches     pdatamap.Batcher
	outbox      []batch
	ledger      ledger
	lastMarkers time.Time
	// reported is what the metrics say.
	reported mapper.Stats
	// enqueued is the size of what the update under way has put in the outbox.
	enqueued int64
}

func (p *markerProcessor) newTenant(link *tenancy.Tenant) *tenant {
	t := &tenant{Tenant: link, p: p, lastMarkers: time.Now()}
	t.batches.Emit = t.enqueue
	if p.journal != nil {
		t.ledger = ledger{
			journal: p.journal, metadata: link.Metadata(),
			memos: map[mapper.MemoKey]journal.Ticket{}, pages: map[int64]*page{},
		}
	}
	t.stream = mapper.NewStream(p.options, t.batches.Add)
	return t
}

// consume stores a request's markers, forwards its ordinary spans, and only then takes the markers.
func (t *tenant) consume(ctx context.Context, td ptrace.Traces, epoch int64) error {
	request := t.begin(td, epoch)

	var tickets []journal.Ticket
	var err error
	if request.Markers() > 0 {
		tickets, err = t.p.journal.Append(withEpoch(t.Metadata(), epoch), td, request.Taken())
	}
	if spans := request.Spans(); err == nil && (request.Markers() == 0 || spans.SpanCount() > 0) {
		err = t.p.forward(ctx, spans)
	}
	if err != nil {
		t.update(request.Abort)
		t.p.journal.Done(tickets)
		return err
	}
	t.commit(request, tickets)
	return nil
}

// recall takes a memo that an earlier run stored.
func (t *tenant) recall(stored journal.Memo) (err error) {
	t.update(func() {
		var key mapper.MemoKey
		if key, err = t.stream.Recall(stored.Data, time.Now()); err == nil {
			t.ledger.memos[key] = stored.Ticket
		}
	})
	return err
}

// restore takes markers that an earlier run stored.
func (t *tenant) restore(stored journal.Request) {
	request := t.begin(stored.Spans, epochIn(stored.Metadata))

	// A stored span that is no marker would keep its ticket, and so stay in the storage.
	var tickets []journal.Ticket
	for i, isMarker := range request.Taken() {
		if !isMarker {
			continue
		}
		request.Keep(len(tickets), stored.Notes[i])
		tickets = append(tickets, stored.Tickets[i])
	}
	t.commit(request, tickets)
}

func (t *tenant) begin(td ptrace.Traces, epoch int64) *pdatamap.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream.SetEpoch(epoch)
	return pdatamap.Begin(t.stream, td)
}

// commit has the stream hold a request's markers. With storage, tickets has one for each.
func (t *tenant) commit(request *pdatamap.Request, tickets []journal.Ticket) {
	var done []journal.Ticket
	numbered := func(place int, number int64) {
		if number == 0 {
			done = append(done, tickets[place])
		} else {
			t.ledger.put(number, tickets[place])
		}
	}
	if len(tickets) == 0 {
		numbered = nil
	}
	t.update(func() {
		forms{events: int64(request.Events())}.addTo(t.p.metrics.ProcessorMarkerMapWritten)
		now := time.Now()
		if request.Markers() > 0 {
			t.lastMarkers = now
		}
		done = t.ledger.take(request.HeldEvents())
		request.Commit(now, numbered)
	})
	t.p.journal.Done(done)
}

// update changes the stream, and reports what that did.
func (t *tenant) update(change func()) { t.updateAndStore(false, change) }

// manyDropped is how many dropped markers are worth a write to the storage before the next tick.
const manyDropped = 4096

// updateAndStore is update. If always is set, the stream's changes are stored even if no span leaves.
func (t *tenant) updateAndStore(always bool, change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := len(t.outbox)
	change()
	t.batches.Flush()
	if t.p.journal != nil && (always || len(t.outbox) > first || t.stream.Dropped() >= manyDropped) {
		t.enqueueChanges(first)
	}
	stats := t.stream.Stats()
	t.p.report(t.reported, stats)
	t.p.addOutboxBytes(t.enqueued)
	t.reported, t.enqueued = stats, 0
}

func (t *tenant) load() mapper.Load {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reported.Held
}

// shrink reports whether it freed anything.
func (t *tenant) shrink(to mapper.Load) (freed bool) {
	t.update(func() {
		t.stream.Shrink(to)
		freed = t.stream.Stats().Held != t.reported.Held
	})
	return freed
}

// idle reports whether the tenant holds nothing, and has had no marker for so
// long that a repeat is not to be expected. A tenant whose lock is taken is busy.
func (t *tenant) idle() bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	empty := t.stream.IsEmpty() && len(t.outbox) == 0
	return empty && time.Since(t.lastMarkers) > t.p.config.MaxOpen+tenancy.Tick(t.p.config.Wait)
}

// Run flushes and sends until the tenant is idle or the processor shuts down.
func (t *tenant) Run() {
	ctx := t.Context()
	ticker := time.NewTicker(tenancy.Tick(t.p.config.Wait))
	defer ticker.Stop()
	var retry backoff.Backoff
	send := func() {
		if retry.Left() == 0 {
			retry.Note(t.send(ctx, false))
		}
	}
	for {
		select {
		case <-ticker.C:
			if t.p.restoring.Load() {
				continue
			}
			// Much is flushed in steps, so that little is in the outbox at once.
			for now, more := time.Now(), true; more; {
				t.updateAndStore(true, func() { more = t.stream.FlushStep(now) })
				send()
			}
		case <-t.Woken():
			send()
		case <-t.Stopping():
			t.updateAndStore(true, t.flushAtShutdown)
			t.drain(ctx)
			return
		}
		if t.Retire(t.idle) {
			// The stream's memory of the markers that have left ends with it.
			t.p.journal.Done(t.ledger.memoTickets())
			return
		}
	}
}

// flushAtShutdown leaves in the storage the intervals that the next run can still complete.
func (t *tenant) flushAtShutdown() {
	if t.p.journal == nil || t.p.config.FlushOnShutdown {
		t.stream.Close()
	} else {
		t.stream.FlushComplete()
	}
}
