package markermapprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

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

	mu          sync.Mutex // Guards the rest, and is never held during a send.
	stream      *mapper.Stream
	batches     pdatamap.Batcher
	outbox      []batch
	lastMarkers time.Time
	// reported is what the metrics say.
	reported mapper.Stats
	// enqueued is the size of the batches that the update under way has made.
	enqueued int64
}

func (p *markerProcessor) newTenant(link *tenancy.Tenant) *tenant {
	t := &tenant{Tenant: link, p: p, lastMarkers: time.Now()}
	t.batches.Emit = t.enqueue
	t.stream = mapper.NewStream(p.options, t.batches.Add)
	return t
}

// consume forwards a request's ordinary spans, and only then takes its markers.
func (t *tenant) consume(ctx context.Context, td ptrace.Traces) error {
	t.mu.Lock()
	request := pdatamap.Begin(t.stream, td)
	t.mu.Unlock()

	var err error
	if spans := request.Spans(); request.Markers() == 0 || spans.SpanCount() > 0 {
		err = t.p.next.ConsumeTraces(ctx, spans)
	}

	t.update(func() {
		if err != nil {
			request.Abort()
			return
		}
		forms{events: int64(request.Events())}.addTo(t.p.metrics.ProcessorMarkerMapWritten)
		now := time.Now()
		if request.Markers() > 0 {
			t.lastMarkers = now
		}
		request.Commit(now)
	})
	return err
}

// update changes the stream, and reports what that did.
func (t *tenant) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.batches.Flush()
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
	empty := t.reported.Held.Markers == 0 && len(t.outbox) == 0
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
			// Much is flushed in steps, so that little is in the outbox at once.
			for now, more := time.Now(), true; more; {
				t.update(func() { more = t.stream.FlushStep(now) })
				send()
			}
		case <-t.Woken():
			send()
		case <-t.Stopping():
			t.update(t.stream.Close)
			t.drain(ctx)
			return
		}
		if t.Retire(t.idle) {
			return
		}
	}
}
