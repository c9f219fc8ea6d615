package geckoexporter

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadata"
	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recent"
)

// These errors are not permanent, so senders retry.
var (
	errShutdown = errors.New("gecko is shutting down")
	errTooFast  = errors.New("max_held_mib is reached, as spans arrive faster than profiles are written")
)

// repeatWindow is how many parts are remembered, to know a repeat.
const repeatWindow = 100_000

// The causes of a bad status.
const (
	cannotWrite = "write"
	cannotHold  = "hold"
)

type geckoExporter struct {
	id      component.ID
	cfg     *Config
	log     *zap.Logger
	metrics *metadata.TelemetryBuilder
	status  *relay.Status
	seed    maphash.Seed

	// Start sets these. The journal is nil without storage.
	host    component.Host
	journal *journal.Journal

	folder *folder // used by the writer, and by shutdown once that has stopped
	wake   chan struct{}
	stop   context.CancelFunc
	writer sync.WaitGroup

	mu      sync.Mutex
	backlog *backlog
	// taken has the hashes of the latest parts. When another exporter of the pipeline
	// refuses a request, each retry comes to this one too.
	taken recent.Set[uint64]
	// closed leaves the backlog to the writer, and then to shutdown.
	closed bool
	// attempted is closed and replaced after each attempt to write a file, and
	// writeErr is how that attempt went.
	attempted chan struct{}
	writeErr  error
}

func newExporter(set exporter.Settings, cfg *Config) (*geckoExporter, error) {
	set.MeterProvider = relay.Labelled(set.MeterProvider, attribute.Stringer("exporter", set.ID))
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	e := &geckoExporter{
		id:        set.ID,
		cfg:       cfg,
		log:       set.Logger,
		metrics:   metrics,
		seed:      maphash.MakeSeed(),
		folder:    newFolder(cfg.Directory, cfg.Rotation),
		wake:      make(chan struct{}, 1),
		backlog:   newBacklog(cfg),
		taken:     recent.Set[uint64]{Limit: repeatWindow},
		attempted: make(chan struct{}),
	}
	e.status = relay.NewStatus(e.reportStatus)
	return e, nil
}

// consume takes all of a request or none of it, so a retry is safe.
func (e *geckoExporter) consume(ctx context.Context, td ptrace.Traces) error {
	if td.SpanCount() == 0 {
		return nil
	}
	err := e.take(ctx, td)
	if err == nil || !e.cfg.BestEffort {
		return err
	}
	e.metrics.ExporterGeckoSpansDropped.Add(ctx, int64(td.SpanCount()))
	if consumererror.IsPermanent(err) {
		e.log.Warn("Spans are left out of the profiles", zap.Int("spans", td.SpanCount()), zap.Error(err))
	} else {
		e.status.Set(cannotHold, fmt.Errorf("spans are left out of the profiles: %w", err))
	}
	return nil
}

func (e *geckoExporter) take(ctx context.Context, td ptrace.Traces) error {
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	tickets, err := e.journal.Append(nil, td, nil)
	// For a by-product, memory is better than nothing.
	if err != nil && !e.cfg.BestEffort {
		return err
	}
	parts := e.partsOf(td, tickets)
	err = e.waitForRoom(ctx, parts)
	if err != nil {
		e.journal.Done(tickets)
	}
	return err
}

// partsOf returns what a request adds to each profile. A window's part has no trace id.
func (e *geckoExporter) partsOf(td ptrace.Traces, tickets []journal.Ticket) []part {
	if e.cfg.GroupBy == groupByWindow {
		otlp, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td) // It has no way to fail.
		return []part{{bytrace.Request{OTLP: otlp, Spans: td.SpanCount()}, tickets}}
	}
	var parts []part
	ticketsOf := journal.ByTrace(td, tickets)
	for _, request := range bytrace.Requests(td) {
		parts = append(parts, part{request, ticketsOf[request.Trace]})
	}
	return parts
}

// waitForRoom offers parts until they are taken or refused.
func (e *geckoExporter) waitForRoom(ctx context.Context, parts []part) error {
	for {
		attempted, err := e.offer(ctx, parts)
		if attempted == nil {
			return err
		}
		if e.cfg.BestEffort {
			return errTooFast
		}
		select {
		case <-attempted:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", errTooFast, ctx.Err())
		}
	}
}

// offer adds the parts if there is room. If not, it has the oldest profiles
// written early, and returns a channel that says when to offer them again.
func (e *geckoExporter) offer(ctx context.Context, parts []part) (<-chan struct{}, error) {
	limit := int64(e.cfg.MaxHeldMiB) * mib
	for _, p := range parts {
		limit -= p.size()
	}
	var repeats []journal.Ticket
	defer func() { e.journal.Done(repeats) }()

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errShutdown
	}
	defer e.wakeWriter()
	now := time.Now()
	e.backlog.sealDue(now)
	// A request larger than the bound is taken when nothing else is held.
	if e.backlog.size <= max(limit, 0) {
		repeats = e.add(ctx, parts, now)
		return nil, nil
	}
	e.backlog.sealDownTo(limit, byMemory)
	if e.writeErr != nil {
		return nil, fmt.Errorf("max_held_mib is reached, as profiles cannot be written: %w", e.writeErr)
	}
	return e.attempted, nil
}

// add puts parts in the backlog, and returns the tickets of those that it had before. The caller holds e.mu.
func (e *geckoExporter) add(ctx context.Context, parts []part, now time.Time) (repeats []journal.Ticket) {
	var spans int
	var size int64
	for _, p := range parts {
		hash := maphash.Bytes(e.seed, p.OTLP)
		if e.taken.Has(hash) {
			repeats = append(repeats, p.tickets...)
			continue
		}
		e.taken.Put(hash, struct{}{})
		e.backlog.add(p, now)
		spans += p.Spans
		size += p.size()
	}
	e.countHeld(ctx, spans, size)
	if e.cfg.BestEffort {
		// No request will wait for room, so it is made before it is needed.
		e.backlog.sealDownTo(int64(e.cfg.MaxHeldMiB)*mib/2, byMemory)
	}
	return repeats
}

func (e *geckoExporter) countHeld(ctx context.Context, spans int, size int64) {
	e.metrics.ExporterGeckoSpansHeld.Add(ctx, int64(spans))
	e.metrics.ExporterGeckoHeldSize.Add(ctx, size)
}

// wakeWriter is called with e.mu held.
func (e *geckoExporter) wakeWriter() {
	if e.backlog.next() != nil && e.writeErr == nil {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// shutdown writes all that is held.
func (e *geckoExporter) shutdown(ctx context.Context) error {
	defer e.metrics.Shutdown()
	e.mu.Lock()
	wasClosed := e.closed
	e.closed = true
	e.mu.Unlock()
	if wasClosed || e.stop == nil {
		return e.journal.Close(ctx)
	}
	e.stop()
	err := relay.Finish(ctx, func() error { return e.flush(ctx) })
	err = errors.Join(err, e.journal.Close(ctx))
	if err != nil && e.cfg.BestEffort {
		e.log.Error("Cannot write the last profiles", zap.Error(err))
		return nil
	}
	return err
}
