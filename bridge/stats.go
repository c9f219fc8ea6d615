package bridge

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/recorder/export"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Stats accounts for what a recorder was given.
type Stats struct {
	Spans, Markers Counts
	// Hidden counts the spans, intervals and entities that the buffer had no
	// room to show while they were open. Snapshots and crashes miss those, but
	// they are recorded whole when they end.
	Hidden uint64
}

// Counts says what became of spans, or of markers. When Shutdown of a recorder
// that exports has succeeded, Recorded is Exported plus Lost. What ends after
// that is only Recorded.
type Counts struct {
	// Recorded counts those that ended and were sampled, or kept in flight mode.
	Recorded uint64
	// Exported counts those that every destination has taken.
	Exported uint64
	// Overwritten counts those that newer ones replaced before their export.
	// Without an exporter, that is all that a snapshot no longer has.
	Overwritten uint64
	// Dropped counts those that were too large, or found every chunk in use.
	Dropped uint64
	// Failed counts those in exports that failed, or that the backend rejected.
	Failed uint64
}

// Lost returns the number that were not exported, and will not be.
func (c Counts) Lost() uint64 { return c.Overwritten + c.Dropped + c.Failed }

// Stats returns the counts so far.
func (r *Recorder) Stats() Stats {
	var sent export.Counts
	if r.drain != nil {
		sent = r.drain.Counts()
	}
	status := r.buffer.Status()
	recorded := r.buffer.Written().Plus(sent.Added)
	counts := func(of func(ring.Counts) uint64) Counts {
		return Counts{of(recorded), of(sent.Exported), of(status.Overwritten), of(status.Dropped), of(sent.Failed)}
	}
	return Stats{
		Spans:   counts(func(c ring.Counts) uint64 { return c.Spans }),
		Markers: counts(func(c ring.Counts) uint64 { return c.Markers }),
		Hidden:  status.Hidden,
	}
}

func (r *Recorder) registerMetrics() {
	if r.config.meters == nil {
		return
	}
	meter := r.config.meters.Meter("github.com/spanmark/spanmark/bridge")
	var errs []error
	counter := func(name, description string) metric.Int64ObservableCounter {
		c, err := meter.Int64ObservableCounter(name, metric.WithDescription(description), metric.WithUnit("{record}"))
		errs = append(errs, err)
		return c
	}
	recorded := counter("spanmark.recorded", "Spans and markers that the recorder was given.")
	exported := counter("spanmark.exported", "Spans and markers that every destination has taken.")
	lost := counter("spanmark.lost", "Spans and markers that will not be exported.")
	hidden := counter("spanmark.hidden", "Open spans and intervals that snapshots could not show.")
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := r.Stats()
		for kind, c := range map[string]Counts{"span": stats.Spans, "marker": stats.Markers} {
			of := attribute.String("kind", kind)
			o.ObserveInt64(recorded, int64(c.Recorded), metric.WithAttributes(of))
			o.ObserveInt64(exported, int64(c.Exported), metric.WithAttributes(of))
			losses := map[string]uint64{"overwritten": c.Overwritten, "dropped": c.Dropped, "failed": c.Failed}
			for reason, n := range losses {
				o.ObserveInt64(lost, int64(n), metric.WithAttributes(of, attribute.String("reason", reason)))
			}
		}
		o.ObserveInt64(hidden, int64(stats.Hidden))
		return nil
	}, recorded, exported, lost, hidden)
	if err == nil {
		r.unregisterMetrics = registration.Unregister
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		otel.Handle(err)
	}
}
