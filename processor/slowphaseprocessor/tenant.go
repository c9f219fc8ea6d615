package slowphaseprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

// A tenant holds the spans of the requests that agree in the configured
// metadata. They are never judged with, or share a batch with, another's.
type tenant struct {
	p    *phaseProcessor
	name string
	// ctx is all that the next consumer learns of the requests.
	ctx  context.Context
	wake chan struct{}

	// The processor's mutex guards the rest.
	hold hold
	// size includes what is being sent.
	size int64
	// failing says that the next consumer refused the last try.
	failing bool
	// flushing says that all must leave, to make room for a large request.
	flushing bool
}

func newTenant(p *phaseProcessor, name string, md client.Metadata) *tenant {
	info := client.Info{Metadata: client.NewMetadata(relay.TenantMetadata(p.config.MetadataKeys, md.Get))}
	return &tenant{p: p, name: name, ctx: client.NewContext(p.next.Context(), info), wake: make(chan struct{}, 1)}
}

// add takes the parts of a request. The caller holds the processor's mutex.
func (t *tenant) add(parts []*part, now time.Time) {
	var size int64
	for _, p := range parts {
		size += p.size()
		if r := p.scope.resource; r.parts == 0 {
			size += r.size
		}
		p.scope.resource.parts++
		if t.hold.add(p, now, func() bool { return t.p.departed.has(departure{tenant: t.name, trace: p.trace}) }) {
			size += traceOverhead
		}
	}
	t.p.metrics.ProcessorSlowPhaseReceived.Add(t.ctx, chunk(parts).spans())
	t.account(chunk(parts).spans(), size)
}

// free gives back the memory of traces that have been sent on or lost.
func (t *tenant) free(traces []*heldTrace) {
	t.p.mu.Lock()
	defer t.p.mu.Unlock()
	var spans, size int64
	for _, trace := range traces {
		spans, size = spans+chunk(trace.parts).spans(), size+trace.size+traceOverhead
		for _, p := range trace.parts {
			r := p.scope.resource
			if r.parts--; r.parts == 0 {
				size += r.size
			}
		}
	}
	t.account(-spans, -size)
}

func (t *tenant) account(spans, size int64) {
	t.size += size
	t.p.size += size
	t.p.metrics.ProcessorSlowPhaseHeld.Add(t.ctx, spans)
	t.p.metrics.ProcessorSlowPhaseHeldSize.Add(t.ctx, size)
}

// run releases traces as they fall due, until the tenant holds none.
func (t *tenant) run() {
	ticker := time.NewTicker(min(t.p.config.Wait/4, time.Second))
	defer ticker.Stop()
	for {
		traces, done := t.due()
		switch {
		case done:
			return
		case len(traces) > 0:
			t.release(traces)
			t.free(traces)
			continue
		}
		select {
		case <-ticker.C:
		case <-t.wake:
		case <-t.p.stopping:
		}
	}
}

// due takes about a chunk of traces from the hold. If that is empty, it removes
// the tenant and says so.
func (t *tenant) due() (traces []*heldTrace, done bool) {
	p := t.p
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(t.hold.traces) == 0 {
		delete(p.tenants, t.name)
		return nil, true
	}
	var hurry string
	if p.closed {
		hurry = reasonShutdown
	} else if t.flushing || p.crowds(t) {
		hurry = reasonMemory
	}
	now, reasons := time.Now(), map[string]int64{}
	for size := int64(0); size < min(chunkBytes, p.maxSize()/8); {
		trace, reason := t.hold.next(now, p.config, hurry)
		if trace == nil {
			break
		}
		traces, size = append(traces, trace), size+trace.size+traceOverhead
		reasons[reason]++
	}
	t.flushing = t.flushing && len(t.hold.traces) > 0
	for reason, n := range reasons {
		p.metrics.ProcessorSlowPhaseReleased.Add(t.ctx, n, metric.WithAttributes(attribute.String("reason", reason)))
	}
	return traces, false
}
