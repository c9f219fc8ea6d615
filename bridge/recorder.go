package bridge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recorder/export"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A Recorder holds the latest spans and markers of a program, and exports them.
// Its methods may be called concurrently.
type Recorder struct {
	buffer     *ring.Buffer
	dictionary *record.Dictionary
	slots      proc.Pool[slot]
	config     config
	provider   TracerProvider

	// drain is nil if there is nowhere to export to, and file without WithDir.
	drain *export.Drain
	file  *rundir.File

	entities  entitySlots
	keeps     *rate.Limiter
	hooks     snapshothook.List
	oversized rate.Sometimes

	// stopped is set when Shutdown begins, and stop closed when its export is over.
	stopped atomic.Bool
	stop    chan struct{}
	watcher sync.WaitGroup
	// chores are what Shutdown waits for only as long as its context lets it: the
	// snapshot of a hang, and the removal of a processor.
	chores gate
	// unregisterMetrics is nil without WithMeterProvider.
	unregisterMetrics func() error
}

// New returns a recorder. With no option it records in memory, and exports
// nothing. It reads the SDK's OTEL_* settings, which options override.
//
// If there is no default recorder, the new one becomes it: see [SetDefault].
func New(options ...Option) (*Recorder, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, fmt.Errorf("spanmark: %w", err)
	}
	r := &Recorder{
		config: c, dictionary: record.NewDictionary(), stop: make(chan struct{}),
		keeps: c.flight.limiter(), oversized: rate.Sometimes{Interval: 10 * time.Second},
	}
	if err := r.openBuffer(); err != nil {
		return nil, fmt.Errorf("spanmark: %w", err)
	}
	r.provider.init(r)
	r.define(record.DefineResource(c.resource))
	if c.exports() {
		c.export.Buffer, c.export.Dictionary, c.export.Resource = r.buffer, r.dictionary, c.resource
		if r.drain, err = export.Start(c.export); err != nil {
			return nil, fmt.Errorf("spanmark: %w", errors.Join(err, r.releaseFile()))
		}
	}
	r.registerMetrics()
	registry.join(r)
	r.watch()
	defaultRecorder.CompareAndSwap(nil, r)
	return r, nil
}

func (r *Recorder) openBuffer() error {
	c := &r.config
	layout := ring.Config{Size: c.bufferSize, Drained: c.exports(), Block: c.export.Blocking}
	if c.dir == "" {
		r.buffer = ring.New(layout)
		return nil
	}
	r.prune(c.dir)
	file, err := rundir.Create(c.dir, c.bufferSize)
	if err != nil {
		return fmt.Errorf("creating the buffer in %s: %w", c.dir, err)
	}
	layout.Mapped = file.Memory
	r.buffer, r.file = ring.New(layout), file
	// A span can be ended at any time after Shutdown, so only the collector
	// knows when the memory is no longer written to.
	runtime.AddCleanup(r.buffer, func(f *rundir.File) { _ = f.Memory.Unmap() }, file)
	return nil
}

func (r *Recorder) prune(dir string) {
	if err := rundir.Prune(dir, r.config.dirBudget); err != nil {
		otel.Handle(fmt.Errorf("spanmark: pruning old recordings: %w", err))
	}
}

func (r *Recorder) releaseFile() error {
	if r.file == nil {
		return nil
	}
	return r.file.Release()
}

// define adds a definition to the buffer, and to the dictionary that the
// recorder decodes its own markers with.
func (r *Recorder) define(definition []byte) {
	r.buffer.Define(definition)
	r.learn(definition)
}

func (r *Recorder) learn(definition []byte) {
	if err := r.dictionary.Add(definition); err != nil {
		otel.Handle(fmt.Errorf("spanmark: %w", err))
	}
}

// TracerProvider returns the provider whose spans go to this recorder.
func (r *Recorder) TracerProvider() *TracerProvider { return &r.provider }

// ForceFlush exports every span and marker that had ended before the call, and
// flushes the span processors. An instant waits for its span while that is open.
// If ctx ends first, it returns that error and the export goes on. After
// Shutdown it does nothing.
func (r *Recorder) ForceFlush(ctx context.Context) error {
	select {
	case <-r.stop:
		return nil
	default:
	}
	var err error
	for _, p := range r.provider.processors() {
		err = errors.Join(err, p.forceFlush(ctx))
	}
	if r.drain != nil {
		err = errors.Join(err, r.drain.Flush(ctx))
	}
	return err
}

// Shutdown exports what is left, and shuts the exporters and span processors
// down. As in the SDK, spans that are still open are not exported; open
// intervals are, flagged as unfinished. If ctx ends first, it returns that error
// and what is left counts as failed. Snapshots can still be taken. Later calls
// do nothing.
func (r *Recorder) Shutdown(ctx context.Context) error {
	if r.stopped.Swap(true) {
		return nil
	}
	defaultRecorder.CompareAndSwap(r, nil)
	err := r.provider.shutdownProcessors(ctx)
	if r.drain != nil {
		err = errors.Join(err, r.drain.Shutdown(ctx))
	}
	if r.unregisterMetrics != nil {
		err = errors.Join(err, r.unregisterMetrics())
	}
	r.buffer.Close() // A chore may be waiting for room.
	return errors.Join(err, r.stopWatching(ctx), r.releaseFile())
}

var defaultRecorder atomic.Pointer[Recorder]

// SetDefault sets the recorder for markers that have neither the option [To]
// nor a recorder's span in their context. With nil, those are not recorded.
func SetDefault(r *Recorder) { defaultRecorder.Store(r) }

// Default returns the default recorder, or nil.
func Default() *Recorder { return defaultRecorder.Load() }
