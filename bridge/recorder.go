package bridge

import (
	"context"
	"errors"
	"fmt"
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
	// bubble is that of testing/synctest in which the recorder was made, or zero.
	bubble uint64

	// export is nil if there is nowhere to export to, and file without WithDir.
	export *export.Export
	file   *rundir.File
	// unprocessed is as in [export.Config].
	unprocessed ring.Counter
	// hasIntervals is as in [export.Config].
	hasIntervals atomic.Bool
	// redactsFields says that some marker type has a field that the recorder hides.
	redactsFields atomic.Bool
	// strandsMarkers says that spans leave by a processor, and markers by no way.
	strandsMarkers, toldOfStranded atomic.Bool

	entities  entitySlots
	keeping   *keeping // It is nil unless the recorder is in flight mode, and exports.
	hooks     snapshothook.List
	derived   derivedMarkers
	oversized rate.Sometimes
	lines     lineGate
	mirror    mirror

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
// nothing. It reads the SDK's OTEL_* settings and its own SPANMARK_* ones, which
// options override.
//
// If there is no default recorder, the new one becomes it: see [SetDefault].
func New(options ...Option) (*Recorder, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, fmt.Errorf("spanmark: %w", err)
	}
	r := &Recorder{
		config: c, dictionary: record.NewDictionary(), stop: make(chan struct{}), bubble: proc.Bubble(),
		oversized: rate.Sometimes{Interval: 10 * time.Second},
	}
	r.hooks.Host = host{r}
	r.openBuffer()
	r.derived.init(r)
	r.provider.init(r)
	r.define(record.DefineResource(c.resource, r.countLimits()))
	r.prepareForCrash()
	if c.exports() && c.flight != nil {
		r.keeping = newKeeping(&r.config)
		c.export.Kept, c.export.Hooks = r.keeping.traces, &r.hooks
	}
	if c.exports() {
		c.export.Buffer, c.export.Dictionary, c.export.Resource = r.buffer, r.dictionary, c.resource
		c.export.Unprocessed, c.export.Leftovers = &r.unprocessed, r.leftovers()
		c.export.HasIntervals = &r.hasIntervals
		c.export.Pending, c.export.Aside = r.derived.queue, r.derived.aside
		if r.export, err = export.Start(c.export); err != nil {
			return nil, fmt.Errorf("spanmark: %w", errors.Join(err, r.releaseFile()))
		}
	}
	r.registerMetrics()
	registry.join(r)
	r.watch()
	r.offerAsDefault()
	return r, nil
}

// define adds a definition to the buffer, and to the dictionary that the
// recorder decodes its own markers with.
func (r *Recorder) define(definition []byte) {
	definition, hidesFields := record.Redact(definition, r.config.filter)
	r.buffer.Define(definition)
	r.learn(definition)
	if hidesFields {
		r.redactsFields.Store(true)
	}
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
//
// It returns an error if some were refused, if ctx ends, or if retries have got nothing
// through for 10 seconds (30 if ctx has a deadline). In the last two cases the export
// goes on. After Shutdown it does nothing.
func (r *Recorder) ForceFlush(ctx context.Context) error {
	select {
	case <-r.stop:
		return nil
	default:
	}
	err := r.provider.flushProcessors(ctx)
	if r.export != nil {
		err = errors.Join(err, r.export.Flush(ctx))
	}
	return err
}

// shutdownLimit bounds a Shutdown whose context has no deadline.
const shutdownLimit = 28 * time.Second

// Shutdown exports what is left, and shuts the exporters and span processors
// down. As in the SDK, spans that are still open are not exported; open
// intervals are, flagged as unfinished.
//
// It gives a destination up as ForceFlush does, and a span exporter at its first
// failure. If ctx has no deadline, it returns within 30 seconds. Then [Recorder.Stats]
// is final: what is left counts as unsent, and stays owed in the file of [WithDir].
// Snapshots can still be taken. Later calls do nothing.
func (r *Recorder) Shutdown(ctx context.Context) error {
	r.keepLastHolders(ctx)
	if r.stopped.Swap(true) {
		return nil
	}
	defaultRecorder.CompareAndSwap(r, nil)
	patience := export.PatienceOf(ctx)
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, shutdownLimit)
		defer cancel()
	}

	var err error
	if r.export != nil {
		r.hearLastNotices(ctx)
		err = r.export.Shutdown(ctx, patience, r.provider.shutdownProcessors)
	} else {
		err = r.shutdownWithoutDestination(ctx)
	}
	if r.unregisterMetrics != nil {
		err = errors.Join(err, r.unregisterMetrics())
	}
	r.buffer.Close() // A chore may be waiting for room.
	r.keeping.noteShutdown()
	return errors.Join(err, r.stopWatching(ctx), r.releaseFile())
}
