package keepprocessor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/processor/keepprocessor/internal/metadata"
)

// errFull is not permanent, so senders retry.
var errFull = errors.New("keep has a quarter of buffer_mib in kept spans that the next consumer has yet to take")

type keepProcessor struct {
	settings processor.Settings
	config   *Config
	head     headSample
	judge    *judge
	keeper   *keeper
	next     *relay.Outlet
	tenants  *tenancy.Table[*tenant]
	logger   *zap.Logger
	metrics  *metadata.TelemetryBuilder
	status   *relay.Status

	// waitingSize is the sum of the tenants' sizes.
	waitingSize atomic.Int64
	// news is signalled when a trace has been kept elsewhere.
	news chan struct{}

	// Start sets these. background has the goroutines that stopBackground ends.
	host           component.Host
	stopBackground context.CancelFunc
	followers      []*keep.Follower
	background     sync.WaitGroup
}

var _ processor.Traces = (*keepProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*keepProcessor, error) {
	rules, err := parseRules(config.Rules)
	if err != nil {
		return nil, err
	}
	policy := config.policy()
	p := &keepProcessor{
		settings: set, config: config, logger: set.Logger, head: newHeadSample(config.SampleRatio),
		judge: &judge{policy: policy, percentiles: keep.NewPercentiles(policy), rules: rules},
		news:  make(chan struct{}, 1), stopBackground: func() {},
	}
	p.status = relay.NewStatus(p.reportStatus)
	p.keeper = &keeper{
		size: config.bufferSize(), traces: keep.NewTraces(policy), packer: newPacker(),
		status: p.status, post: p.post, lose: p.lose,
	}
	p.keeper.begin()
	if err := p.makeMetrics(); err != nil {
		return nil, err
	}
	p.next = relay.NewOutlet(next.ConsumeTraces, p.metrics.ProcessorOutgoingItems)
	p.tenants = tenancy.NewTable(tenancy.Options{
		Processor:        metadata.Type.String(),
		Unit:             "kept spans",
		MetadataKeys:     config.MetadataKeys,
		CardinalityLimit: config.MetadataCardinalityLimit,
		ShutdownTimeout:  config.ShutdownTimeout,
		HasStorage:       config.Directory != "",
		Outlet:           p.next,
		WithMetadata: func(ctx context.Context, values map[string][]string) context.Context {
			return client.NewContext(ctx, client.Info{Metadata: client.NewMetadata(values)})
		},
	}, p.newTenant)
	return p, nil
}

// Capabilities says that the processor changes only copies.
func (*keepProcessor) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces has done nothing with a request if it returns an error that senders retry.
func (p *keepProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	spans := td.SpanCount()
	p.metrics.ProcessorIncomingItems.Add(ctx, int64(spans))
	sorted := newTriage(td, p.head)
	if len(sorted.keptElsewhere) > 0 {
		p.hear(keep.Page{Notices: sorted.keptElsewhere})
	}
	if sorted.held == 0 {
		return p.next.ConsumeTraces(ctx, td)
	}
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	t, err := p.admit(client.FromContext(ctx).Metadata)
	if err != nil {
		p.metrics.ProcessorKeepRefused.Add(ctx, int64(spans))
		return err
	}
	defer t.Leave()

	if sorted.held < spans {
		err = p.next.ConsumeTraces(ctx, sorted.passing())
	}
	// After a permanent error the sender does not retry, so the rest is held all the same.
	if err != nil && !consumererror.IsPermanent(err) {
		return retryWhole(err, td)
	}
	return errors.Join(err, p.keeper.take(sorted.encodeHeld(t.encoded, p.judge)))
}

// retryWhole widens an error that asks for a retry of only some of the spans that pass at once.
func retryWhole(err error, td ptrace.Traces) error {
	if _, isPartial := errors.AsType[consumererror.Traces](err); isPartial {
		return consumererror.NewTraces(err, td)
	}
	return err
}

// admit enters the tenant of a request, unless its spans cannot be held now. When too many kept
// spans wait, only the tenants that have their share of those are refused.
func (p *keepProcessor) admit(md client.Metadata) (*tenant, error) {
	t, err := p.tenants.Enter(md.Get)
	if err != nil {
		return nil, err
	}
	limit := p.config.maxWaitingSize()
	if p.waitingSize.Load() >= limit && t.size.Load() >= limit/int64(p.tenants.Len()) {
		err = errFull
	} else {
		err = p.keeper.prepare()
	}
	if err != nil {
		t.Leave()
		return nil, err
	}
	return t, nil
}

// post is called before shutdown, or by a request that shutdown waits for.
func (p *keepProcessor) post(kept *parcel) {
	t := p.tenants.Restore(parseTenant(kept.tenant))
	defer t.Leave()
	t.add(kept)
}
