package recordingreceiver

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/metadata"
)

type recordingReceiver struct {
	id      component.ID
	cfg     *Config
	options input.Options
	next    consumer.Traces
	log     *zap.Logger
	report  *receiverhelper.ObsReport
	metrics *metadata.TelemetryBuilder

	stop    context.CancelFunc
	watcher sync.WaitGroup

	// After Start, the rest belongs to the watcher.
	host        component.Host
	store       store
	directories []string // absolute
	// unreadable has the folders that the last scan could not list.
	unreadable map[string]error
	// degraded says that the status reported last was an error.
	degraded bool
	files    map[string]*file
}

func newReceiver(set receiver.Settings, cfg *Config, next consumer.Traces) (*recordingReceiver, error) {
	r := &recordingReceiver{
		id:    set.ID,
		cfg:   cfg,
		next:  next,
		log:   set.Logger,
		files: map[string]*file{},
	}
	for _, dir := range cfg.Directories {
		abs, err := filepath.Abs(dir)
		if err != nil {
			return nil, fmt.Errorf("directories: %w", err)
		}
		r.directories = append(r.directories, abs)
	}
	var err error
	r.options, err = cfg.inputOptions()
	if err != nil {
		return nil, err
	}
	r.report, err = receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{
		ReceiverID: set.ID, Transport: "file", LongLivedCtx: true, ReceiverCreateSettings: set,
	})
	if err != nil {
		return nil, err
	}
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("receiver", set.ID))
	r.metrics, err = metadata.NewTelemetryBuilder(set.TelemetrySettings)
	return r, err
}

func (r *recordingReceiver) Start(ctx context.Context, host component.Host) (err error) {
	r.store, err = openStore(ctx, host, r.cfg.Storage, r.id)
	if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	r.noteStoreError(r.store.prune(ctx))
	r.host = host
	ctx, r.stop = context.WithCancel(context.Background())
	r.watcher.Go(func() {
		for ok := true; ok; ok = sleep(ctx, r.cfg.PollInterval) {
			r.poll(ctx)
		}
	})
	return nil
}

func (r *recordingReceiver) Shutdown(ctx context.Context) error {
	defer r.metrics.Shutdown()
	if r.stop == nil {
		return nil
	}
	r.stop()
	r.stop = nil
	return relay.Finish(ctx, func() error {
		r.watcher.Wait()
		return r.store.Close(ctx)
	})
}

// poll sends every file that is ready.
func (r *recordingReceiver) poll(ctx context.Context) {
	var settling, live int64
	for _, f := range r.scan(ctx) {
		if ctx.Err() != nil {
			return
		}
		held, err := isLive(f.path)
		switch {
		case held:
			live++
		// Sending the files before this one may have taken long, so look again.
		case time.Since(f.quietSince) < r.cfg.Settle || f.changed():
			settling++
		case err != nil:
			r.fail(ctx, f, err)
		default:
			r.ship(ctx, f)
		}
	}
	r.recordHeld(ctx, "settling", settling)
	r.recordHeld(ctx, "live", live)
}

func (r *recordingReceiver) recordHeld(ctx context.Context, state string, files int64) {
	r.metrics.ReceiverRecordingFilesHeld.Record(ctx, files, metric.WithAttributes(attribute.String("state", state)))
}

func isLive(path string) (bool, error) {
	if !isRecording(path) {
		return false, nil
	}
	return recording.Live(path)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
