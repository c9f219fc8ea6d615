package markermapprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/processor/markermapprocessor/internal/metadata"
)

// errFull is not permanent, so senders retry.
var errFull = errors.New("marker_map is at max_held_mib, because the next consumer is not taking its spans")

type markerProcessor struct {
	id      component.ID
	config  *Config
	options mapper.StreamOptions
	next    *relay.Outlet
	logger  *zap.Logger
	metrics *metadata.TelemetryBuilder
	tenants *tenancy.Table[*tenant]
	status  *relay.Status
	offsets offsets

	// Start sets these. The journal is nil without storage.
	host    component.Host
	journal *journal.Journal
	// restoring stops the flushes while Start reads the storage, where a marker's parent may be further on.
	restoring atomic.Bool

	// The sums over all tenants.
	held, heldBytes, open, outboxBytes atomic.Int64
}

var _ processor.Traces = (*markerProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*markerProcessor, error) {
	rules, err := ruleyaml.Decode(config.Rules)
	if err != nil {
		return nil, err
	}
	set.MeterProvider = relay.Labelled(set.MeterProvider,
		attribute.Stringer("processor", set.ID), attribute.String("otel.signal", "traces"))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &markerProcessor{
		id: set.ID, config: config, logger: set.Logger, metrics: metrics,
		next: relay.NewOutlet(next.ConsumeTraces, metrics.ProcessorOutgoingItems),
	}
	p.offsets.byPartition = map[string]position{}
	p.status = relay.NewStatus(p.reportStatus)
	p.options = mapper.StreamOptions{
		IsStored: config.Storage != nil,
		Rules:    rules, Wait: config.Wait, MaxOpen: config.MaxOpen, RepeatWindow: config.RepeatWindow,
		MaxMarkers: config.MaxMarkers, MaxOpenIntervals: config.MaxOpenIntervals,
		// The last quarter is for the outboxes.
		MaxBytes: p.maxBytes() / 4 * 3,
	}
	p.tenants = tenancy.NewTable(tenancy.Options{
		Processor:        metadata.Type.String(),
		Unit:             "markers",
		MetadataKeys:     config.MetadataKeys,
		CardinalityLimit: config.MetadataCardinalityLimit,
		ShutdownTimeout:  config.ShutdownTimeout,
		HasStorage:       config.Storage != nil,
		Outlet:           p.next,
		WithMetadata:     withMetadata,
	}, p.newTenant)
	return p, nil
}

func withMetadata(ctx context.Context, values map[string][]string) context.Context {
	return client.NewContext(ctx, client.Info{Metadata: client.NewMetadata(values)})
}

func (p *markerProcessor) maxBytes() int64 { return int64(p.config.MaxHeldMiB) << 20 }

// full reports whether to push back. It leaves room for requests under way.
func (p *markerProcessor) full() bool {
	return p.heldBytes.Load()+p.outboxBytes.Load() >= p.maxBytes()-p.maxBytes()/16
}

// Capabilities says that the processor changes only copies. That is what lets
// a receiver try a failed batch again.
func (*markerProcessor) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (p *markerProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	p.metrics.ProcessorIncomingItems.Add(ctx, int64(td.SpanCount()))
	var epoch int64
	if p.config.KafkaOffsets {
		var err error
		if epoch, err = p.offsets.epochOf(ctx, p.journal); err != nil {
			return err
		}
	}
	hasMarkers := otlpdata.HasMarkers(td)
	// What nests too deep cannot be decoded again. An exporter's queue on disk would drop it in silence.
	if hasMarkers || p.journal != nil {
		if err := otlpdata.CheckNesting(td); err != nil {
			return consumererror.NewPermanent(err)
		}
	}
	if hasMarkers {
		return p.consumeMarkers(ctx, td, epoch)
	}
	return p.consumeOrdinary(ctx, td)
}

// consumeOrdinary passes on a request without markers, which needs no room.
// Its tenant sees it first, since held markers may belong to its spans.
func (p *markerProcessor) consumeOrdinary(ctx context.Context, td ptrace.Traces) error {
	if p.held.Load() == 0 {
		return p.forward(ctx, td)
	}
	t, ok := p.tenants.EnterExisting(client.FromContext(ctx).Metadata.Get)
	if !ok {
		return p.forward(ctx, td)
	}
	defer t.Leave()
	if err := t.consume(ctx, td, 0); err != nil {
		return err
	}
	p.keepToCaps()
	return nil
}

// cannotForward is a cause of a bad status. It lasts until the next consumer takes any spans.
const cannotForward = "forward"

// forward passes on a request's ordinary spans. A refusal is in the status, unless the request is to blame.
func (p *markerProcessor) forward(ctx context.Context, td ptrace.Traces) error {
	err := p.next.ConsumeTraces(ctx, td)
	switch {
	case err == nil:
		p.status.Set(cannotForward, nil)
	case ctx.Err() == nil && !consumererror.IsPermanent(err):
		p.status.Set(cannotForward, fmt.Errorf("the next consumer refuses spans: %w", err))
	}
	return err
}

func (p *markerProcessor) consumeMarkers(ctx context.Context, td ptrace.Traces, epoch int64) error {
	t, err := p.admit(client.FromContext(ctx).Metadata)
	if err != nil {
		p.metrics.ProcessorMarkerMapRefused.Add(ctx, countMarkers(td))
		return err
	}
	defer t.Leave()
	if err := t.consume(ctx, td, epoch); err != nil {
		// A sender that retried only the part that failed would leave out the markers.
		if _, partial := errors.AsType[consumererror.Traces](err); partial {
			return consumererror.NewTraces(err, td)
		}
		return err
	}
	p.keepToCaps()
	return nil
}

// admit enters the tenant of a request with markers, if there is room for them.
func (p *markerProcessor) admit(md client.Metadata) (*tenant, error) {
	// During shutdown, the table's refusal says more.
	if p.full() && !p.tenants.Closed() {
		return nil, errFull
	}
	return p.tenants.Enter(md.Get)
}

func countMarkers(td ptrace.Traces) (n int64) {
	for span := range otlpdata.Spans(td) {
		if _, ok := span.Attributes().Get(marker.KeyPhase); ok {
			n++
		}
	}
	return n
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
		var largest *tenant
		var target mapper.Load
		for _, t := range p.tenants.Workers() {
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

// Shutdown sends on all that is held, but for what the storage keeps for the next run.
func (p *markerProcessor) Shutdown(ctx context.Context) error {
	defer p.metrics.Shutdown()
	err := p.tenants.Shutdown(ctx)
	return errors.Join(err, p.journal.Close(ctx))
}
