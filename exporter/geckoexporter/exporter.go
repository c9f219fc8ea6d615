package geckoexporter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadata"
	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// errShutdown is not permanent, so senders retry.
var errShutdown = errors.New("gecko is shutting down")

type geckoExporter struct {
	cfg     *Config
	log     *zap.Logger
	metrics *metadata.TelemetryBuilder
	host    component.Host

	folder *folder // used by the writer, and by shutdown once that has stopped
	wake   chan struct{}
	stop   context.CancelFunc
	writer sync.WaitGroup

	mu      sync.Mutex
	backlog *backlog
	// closed leaves the backlog to the writer, and then to shutdown.
	closed bool
	// attempted is closed and replaced after each attempt to write a file, and
	// writeErr is how that attempt went.
	attempted chan struct{}
	writeErr  error
}

func newExporter(set exporter.Settings, cfg *Config) (*geckoExporter, error) {
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("exporter", set.ID))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &geckoExporter{
		cfg:       cfg,
		log:       set.Logger,
		metrics:   metrics,
		wake:      make(chan struct{}, 1),
		backlog:   newBacklog(cfg),
		attempted: make(chan struct{}),
	}, nil
}

func (e *geckoExporter) start(_ context.Context, host component.Host) (err error) {
	e.folder, err = openFolder(e.cfg.Directory, e.cfg.Rotation)
	if err != nil {
		return fmt.Errorf("directory: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	e.host, e.stop = host, stop
	e.writer.Go(func() { e.writeUntilStopped(ctx) })
	return nil
}

// consume takes all of a request or none of it, so a retry is safe.
func (e *geckoExporter) consume(ctx context.Context, td ptrace.Traces) error {
	if td.SpanCount() == 0 {
		return nil
	}
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	parts, err := e.partsOf(td)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	for {
		attempted, err := e.offer(ctx, parts)
		if attempted == nil {
			return err
		}
		select {
		case <-attempted:
		case <-ctx.Done():
			return fmt.Errorf("max_held_mib is reached, as spans arrive faster than profiles are written: %w",
				ctx.Err())
		}
	}
}

// partsOf returns what a request adds to each profile. A window's part has no trace id.
func (e *geckoExporter) partsOf(td ptrace.Traces) ([]bytrace.Request, error) {
	if e.cfg.GroupBy == groupByTrace {
		return bytrace.Requests(td), nil
	}
	otlp, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	return []bytrace.Request{{OTLP: otlp, Spans: td.SpanCount()}}, err
}

// offer adds the parts if there is room. If not, it has the oldest profiles
// written early, and returns a channel that says when to offer them again.
func (e *geckoExporter) offer(ctx context.Context, parts []bytrace.Request) (<-chan struct{}, error) {
	var spans int
	var size int64
	for _, p := range parts {
		spans += p.Spans
		size += sizeOf(p)
	}
	limit := int64(e.cfg.MaxHeldMiB)*mib - size

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errShutdown
	}
	defer e.wakeWriter()
	now := time.Now()
	e.backlog.sealDue(now)
	// A request larger than the bound is taken when nothing else is held.
	if e.backlog.size <= max(limit, 0) {
		for _, p := range parts {
			e.backlog.add(p, now)
		}
		e.countHeld(ctx, spans, size)
		return nil, nil
	}
	e.backlog.sealDownTo(limit, byMemory)
	if e.writeErr != nil {
		return nil, fmt.Errorf("max_held_mib is reached, as profiles cannot be written: %w", e.writeErr)
	}
	return e.attempted, nil
}

func (e *geckoExporter) countHeld(ctx context.Context, spans int, size int64) {
	e.metrics.ExporterGeckoSpansHeld.Add(ctx, int64(spans))
	e.metrics.ExporterGeckoHeldSize.Add(ctx, size)
}

// wakeWriter is called with e.mu held.
func (e *geckoExporter) wakeWriter() {
	if e.backlog.next() != nil && e.writeErr == nil {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// shutdown writes all that is held.
func (e *geckoExporter) shutdown(ctx context.Context) error {
	defer e.metrics.Shutdown()
	e.mu.Lock()
	wasClosed := e.closed
	e.closed = true
	e.mu.Unlock()
	if wasClosed || e.stop == nil {
		return nil
	}
	e.stop()
	return relay.Finish(ctx, func() error { return e.flush(ctx) })
}
