package keepnoticeconnector

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/connector/keepnoticeconnector/internal/metadata"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// rememberedTraces is how many traces at least are known to have had their notice.
const rememberedTraces = 64 << 10

type noticeConnector struct {
	id        component.ID
	cfg       *Config
	next      consumer.Logs
	log       *zap.Logger
	telemetry *metadata.TelemetryBuilder

	// These are set by Start. The journal is nil without storage.
	journal *journal.Journal
	status  *relay.Status
	abort   context.CancelFunc
	sender  sync.WaitGroup

	// wake tells the sender that the backlog has grown, or that isClosing is set.
	wake chan struct{}

	mu        sync.Mutex
	noticed   recent.Set[trace.TraceID]
	backlog   backlog
	isClosing bool
	// storeRetry is nil unless the storage has failed, and is to be tried again.
	storeRetry *time.Timer
}

func newConnector(set connector.Settings, cfg *Config, next consumer.Logs) (*noticeConnector, error) {
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("connector", set.ID))
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	c := &noticeConnector{
		id: set.ID, cfg: cfg, next: next, log: set.Logger, telemetry: telemetry, wake: make(chan struct{}, 1),
	}
	c.noticed.Limit = rememberedTraces
	c.backlog.changed = make(chan struct{})
	return c, nil
}

func (*noticeConnector) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: false}
}

func (c *noticeConnector) Start(ctx context.Context, host component.Host) error {
	c.countLost(ctx, 0) // An alert on growth needs a value from before the first loss.
	c.status = relay.NewStatus(func(err error) {
		if err == nil {
			c.log.Info("Notices are passed on again")
			componentstatus.ReportStatus(host, componentstatus.NewEvent(componentstatus.StatusOK))
			return
		}
		c.log.Error("Cannot pass notices on, so other processes do not send their parts of kept traces", zap.Error(err))
		componentstatus.ReportStatus(host, componentstatus.NewRecoverableErrorEvent(err))
	})
	if c.cfg.Storage != nil {
		if err := c.openStorage(ctx, host); err != nil {
			return err
		}
	}
	sending, abort := context.WithCancel(context.Background())
	c.abort = abort
	c.sender.Go(func() { c.sendUntilClosed(sending) })
	return nil
}

// ConsumeTraces never fails, since the sender's retry would go to the backend's exporter too.
func (c *noticeConnector) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	notices := noticesOf(td)
	if len(notices) > 0 {
		made := c.add(ctx, notices)
		c.awaitSettled(ctx, made)
	}
	return nil
}

// add puts the notices of new traces in the backlog, and returns how many have been made so far.
func (c *noticeConnector) add(ctx context.Context, notices []keep.Notice) (made int) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range notices {
		if c.noticed.Has(n.TraceID) {
			continue
		}
		c.enqueue(pending{Entry: noticelog.Entry{Notice: n, Made: now}})
		reason := attribute.String("reason", cmp.Or(n.Reason.String(), "unknown"))
		c.telemetry.ConnectorKeepNoticeMade.Add(ctx, 1, metric.WithAttributes(reason))
	}
	c.dropExcess(ctx)
	c.wakeSender()
	return c.backlog.made
}

func (c *noticeConnector) wakeSender() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *noticeConnector) countLost(ctx context.Context, notices int) {
	c.telemetry.ConnectorKeepNoticeLost.Add(ctx, int64(notices))
}

func (c *noticeConnector) Shutdown(ctx context.Context) error {
	defer c.telemetry.Shutdown()
	err := c.stopSender(ctx)
	return errors.Join(err, c.journal.Close(ctx))
}

func (c *noticeConnector) stopSender(ctx context.Context) error {
	if c.abort == nil {
		return nil
	}
	c.mu.Lock()
	c.isClosing = true
	c.mu.Unlock()
	c.wakeSender()

	ctx, cancel := context.WithTimeout(ctx, c.cfg.ShutdownTimeout)
	defer cancel()
	context.AfterFunc(ctx, c.abort)
	return relay.Finish(ctx, func() error {
		c.sender.Wait()
		return nil
	})
}
