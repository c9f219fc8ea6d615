package markermapprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/journal"
)

// Start takes up the markers that an earlier run left in the storage. Any other
// tenant starts with its first marker.
func (p *markerProcessor) Start(ctx context.Context, host component.Host) error {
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

func (p *markerProcessor) restore(ctx context.Context, store journal.Store) error {
	p.journal = journal.New(store, p.status)
	p.restoring.Store(true)
	defer p.restoring.Store(false)
	return p.journal.Replay(ctx, journal.Replayer{
		Memo: func(stored journal.Memo) error {
			t := p.tenants.Restore(stored.Metadata)
			defer t.Leave()
			return t.recall(stored)
		},
		Request: func(stored journal.Request) {
			t := p.tenants.Restore(stored.Metadata)
			defer t.Leave()
			t.restore(stored)
			p.keepToCaps()
		},
		Skip: func(err error) {
			p.logger.Error("Stored markers are damaged, and stay in the storage", zap.Error(err))
		},
	})
}

func (p *markerProcessor) reportStatus(err error) {
	if err == nil {
		p.logger.Info("Spans are taken and passed on again")
		componentstatus.ReportStatus(p.host, componentstatus.NewEvent(componentstatus.StatusOK))
		return
	}
	p.logger.Warn("Cannot take or pass on spans; will retry", zap.Error(err))
	componentstatus.ReportStatus(p.host, componentstatus.NewRecoverableErrorEvent(err))
}
