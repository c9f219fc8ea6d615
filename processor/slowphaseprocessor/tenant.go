package slowphaseprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
)

// A tenant holds the spans of the requests that agree in the configured
// metadata. They are never judged with, or share a batch with, another's.
type tenant struct {
	*tenancy.Tenant
	p *phaseProcessor

	// The processor's mutex guards the rest.
	hold hold
	// size includes what is being sent.
	size int64
	// failing says that the next consumer refused the last try.
	failing bool
	// flushing says that all must leave, to make room for a large request.
	flushing bool
}

func (p *phaseProcessor) newTenant(link *tenancy.Tenant) *tenant { return &tenant{Tenant: link, p: p} }

// add takes the parts of a request, with its tickets. The caller holds the processor's mutex.
func (t *tenant) add(parts []*bytrace.Part, tickets map[pcommon.TraceID][]journal.Ticket, now time.Time) {
	var size int64
	for _, p := range parts {
		trace := t.hold.traces[p.Trace]
		if trace == nil {
			rootLeft := t.p.departed.has(departure{tenant: t.Name(), trace: p.Trace})
			trace = t.hold.begin(p.Trace, now, rootLeft)
			size += traceOverhead
		}
		t.hold.add(trace, p, now)
		size += p.Hold()
	}
	for id, ofTrace := range tickets {
		trace := t.hold.traces[id]
		trace.tickets = append(trace.tickets, ofTrace...)
		size += int64(len(ofTrace)) * journal.TicketSize
	}
	spans := bytrace.Batch(parts).Spans()
	t.p.metrics.ProcessorSlowPhaseReceived.Add(t.Context(), spans)
	t.account(spans, size)
}

// free gives back the memory of traces that have been sent on or lost.
func (t *tenant) free(traces []*heldTrace) {
	t.p.mu.Lock()
	defer t.p.mu.Unlock()
	var spans int64
	var size int64
	for _, trace := range traces {
		size += traceOverhead + int64(len(trace.tickets))*journal.TicketSize
	}
	for p := range partsOf(traces) {
		spans += int64(p.Spans)
		size += p.Release()
	}
	t.account(-spans, -size)
}

func (t *tenant) account(spans, size int64) {
	t.size += size
	t.p.size += size
	t.p.metrics.ProcessorSlowPhaseHeld.Add(t.Context(), spans)
	t.p.metrics.ProcessorSlowPhaseHeldSize.Add(t.Context(), size)
}

// Run releases traces as they fall due, until the tenant holds none or the rest stay in the storage.
func (t *tenant) Run() {
	ticker := time.NewTicker(tenancy.Tick(t.p.config.Wait))
	defer ticker.Stop()
	for stopping := false; !t.retireIfEmpty(); {
		traces := t.takeDue()
		if len(traces) > 0 {
			goOn := t.release(traces)
			t.free(traces)
			if !goOn {
				return
			}
			continue
		}
		if stopping {
			return
		}
		select {
		case <-ticker.C:
		case <-t.Woken():
		case <-t.Stopping():
			stopping = true
		}
	}
}

// retireIfEmpty reports whether the tenant held no trace, and has left the table.
func (t *tenant) retireIfEmpty() bool {
	t.p.mu.Lock()
	defer t.p.mu.Unlock()
	return t.Retire(t.hold.empty)
}

// takeDue takes about a batch of traces from the hold.
func (t *tenant) takeDue() []*heldTrace {
	p := t.p
	p.mu.Lock()
	defer p.mu.Unlock()
	var hurry string
	if p.tenants.Closed() {
		hurry = reasonShutdown
	} else if t.flushing || p.mustGiveWay(t) {
		hurry = reasonMemory
	}

	var traces []*heldTrace
	var size int64
	now := time.Now()
	byReason := map[string]int64{}
	for size < min(bytrace.BatchBytes, p.maxSize()/8) {
		trace, reason := t.hold.next(now, p.config, hurry)
		if trace == nil {
			break
		}
		traces = append(traces, trace)
		size += trace.size + traceOverhead
		byReason[reason]++
	}
	if t.hold.empty() {
		t.flushing = false
	}
	for reason, n := range byReason {
		label := metric.WithAttributes(attribute.String("reason", reason))
		p.metrics.ProcessorSlowPhaseReleased.Add(t.Context(), n, label)
	}
	return traces
}
