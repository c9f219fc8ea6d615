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

	"github.com/spanmark/spanmark/internal/drain"
	"github.com/spanmark/spanmark/internal/proc"
	"github.com/spanmark/spanmark/internal/record"
	"github.com/spanmark/spanmark/internal/ring"
	"github.com/spanmark/spanmark/internal/rundir"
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
	drain *drain.Drain
	file  *rundir.File

	entities  entitySlots
	keeps     *rate.Limiter
	hooks     snapshotHooks
	oversized rate.Sometimes

	stopped atomic.Bool
	stop    chan struct{}
	watcher sync.WaitGroup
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
		if r.drain, err = drain.Start(c.export); err != nil {
			return nil, fmt.Errorf("spanmark: %w", errors.Join(err, r.closeBuffer()))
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

func (r *Recorder) closeBuffer() error {
	r.buffer.Close()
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
func (r *Recorder) ForceFlush(ctx context.Context) error {
	var err error
	for _, p := range r.provider.processors() {
		err = errors.Join(err, p.ForceFlush(ctx))
	}
	if r.drain != nil {
		err = errors.Join(err, r.drain.Flush(ctx))
	}
	return err
}

// Shutdown exports what is left, and shuts the exporters and span processors
// down. As in the SDK, spans that are still open are not exported; open
// intervals are, flagged as unfinished. Snapshots can still be taken. Later
// calls do nothing.
func (r *Recorder) Shutdown(ctx context.Context) error {
	if r.stopped.Swap(true) {
		return nil
	}
	defaultRecorder.CompareAndSwap(r, nil)
	close(r.stop)
	err := r.provider.shutdownProcessors(ctx)
	if r.drain != nil {
		err = errors.Join(err, r.drain.Shutdown(ctx))
	}
	if r.unregisterMetrics != nil {
		err = errors.Join(err, r.unregisterMetrics())
	}
	r.watcher.Wait()
	return errors.Join(err, r.closeBuffer())
}

var defaultRecorder atomic.Pointer[Recorder]

// SetDefault sets the recorder for markers that have neither the option [To]
// nor a recorder's span in their context. With nil, those are not recorded.
func SetDefault(r *Recorder) { defaultRecorder.Store(r) }

// Default returns the default recorder, or nil.
func Default() *Recorder { return defaultRecorder.Load() }
