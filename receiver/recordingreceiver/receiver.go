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
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

type recordingReceiver struct {
	id      component.ID
	cfg     *Config
	options input.Options
	next    consumer.Traces
	log     *zap.Logger
	report  *receiverhelper.ObsReport
	metrics *metadata.TelemetryBuilder

	// running ends with stop, when shutdown begins. deadline is set before that.
	running context.Context
	stop    context.CancelFunc
	// deadline is when shutdown calls cancelSending, which ends the last pass.
	deadline      time.Time
	cancelSending context.CancelFunc
	watcher       sync.WaitGroup

	// After Start, the rest belongs to the watcher.
	host        component.Host
	store       store
	directories []string // absolute
	// unreadable has the folders that the last scan could not list.
	unreadable map[string]error
	// storeFault is how the latest use of the store went.
	storeFault error
	// reported is the fault in the status that was reported last, or "".
	reported string
	files    map[string]*file
	// exporters is how many have to confirm a batch. If it is 0, none can be confirmed.
	exporters int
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
	for _, extension := range host.GetExtensions() {
		if issuer, ok := extension.(receipt.Issuer); ok {
			r.exporters = issuer.CountExporters(r.id)
		}
	}

	ctx, r.cancelSending = context.WithCancel(context.Background())
	r.running, r.stop = context.WithCancel(context.Background())
	r.watcher.Go(func() {
		for ok := true; ok; ok = sleep(r.running, r.cfg.PollInterval) {
			r.poll(ctx)
		}
		r.lastPass(ctx)
	})
	return nil
}

func (r *recordingReceiver) Shutdown(ctx context.Context) error {
	defer r.metrics.Shutdown()
	if r.stop == nil {
		return nil
	}
	limit, cancel := context.WithTimeout(ctx, r.cfg.ShutdownTimeout)
	defer cancel()
	context.AfterFunc(limit, r.cancelSending)
	r.deadline, _ = limit.Deadline()
	r.stop()
	r.stop = nil
	return relay.Finish(limit, func() error {
		r.watcher.Wait()
		return r.store.Close(ctx)
	})
}

// heldFiles are those that a scan has to wait for.
type heldFiles struct {
	settling []*file
	live     int
}

// poll sends every file that is ready.
func (r *recordingReceiver) poll(ctx context.Context) (held heldFiles) {
	pending := r.scan(ctx)
	r.reportStatus()
	for _, f := range pending {
		if ctx.Err() != nil {
			return held
		}
		live, err := isLive(f.path)
		switch {
		case err != nil:
			r.fail(ctx, f, err)
		case live:
			f.readFault, f.refusal, f.retry.hasFailed = nil, nil, false
			held.live++
		case !r.isReady(f):
			held.settling = append(held.settling, f)
		default:
			if isHeld := r.ship(ctx, f); isHeld {
				held.live++
			}
		}
	}
	r.reportStatus()
	r.recordHeld(ctx, "settling", int64(len(held.settling)))
	r.recordHeld(ctx, "live", int64(held.live))
	return held
}

// isReady reports whether a file that is not live can be read. The last pass has no time to
// let a recording settle, and goes by its lock alone.
func (r *recordingReceiver) isReady(f *file) bool {
	if f.changed() { // Sending the files before this one may have taken long.
		return false
	}
	return r.isSettled(f) || r.isStopping() && isRecording(f.path)
}

func (r *recordingReceiver) isSettled(f *file) bool { return time.Since(f.quietSince) >= r.cfg.Settle }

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
