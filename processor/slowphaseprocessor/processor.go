package slowphaseprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/processor/slowphaseprocessor/internal/metadata"
)

// These errors are not permanent, so senders retry.
var (
	errFull     = errors.New("slow_phase is at max_held_mib, because spans come faster than the next consumer takes them")
	errTenants  = errors.New("slow_phase is at metadata_cardinality_limit")
	errShutdown = errors.New("slow_phase is shutting down")
)

type phaseProcessor struct {
	config   *Config
	judge    *slowphase.Judge
	next     *relay.Outlet
	logger   *zap.Logger
	metrics  *metadata.TelemetryBuilder
	labels   *labels
	departed *departed

	mu      sync.Mutex // Guards the next three, and each tenant's hold. It is never held during a send.
	tenants map[string]*tenant
	size    int64
	closed  bool

	// stopping is closed when shutdown begins.
	stopping       chan struct{}
	workers        sync.WaitGroup
	lostAtShutdown atomic.Int64
}

var _ processor.Traces = (*phaseProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*phaseProcessor, error) {
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("processor", set.ID), attribute.String("otel.signal", "traces"))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &phaseProcessor{
		config: config, judge: slowphase.New(config.settings()), logger: set.Logger, metrics: metrics,
		next:   relay.NewOutlet(next.ConsumeTraces, metrics.ProcessorOutgoingItems),
		labels: newLabels(config), departed: newDeparted(), tenants: map[string]*tenant{}, stopping: make(chan struct{}),
	}
	return p, nil
}

// Capabilities says that the processor changes only copies.
func (*phaseProcessor) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// Start does nothing: a tenant starts with its first span.
func (*phaseProcessor) Start(context.Context, component.Host) error { return nil }

// ConsumeTraces takes all of a request, or none.
func (p *phaseProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	p.metrics.ProcessorIncomingItems.Add(ctx, int64(td.SpanCount()))
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	parts, size := cut(td)
	if len(parts) == 0 {
		return nil
	}
	err := p.take(client.FromContext(ctx).Metadata, parts, size)
	if err != nil {
		p.metrics.ProcessorSlowPhaseRefused.Add(ctx, chunk(parts).spans())
	}
	return err
}

func (p *phaseProcessor) take(md client.Metadata, parts []*part, size int64) error {
	name := relay.TenantName(p.config.MetadataKeys, md.Get)
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenants[name]
	switch {
	case p.closed:
		return errShutdown
	case p.size > 0 && p.size+size > p.maxSize():
		// It may be too large to fit until all else has left.
		p.makeRoom(size)
		return errFull
	case t != nil && t.failing && p.crowds(t):
		return errFull
	case t == nil && len(p.tenants) >= p.config.MetadataCardinalityLimit:
		return errTenants
	case t == nil:
		t = newTenant(p, name, md)
		p.tenants[name] = t
		p.workers.Go(t.run)
	}
	t.add(parts, time.Now())
	p.makeRoom(0)
	return nil
}

func (p *phaseProcessor) maxSize() int64 { return int64(p.config.MaxHeldMiB) << 20 }

// softSize leaves a quarter of the cap for what arrives while traces leave.
func (p *phaseProcessor) softSize() int64 { return p.maxSize() / 4 * 3 }

// crowds reports whether memory is short and t holds at least its share. The
// caller holds p.mu.
func (p *phaseProcessor) crowds(t *tenant) bool {
	return p.size > p.softSize() && t.size >= p.size/int64(len(p.tenants))
}

// makeRoom wakes the tenants that must release traces early, now or so that a
// request of the given size fits when it is retried. The caller holds p.mu.
func (p *phaseProcessor) makeRoom(size int64) {
	if p.size+size <= p.softSize() {
		return
	}
	for _, t := range p.tenants {
		if t.flushing = t.flushing || size > p.maxSize()-p.softSize(); t.flushing || p.crowds(t) {
			select {
			case t.wake <- struct{}{}:
			default:
			}
		}
	}
}

// Shutdown judges and sends on all that is held.
func (p *phaseProcessor) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	wasClosed := p.closed
	p.closed = true
	p.mu.Unlock()
	if wasClosed {
		return nil
	}
	defer p.metrics.Shutdown()
	return p.next.Close(ctx, p.config.ShutdownTimeout, p.flush)
}

func (p *phaseProcessor) flush() error {
	close(p.stopping)
	p.workers.Wait()
	if lost := p.lostAtShutdown.Load(); lost > 0 {
		return fmt.Errorf("slow_phase lost %d spans, which the next consumer did not take at shutdown", lost)
	}
	return nil
}
