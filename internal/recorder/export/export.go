// Package export sends what a recorder's buffer holds. The buffer is the queue: a record
// leaves it when its destination has taken it, has refused it for good, or the ring
// needs its room.
//
// Each destination has these parts, and waits for no other destination:
//
//	ring ─▶ destination ─▶ outbox ─▶ caller ─▶ the client or the exporter
//	             ▲            ▲
//	          markers     leftovers of earlier runs
//
// A destination works in passes. A pass copies what is new in the ring, gives the
// markers to the mapper (or writes them as marker spans), adds to each span the events
// that the mapper held for it, and puts requests in the outbox. A span record is already
// OTLP, so it is only copied. The outbox sends, retries and counts. While it is full the
// pass waits, and the backlog stays in the ring.
//
// In flight mode one keeper serves all destinations: it writes the records of a kept
// trace again, as sampled ones.
package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/pending"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// Config says what to export, and where to.
type Config struct {
	Buffer     *ring.Buffer
	Dictionary *record.Dictionary
	Resource   *resource.Resource

	Targets []Target
	// Unmapped sends markers as marker spans.
	Unmapped bool
	// Blocking is as the buffer was told.
	Blocking bool
	// Kept is nil outside flight mode.
	Kept *keep.Traces
	// Hooks may have an explainer for the kept traces.
	Hooks *snapshothook.List
	// Pending has the markers of hooks that are yet to pass through the buffer. It gets them from Aside.
	Pending *pending.Queue
	Aside   *pending.Aside

	// HasIntervals is set before the first interval begins.
	HasIntervals *atomic.Bool

	// Period is the longest time between passes, and Timeout bounds a call.
	Period, Timeout time.Duration
	// MaxSpans bounds the spans in a request, if it is positive.
	MaxSpans int

	// Unprocessed counts the spans that are stored and kept from the export, since they
	// did not get through the processors.
	Unprocessed *ring.Counter

	// Leftovers is nil unless what earlier runs left is to be sent.
	Leftovers *Leftovers
}

// A Target is a client or an exporter.
type Target struct {
	Client   otlptrace.Client
	Exporter sdktrace.SpanExporter
}

// IsOfficial reports whether the target is known to send just what it is given.
func (t Target) IsOfficial() bool {
	if t.Client != nil {
		return upload.IsOfficial(t.Client)
	}
	return upload.IsOfficialExporter(t.Exporter)
}

// An Export sends until it is shut down.
type Export struct {
	config       Config
	destinations []*destination
	// keeper is nil outside flight mode, and recovery without Config.Leftovers.
	keeper   *keeper
	recovery *recovery
	// stop is closed at the end of Shutdown.
	stop chan struct{}
	// neverMoved counts the markers that were still pending then.
	neverMoved ring.Counter

	mu sync.Mutex
	// passed has the destinations that have made a whole pass since the dictionary aged.
	passed []bool
	// final is nil until Shutdown has fixed the counts.
	final []Counts
	// reported has each destination's loss as it was last reported.
	reported []ring.Counts
}

var errStopped = errors.New("spanmark: the recorder has shut down")

// reportInterval is the least time between two reports of one kind.
const reportInterval = 10 * time.Second

// Start starts the clients and the export.
func Start(c Config) (*Export, error) {
	e := &Export{
		config: c, stop: make(chan struct{}),
		passed: make([]bool, len(c.Targets)), reported: make([]ring.Counts, len(c.Targets)),
	}
	for i, target := range c.Targets {
		d := newDestination(e, i, target)
		if err := d.outbox.caller.start(d.outbox.ctx); err != nil {
			for _, started := range e.destinations {
				err = errors.Join(err, started.outbox.caller.stop(context.Background()))
			}
			return nil, fmt.Errorf("starting the OTLP client: %w", err)
		}
		e.destinations = append(e.destinations, d)
	}
	c.Pending.KeepsUp = e.checkProgress
	c.Aside.Queue, c.Aside.Kept = c.Pending, c.Kept
	if c.Kept != nil {
		e.keeper = newKeeper(e)
		go e.keeper.run()
	}
	if c.Leftovers != nil {
		c.Leftovers.withholdMirrored()
		e.recovery = startRecovery(e)
	}
	for _, d := range e.destinations {
		go d.run()
	}
	go e.watchLoss()
	return e, nil
}

