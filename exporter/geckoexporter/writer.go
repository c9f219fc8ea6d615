package geckoexporter

import (
	"context"
	"fmt"
	"io"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
)

// retryPause is the time between attempts while files cannot be written.
const retryPause = 5 * time.Second

func (e *geckoExporter) writeUntilStopped(ctx context.Context) {
	for ctx.Err() == nil {
		if err := e.folder.sweep(); err != nil {
			e.log.Warn("Cannot delete a half-written profile", zap.Error(err))
		}
		e.mu.Lock()
		pause := e.backlog.sealDue(time.Now())
		p := e.backlog.next()
		e.mu.Unlock()
		if p != nil {
			err := e.write(ctx, p)
			e.noteWrite(err)
			if err == nil {
				continue
			}
			pause = retryPause
		} else {
			e.status.Set(cannotHold, nil)
		}
		select {
		case <-time.After(pause):
		case <-e.wake:
		case <-ctx.Done():
		}
	}
}

// noteWrite makes the outcome of a write the exporter's status.
func (e *geckoExporter) noteWrite(err error) {
	if err != nil {
		err = fmt.Errorf("cannot write profiles: %w", err)
	}
	e.status.Set(cannotWrite, err)
}

// write writes the backlog's next profile, and on success takes it off.
func (e *geckoExporter) write(ctx context.Context, p *profile) error {
	path, err := e.folder.write(p.trace, func(w io.Writer) error { return convert(w, p.parts, e.cfg) })
	if err != nil {
		e.metrics.ExporterGeckoWriteFailures.Add(ctx, 1)
	} else {
		e.log.Debug("Wrote a profile", zap.String("path", path), zap.Int("spans", p.spans))
		label := metric.WithAttributes(attribute.String("trigger", string(p.trigger)))
		e.metrics.ExporterGeckoProfilesWritten.Add(ctx, 1, label)
		e.metrics.ExporterGeckoSpansWritten.Add(ctx, int64(p.spans))
		e.countHeld(ctx, -p.spans, -p.size)
		e.journal.Done(p.tickets)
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
	e.metrics.ExporterGeckoProfilesDeleted.Add(ctx, int64(deleted))
	if err != nil {
		e.log.Warn("Cannot delete an old profile", zap.Error(err))
	}
}

// flush writes what the writer left, and gives up at the first failure.
func (e *geckoExporter) flush(ctx context.Context) error {
	e.writer.Wait()
	e.backlog.sealDownTo(0, byShutdown)
	var lost, kept int
	var err error
	for p := e.backlog.next(); p != nil; p = e.backlog.next() {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = e.write(ctx, p)
		}
		if err != nil {
			lost += p.spans - len(p.tickets)
			kept += len(p.tickets)
			e.countHeld(ctx, -p.spans, -p.size)
			e.backlog.pop()
		}
	}
	if kept > 0 {
		e.log.Warn("Spans stay in the storage, and are written when the Collector starts again",
			zap.Int("spans", kept), zap.Error(err))
	}
	if lost == 0 {
		return nil
	}
	e.metrics.ExporterGeckoSpansDropped.Add(ctx, int64(lost))
	return fmt.Errorf("%d spans were not written: %w", lost, err)
}
