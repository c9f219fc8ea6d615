package slowphaseprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
)

// Start takes up the spans that an earlier run left in the storage. Any other
// tenant starts with its first span.
func (p *phaseProcessor) Start(ctx context.Context, host component.Host) error {
	p.host = host
	if p.config.Storage == nil {
		return nil
	}
	store, err := journal.Connect[storage.Client](ctx, host.GetExtensions(), *p.config.Storage,
		component.KindProcessor, p.id, storage.SetOperation, storage.DeleteOperation)
	if err != nil {
		return err
	}
	return p.restore(ctx, store)
}

func (p *phaseProcessor) restore(ctx context.Context, store journal.Store) error {
	p.journal = journal.New(store, p.status)
	take := func(stored journal.Request) {
		parts, _ := bytrace.Split(stored.Spans)
		p.mu.Lock()
		defer p.mu.Unlock()
		t := p.tenants.Restore(stored.Metadata)
		defer t.Leave()
		t.add(parts, journal.ByTrace(stored.Spans, stored.Tickets), time.Now())
		p.makeRoom(0)
	}
	skip := func(err error) {
		p.logger.Error("Stored spans are damaged, and stay in the storage", zap.Error(err))
	}
	return p.journal.Replay(ctx, journal.Replayer{Request: take, Skip: skip})
}

func (p *phaseProcessor) reportStatus(err error) {
	if err == nil {
		p.logger.Info("Spans are taken and passed on again")
		componentstatus.ReportStatus(p.host, componentstatus.NewEvent(componentstatus.StatusOK))
		return
	}
	p.logger.Warn("Cannot take or pass on spans; will retry", zap.Error(err))
	componentstatus.ReportStatus(p.host, componentstatus.NewRecoverableErrorEvent(err))
}
