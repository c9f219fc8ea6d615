package geckoexporter

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadata"
)

// retryPause is the time between attempts while files cannot be written.
const retryPause = 5 * time.Second

type geckoExporter struct {
	cfg     *Config
	log     *zap.Logger
	metrics *metadata.TelemetryBuilder
	id      metric.MeasurementOption

	folder *folder // used by the writer, and by shutdown once that has stopped
	wake   chan struct{}
	stop   context.CancelFunc
	writer sync.WaitGroup

	mu      sync.Mutex
	backlog *backlog
	// attempted is closed and replaced after each attempt to write a file, and
	// writeErr is how that attempt went.
	attempted chan struct{}
	writeErr  error
}

func newExporter(set exporter.Settings, cfg *Config) (*geckoExporter, error) {
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &geckoExporter{
		cfg:       cfg,
		log:       set.Logger,
		metrics:   metrics,
		id:        metric.WithAttributes(attribute.Stringer("exporter", set.ID)),
		wake:      make(chan struct{}, 1),
		backlog:   newBacklog(cfg),
		attempted: make(chan struct{}),
	}, nil
}

func (e *geckoExporter) start(ctx context.Context, _ component.Host) (err error) {
	if e.folder, err = openFolder(e.cfg.Directory, e.cfg.Rotation); err != nil {
		return fmt.Errorf("directory: %w", err)
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.writer.Go(func() { e.writeUntilStopped(ctx) })
	return nil
}

// consume takes all of a request or none of it, so a retry is safe.
func (e *geckoExporter) consume(ctx context.Context, td ptrace.Traces) error {
	spans := td.SpanCount()
	if spans == 0 {
		return nil
	}
	parts, err := split(td, e.cfg.GroupBy == groupByTrace)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	for {
		attempted, err := e.offer(parts)
		if err != nil {
			return err
		}
		if attempted == nil {
			e.metrics.ExporterGeckoSpansHeld.Add(ctx, int64(spans), e.id)
			return nil
		}
		select {
		case <-attempted:
		case <-ctx.Done():
			return fmt.Errorf("max_held_mib is reached, as spans arrive faster than profiles are written: %w", ctx.Err())
		}
	}
}

// offer adds the parts if there is room. If not, it has the oldest profiles
// written early, and returns a channel that says when to offer them again.
func (e *geckoExporter) offer(parts []part) (<-chan struct{}, error) {
	limit := int64(e.cfg.MaxHeldMiB) * mib
	for _, p := range parts {
		limit -= p.size()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.wakeWriter()
	now := time.Now()
	e.backlog.sealDue(now)
	// A request larger than the bound is taken when nothing else is held.
	if e.backlog.size <= max(limit, 0) {
		for _, p := range parts {
			e.backlog.add(p, now)
		}
		return nil, nil
	}
	e.backlog.sealDownTo(limit, byMemory)
	if e.writeErr != nil {
		return nil, fmt.Errorf("max_held_mib is reached, as profiles cannot be written: %w", e.writeErr)
	}
	return e.attempted, nil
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

func (e *geckoExporter) writeUntilStopped(ctx context.Context) {
	for ctx.Err() == nil {
		e.mu.Lock()
		pause := e.backlog.sealDue(time.Now())
		p := e.backlog.next()
		e.mu.Unlock()
		if p != nil {
			err := e.write(ctx, p)
			if err == nil {
				continue
			}
			e.log.Error("Cannot write a profile; will try again", zap.Error(err), zap.Int("spans", p.spans))
			pause = retryPause
		}
		select {
		case <-time.After(pause):
		case <-e.wake:
		case <-ctx.Done():
		}
	}
}

// write writes the backlog's next profile, and on success takes it off.
func (e *geckoExporter) write(ctx context.Context, p *profile) error {
	path, err := e.folder.write(p.trace, func(w io.Writer) error { return convert(w, p.parts, e.cfg) })
	if err != nil {
		e.metrics.ExporterGeckoWriteFailures.Add(ctx, 1, e.id)
	} else {
		e.log.Debug("Wrote a profile", zap.String("path", path), zap.Int("spans", p.spans))
		e.metrics.ExporterGeckoProfilesWritten.Add(ctx, 1, e.id, metric.WithAttributes(attribute.String("trigger", string(p.trigger))))
		e.metrics.ExporterGeckoSpansWritten.Add(ctx, int64(p.spans), e.id)
		e.metrics.ExporterGeckoSpansHeld.Add(ctx, -int64(p.spans), e.id)
		e.rotate(ctx)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.backlog.pop()
	}
	e.writeErr = err
	close(e.attempted)
	e.attempted = make(chan struct{})
	return err
}

func (e *geckoExporter) rotate(ctx context.Context) {
	deleted, err := e.folder.rotate()
	e.metrics.ExporterGeckoProfilesDeleted.Add(ctx, int64(deleted), e.id)
	if err != nil {
		e.log.Warn("Cannot delete an old profile", zap.Error(err))
	}
}

// shutdown writes all that is held. The pipeline has stopped calling consume.
func (e *geckoExporter) shutdown(ctx context.Context) error {
	defer e.metrics.Shutdown()
	if e.stop == nil {
		return nil
	}
	e.stop()
	e.writer.Wait()

	e.backlog.sealDownTo(0, byShutdown)
	var lost int64
	var err error
	for p := e.backlog.next(); p != nil; p = e.backlog.next() {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = e.write(ctx, p)
		}
		if err != nil {
			lost += int64(p.spans)
			e.backlog.pop()
		}
	}
	if err == nil {
		return nil
	}
	e.metrics.ExporterGeckoSpansDropped.Add(ctx, lost, e.id)
	e.metrics.ExporterGeckoSpansHeld.Add(ctx, -lost, e.id)
	return fmt.Errorf("%d spans were not written: %w", lost, err)
}