// each calls do for all destinations at once.
func (e *Export) each(do func(*destination) error) error {
	errs := make([]error, len(e.destinations))
	var all sync.WaitGroup
	for i, d := range e.destinations {
		all.Go(func() { errs[i] = d.named(do(d)) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// Flush exports all that had ended before the call, and what earlier runs left.
func (e *Export) Flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	forLeftovers, cancel := e.recovery.bound(ctx, patienceWithDeadline)
	defer cancel()
	return e.each(func(d *destination) error {
		w := d.outbox.watch(ctx, PatienceOf(ctx), false)
		d.reader.Wake()
		e.recovery.catchUp(forLeftovers, d, w)
		return d.flushWithPending(ctx, w)
	})
}

// Shutdown exports all that is held, stops the clients and exporters, and fixes the
// counts. It calls stopProcessors when no more spans of earlier runs go through those,
// and before the last pass. ctx must have a deadline. For patience, see [PatienceOf].
func (e *Export) Shutdown(
	ctx context.Context, patience time.Duration, stopProcessors func(context.Context) error,
) error {
	watches := make([]*watch, len(e.destinations))
	for i, d := range e.destinations {
		watches[i] = d.outbox.watch(ctx, patience, true)
		d.reader.Wake()
	}

	// What earlier runs left is safe in their files, so it gets only half of the time.
	forLeftovers, cancel := e.recovery.bound(ctx, halfOfWhatIsLeft(ctx))
	defer cancel()
	_ = e.each(func(d *destination) error {
		e.recovery.catchUp(forLeftovers, d, watches[d.index])
		return nil
	})
	e.recovery.stopReading()

	// The last pass follows the processors, unless they take more than half of the time.
	forProcessors, noteProcessorsStopped := context.WithTimeout(ctx, halfOfWhatIsLeft(ctx))
	lastPass := make(chan error, 1)
	go func() {
		<-forProcessors.Done()
		lastPass <- e.each(func(d *destination) error {
			d.sendLastPending(ctx, patience)
			flushErr := d.flush(ctx, final, watches[d.index])
			return errors.Join(flushErr, d.outbox.shutDown(ctx))
		})
	}()
	processorsErr := stopProcessors(ctx)
	noteProcessorsStopped()
	err := <-lastPass
	pendingErr := e.closePending()

	close(e.stop)
	e.recovery.releaseFiles()
	e.fixCounts()
	e.reportLoss()
	return errors.Join(processorsErr, err, pendingErr)
}

func halfOfWhatIsLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline) / 2
}

// notePass lets the dictionary forget released entities once no destination needs them.
func (e *Export) notePass(d *destination) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.passed[d.index] = true
	if !slices.Contains(e.passed, false) {
		clear(e.passed)
		e.config.Dictionary.Age()
	}
}

func (e *Export) watchLoss() {
	ticker := time.NewTicker(e.config.Period)
	defer ticker.Stop()
	reports := rate.Sometimes{Interval: reportInterval}
	var reported ring.Counts
	for {
		select {
		case <-ticker.C:
		case <-e.stop:
			return
		}
		var lost ring.Counts
		for _, c := range e.Counts() {
			lost = lost.Plus(c.lost())
		}
		if lost != reported {
			reports.Do(func() {
				reported = lost
				e.reportLoss()
			})
		}
	}
}

// handle reports an error. The handler may record, and where that can wait for the
// export, the export must not wait for the handler.
func (e *Export) handle(err error) {
	if e.config.Blocking {
		go otel.Handle(err)
	} else {
		otel.Handle(err)
	}
}
