package markermapprocessor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/processor/markermapprocessor/internal/metadata"
)

// These errors are not permanent, so senders retry.
var (
	errFull     = errors.New("marker_map is at max_held_mib, because the next consumer is not taking its spans")
	errTenants  = errors.New("marker_map is at metadata_cardinality_limit")
	errShutdown = errors.New("marker_map is shutting down")
)

type markerProcessor struct {
	config  *Config
	options mapper.StreamOptions
	next    *relay.Outlet
	logger  *zap.Logger
	metrics *metadata.TelemetryBuilder

	// The sums over all tenants.
	held, heldBytes, open, outboxBytes atomic.Int64
	// lostAtShutdown counts markers.
	lostAtShutdown atomic.Int64

	mu      sync.Mutex // Guards tenants, closed and each tenant's users.
	tenants map[string]*tenant
	closed  bool

	// stopping is closed once no request is left.
	stopping chan struct{}
	requests sync.WaitGroup
	workers  sync.WaitGroup
}

var _ processor.Traces = (*markerProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*markerProcessor, error) {
	rules, err := mapper.DecodeRules(config.Rules)
	if err != nil {
		return nil, err
	}
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("processor", set.ID), attribute.String("otel.signal", "traces"))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &markerProcessor{
		config: config, logger: set.Logger, metrics: metrics,
		next:    relay.NewOutlet(next.ConsumeTraces, metrics.ProcessorOutgoingItems),
		tenants: map[string]*tenant{}, stopping: make(chan struct{}),
	}
	p.options = mapper.StreamOptions{
		Rules: rules, Wait: config.Wait, MaxOpen: config.MaxOpen, RepeatWindow: config.RepeatWindow,
		MaxMarkers: config.MaxMarkers, MaxOpenIntervals: config.MaxOpenIntervals,
		// The last quarter is for the outboxes.
		MaxBytes: p.maxBytes() / 4 * 3,
	}
	return p, nil
}

func (p *markerProcessor) maxBytes() int64 { return int64(p.config.MaxHeldMiB) << 20 }

// full reports whether to push back. It leaves room for requests under way.
func (p *markerProcessor) full() bool {
	return p.heldBytes.Load()+p.outboxBytes.Load() >= p.maxBytes()-p.maxBytes()/16
}

// Capabilities says that the processor changes only copies. That is what lets
// a receiver try a failed batch again.
func (*markerProcessor) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// Start does nothing: a tenant starts with its first marker.
func (*markerProcessor) Start(context.Context, component.Host) error { return nil }

func (p *markerProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	p.metrics.ProcessorIncomingItems.Add(ctx, int64(td.SpanCount()))
	hasMarkers := otlpdata.HasMarkers(td)
	if !hasMarkers && p.held.Load() == 0 {
		return p.next.ConsumeTraces(ctx, td)
	}
	if hasMarkers {
		if err := otlpdata.CheckNesting(td); err != nil {
			return consumererror.NewPermanent(err)
		}
	}
	t, err := p.enter(client.FromContext(ctx).Metadata, hasMarkers)
	if err != nil {
		p.metrics.ProcessorMarkerMapRefused.Add(ctx, countMarkers(td))
		return err
	}
	if t == nil {
		return p.next.ConsumeTraces(ctx, td)
	}
	defer p.leave(t)
	if err := t.consume(ctx, td); err != nil {
		// A sender that retried only the part that failed would leave out the markers.
		if _, partial := errors.AsType[consumererror.Traces](err); partial && hasMarkers {
			return consumererror.NewTraces(err, td)
		}
		return err
	}
	p.keepToCaps()
	return nil
}

func countMarkers(td ptrace.Traces) (n int64) {
	for span := range otlpdata.Spans(td) {
		if _, ok := span.Attributes().Get(marker.KeyPhase); ok {
			n++
		}
	}
	return n
}

// enter returns a request's tenant, which stays until leave. A request without
// markers is never refused, and gets nil if its tenant is not there.
func (p *markerProcessor) enter(md client.Metadata, hasMarkers bool) (*tenant, error) {
	name := relay.TenantName(p.config.MetadataKeys, md.Get)
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenants[name]
	switch {
	case !hasMarkers && (t == nil || p.closed):
		return nil, nil
	case p.closed:
		return nil, errShutdown
	case hasMarkers && p.full():
		return nil, errFull
	case t == nil && len(p.tenants) >= p.config.MetadataCardinalityLimit:
		return nil, errTenants
	case t == nil:
		t = newTenant(p, name, md)
		p.tenants[t.name] = t
		p.workers.Go(t.run)
	}
	t.users++
	p.requests.Add(1)
	return t, nil
}

func (p *markerProcessor) leave(t *tenant) {
	p.mu.Lock()
	t.users--
	p.mu.Unlock()
	p.requests.Done()
}

// evict removes a tenant if it is idle, and reports whether it did.
func (p *markerProcessor) evict(t *tenant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.users > 0 || !t.idle() {
		return false
	}
	delete(p.tenants, t.name)
	return true
}

// keepToCaps has the tenant that holds the most decide markers early, for as
// long as all tenants together are over a cap. Each stream sees to it that one
// alone is not.
func (p *markerProcessor) keepToCaps() {
	p.keepToCap(&p.held, int64(p.options.MaxMarkers), func(l *mapper.Load) *int64 { return &l.Markers })
	p.keepToCap(&p.heldBytes, p.options.MaxBytes, func(l *mapper.Load) *int64 { return &l.Bytes })
	p.keepToCap(&p.open, int64(p.options.MaxOpenIntervals), func(l *mapper.Load) *int64 { return &l.OpenIntervals })
}

func (p *markerProcessor) keepToCap(total *atomic.Int64, limit int64, part func(*mapper.Load) *int64) {
	for total.Load() > limit {
		p.mu.Lock()
		tenants := slices.Collect(maps.Values(p.tenants))
		p.mu.Unlock()
		var largest *tenant
		var target mapper.Load
		for _, t := range tenants {
			if load := t.load(); *part(&load) > *part(&target) {
				largest, target = t, load
			}
		}
		*part(&target) = *part(&target) * 3 / 4
		if largest == nil || !largest.shrink(target) {
			return
		}
	}
}

// Shutdown flushes all that is held, with open intervals flagged as unfinished.
func (p *markerProcessor) Shutdown(ctx context.Context) error {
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

func (p *markerProcessor) flush() error {
	p.requests.Wait()
	close(p.stopping)
	p.workers.Wait()
	if lost := p.lostAtShutdown.Load(); lost > 0 {
		return fmt.Errorf("marker_map lost %d markers, which the next consumer did not take at shutdown", lost)
	}
	return nil
}

// tick is how often a tenant flushes. A marker comes out within a tick of
// being due.
func (p *markerProcessor) tick() time.Duration { return min(p.config.Wait/4, time.Second) }
