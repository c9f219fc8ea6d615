package slowphaseprocessor

import (
	"context"
	"errors"
	"sync"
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
	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/processor/slowphaseprocessor/internal/metadata"
)

// errFull is not permanent, so senders retry.
var errFull = errors.New("slow_phase is at max_held_mib, because spans come faster than the next consumer takes them")

type phaseProcessor struct {
	id       component.ID
	config   *Config
	judge    *slowphase.Judge
	next     *relay.Outlet
	logger   *zap.Logger
	metrics  *metadata.TelemetryBuilder
	labels   *labels
	departed *departed
	tenants  *tenancy.Table[*tenant]
	status   *relay.Status

	// Start sets these. The journal is nil without storage.
	host    component.Host
	journal *journal.Journal

	// mu guards the sizes, and what each tenant holds. It is never held during a send or a write to the storage.
	mu sync.Mutex
	// size is the memory that all tenants hold together, and reserved that of the requests being stored.
	size, reserved int64
}

var _ processor.Traces = (*phaseProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*phaseProcessor, error) {
	set.MeterProvider = relay.Labelled(set.MeterProvider,
		attribute.Stringer("processor", set.ID), attribute.String("otel.signal", "traces"))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &phaseProcessor{
		id: set.ID, config: config, judge: slowphase.New(config.settings()), logger: set.Logger, metrics: metrics,
		next:   relay.NewOutlet(next.ConsumeTraces, metrics.ProcessorOutgoingItems),
		labels: newLabels(config), departed: newDeparted(),
	}
	p.status = relay.NewStatus(p.reportStatus)
	p.tenants = tenancy.NewTable(tenancy.Options{
		Processor:        metadata.Type.String(),
		Unit:             "spans",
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

// Capabilities says that the processor changes only copies.
func (*phaseProcessor) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces takes all of a request, or none.
func (p *phaseProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	p.metrics.ProcessorIncomingItems.Add(ctx, int64(td.SpanCount()))
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	parts, size := bytrace.Split(td)
	if len(parts) == 0 {
		return nil
	}
	// At worst, each part begins a trace.
	size += int64(len(parts)) * traceOverhead
	err := p.take(client.FromContext(ctx).Metadata, td, parts, size)
	if err != nil {
		p.metrics.ProcessorSlowPhaseRefused.Add(ctx, bytrace.Batch(parts).Spans())
	}
	return err
}

// take stores a request and gives its parts to their tenant, if there is room for size bytes.
func (p *phaseProcessor) take(md client.Metadata, td ptrace.Traces, parts []*bytrace.Part, size int64) error {
	t, err := p.admit(md, size)
	if err != nil {
		return err
	}
	defer t.Leave()
	tickets, err := p.journal.Append(t.Metadata(), td, nil)
	ticketsOf := journal.ByTrace(td, tickets)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved -= size
	if err != nil {
		return err
	}
	t.add(parts, ticketsOf, time.Now())
	p.makeRoom(0)
	return nil
}

// admit enters the tenant of a request, and reserves size bytes for it.
func (p *phaseProcessor) admit(md client.Metadata, size int64) (*tenant, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// During shutdown, the table's refusal says more.
	if used := p.size + p.reserved; used > 0 && used+size > p.maxSize() && !p.tenants.Closed() {
		// The request may be too large to fit until all else has left.
		p.makeRoom(size)
		return nil, errFull
	}
	t, err := p.tenants.Enter(md.Get)
	if err != nil {
		return nil, err
	}
	if t.failing && p.mustGiveWay(t) {
		t.Leave()
		return nil, errFull
	}
	p.reserved += size
	return t, nil
}

func (p *phaseProcessor) maxSize() int64 { return int64(p.config.MaxHeldMiB) << 20 }

// softSize leaves a quarter of the cap for what arrives while traces leave.
func (p *phaseProcessor) softSize() int64 { return p.maxSize() / 4 * 3 }

// mustGiveWay reports whether memory is short and t holds at least its share.
// The caller holds p.mu.
func (p *phaseProcessor) mustGiveWay(t *tenant) bool {
	return p.size > p.softSize() && t.size >= p.size/int64(p.tenants.Len())
}

// makeRoom wakes the tenants that must release traces early, now or so that a
// request of the given size fits when it is retried. The caller holds p.mu.
func (p *phaseProcessor) makeRoom(size int64) {
	if p.size+size <= p.softSize() {
		return
	}
	needsEmptyHolds := size > p.maxSize()-p.softSize()
	for _, t := range p.tenants.Workers() {
		if needsEmptyHolds {
			t.flushing = true
		}
		if t.flushing || p.mustGiveWay(t) {
			t.Wake()
		}
	}
}

// Shutdown judges and sends on all that is held, but for what the storage keeps for the next run.
func (p *phaseProcessor) Shutdown(ctx context.Context) error {
	defer p.metrics.Shutdown()
	err := p.tenants.Shutdown(ctx)
	return errors.Join(err, p.journal.Close(ctx))
}
