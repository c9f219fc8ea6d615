package keepserverexporter

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/exporter/keepserverexporter/internal/metadata"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/collector/relay"
)

type serverExporter struct {
	cfg       *Config
	set       exporter.Settings
	telemetry *metadata.TelemetryBuilder
	board     *board
	// closing is closed at shutdown, and ends the polls.
	closing chan struct{}

	// These are set by start.
	status  *relay.Status
	server  *http.Server
	serving sync.WaitGroup

	// adding has the archive take notices in the order in which the board does. Polls do not take it.
	adding sync.Mutex
	// archive is nil without a storage.
	archive *archive

	warnOfOthers sync.Once
}

func newExporter(set exporter.Settings, cfg *Config) (*serverExporter, error) {
	labelled := set.TelemetrySettings
	labelled.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("exporter", set.ID))
	telemetry, err := metadata.NewTelemetryBuilder(labelled)
	if err != nil {
		return nil, err
	}
	return &serverExporter{
		cfg: cfg, set: set, telemetry: telemetry,
		board: newBoard(cfg.Retention, cfg.MaxNotices), closing: make(chan struct{}),
	}, nil
}

func (e *serverExporter) start(ctx context.Context, host component.Host) error {
	// An alert on growth needs a value from before the first loss.
	e.telemetry.ExporterKeepServerMissed.Add(ctx, 0)
	e.status = relay.NewStatus(func(err error) {
		if err == nil {
			e.set.Logger.Info("Notices are stored again")
			componentstatus.ReportStatus(host, componentstatus.NewEvent(componentstatus.StatusOK))
			return
		}
		e.set.Logger.Error("Cannot store notices; they are served, but not after a restart", zap.Error(err))
		componentstatus.ReportStatus(host, componentstatus.NewRecoverableErrorEvent(err))
	})
	if e.cfg.Storage != nil {
		store, err := journal.Connect[storage.Client](ctx, host.GetExtensions(), *e.cfg.Storage,
			component.KindExporter, e.set.ID, storage.SetOperation, storage.DeleteOperation)
		if err != nil {
			return err
		}
		if err := e.restore(ctx, store); err != nil {
			return errors.Join(fmt.Errorf("storage: %w", err), store.Close(ctx))
		}
	}
	return e.listen(ctx, host)
}

// restore puts the notices that an earlier run left in the store on the board.
func (e *serverExporter) restore(ctx context.Context, store journal.Store) error {
	opened, entries, damaged, err := openArchive(ctx, store)
	if err != nil {
		return err
	}
	if damaged > 0 {
		e.set.Logger.Error("Stored notices are damaged, and are not served", zap.Int("batches", damaged))
	}
	e.archive = opened
	e.board.add(entries)
	return nil
}

// consume never fails. A notice that cannot be stored is served all the same, and
// a retry of it would count as a repeat.
func (e *serverExporter) consume(ctx context.Context, logs plog.Logs) error {
	entries, others := noticelog.Decode(logs)
	if others > 0 {
		e.warnOfOthers.Do(func() {
			e.set.Logger.Warn("Log records that are no notices are dropped; feed keep_server from keep_notice only")
		})
	}

	e.adding.Lock()
	defer e.adding.Unlock()
	result := e.board.add(entries)
	if e.archive != nil && len(result.added) > 0 {
		e.status.Set("storage", e.archive.append(ctx, result.added, e.board.size()))
	}

	e.countReceived(ctx, "new", len(result.added))
	e.countReceived(ctx, "repeat", result.repeats)
	e.countReceived(ctx, "expired", result.tooOld)
	e.countReceived(ctx, "invalid", others)
	e.telemetry.ExporterKeepServerEvicted.Add(ctx, int64(result.evicted))
	return nil
}

func (e *serverExporter) countReceived(ctx context.Context, outcome string, records int) {
	label := metric.WithAttributes(attribute.String("outcome", outcome))
	e.telemetry.ExporterKeepServerReceived.Add(ctx, int64(records), label)
}

func (e *serverExporter) shutdown(ctx context.Context) error {
	defer e.telemetry.Shutdown()
	err := e.stopServing(ctx)
	e.adding.Lock()
	defer e.adding.Unlock()
	if e.archive != nil {
		err = errors.Join(err, e.archive.store.Close(ctx))
		e.archive = nil
	}
	return err
}
