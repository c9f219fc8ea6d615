package geckoexporter

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/journal"
)

func (e *geckoExporter) start(ctx context.Context, host component.Host) error {
	e.host = host
	// A folder that takes no files stops the Collector now, before it accepts spans.
	err := e.folder.open()
	if err != nil && !e.cfg.BestEffort {
		return fmt.Errorf("directory: %w", err)
	}
	e.noteWrite(err)
	if e.cfg.Storage != nil {
		store, err := journal.Connect[storage.Client](ctx, host.GetExtensions(), *e.cfg.Storage,
			component.KindExporter, e.id, storage.SetOperation, storage.DeleteOperation)
		if err != nil {
			return err
		}
		if err := e.restore(ctx, store); err != nil {
			return err
		}
	}
	writing, stop := context.WithCancel(context.Background())
	e.stop = stop
	e.writer.Go(func() { e.writeUntilStopped(writing) })
	return nil
}

// restore takes up the spans that an earlier run left in the storage.
func (e *geckoExporter) restore(ctx context.Context, store journal.Store) error {
	e.journal = journal.New(store, e.status)
	take := func(stored journal.Request) {
		e.mu.Lock()
		repeats := e.add(ctx, e.partsOf(stored.Spans, stored.Tickets), time.Now())
		e.mu.Unlock()
		e.journal.Done(repeats)
	}
	skip := func(err error) {
		e.log.Error("Stored spans are damaged, and stay in the storage", zap.Error(err))
	}
	return e.journal.Replay(ctx, journal.Replayer{Request: take, Skip: skip})
}

func (e *geckoExporter) reportStatus(err error) {
	if err == nil {
		e.log.Info("Profiles are written again")
		componentstatus.ReportStatus(e.host, componentstatus.NewEvent(componentstatus.StatusOK))
		return
	}
	e.log.Error("Cannot write a profile; will keep trying", zap.Error(err))
	componentstatus.ReportStatus(e.host, componentstatus.NewRecoverableErrorEvent(err))
}
