package bridge

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// WithMeterProvider offers [Stats] as the counters spanmark.recorded, spanmark.exported,
// spanmark.lost and spanmark.hidden. A recorder with several destinations also has
// spanmark.destination.exported and spanmark.destination.lost, whose attribute
// destination is an index of [Recorder.DestinationStats]. In flight mode there are the gauge
// spanmark.keep.horizon, in seconds, and the counters spanmark.keep.kept and
// spanmark.keep.turned_down, by reason, spanmark.keep.notices and spanmark.keep.late_notices.
func WithMeterProvider(p metric.MeterProvider) Option { return func(c *config) { c.meters = p } }

// fateCounters count what is exported and lost.
type fateCounters struct{ exported, lost metric.Int64ObservableCounter }

func (r *Recorder) registerMetrics() {
	if r.config.meters == nil {
		return
	}
	meter := r.config.meters.Meter("github.com/spanmark/spanmark/bridge")
	var errs []error
	var all []metric.Observable
	counter := func(name, description string) metric.Int64ObservableCounter {
		c, err := meter.Int64ObservableCounter(name, metric.WithDescription(description), metric.WithUnit("{record}"))
		errs, all = append(errs, err), append(all, c)
		return c
	}
	recorded := counter("spanmark.recorded", "Spans and markers that the recorder was given.")
	hidden := counter("spanmark.hidden", "Open spans and intervals that the buffer had no room for.")
	overall := fateCounters{
		exported: counter("spanmark.exported", "Spans and markers that every destination has taken."),
		lost:     counter("spanmark.lost", "Spans and markers that this run will not export."),
	}
	each := fateCounters{
		exported: counter("spanmark.destination.exported", "Spans and markers that one destination has taken."),
		lost:     counter("spanmark.destination.lost", "Spans and markers that one destination will not get."),
	}

	keeping, err := newKeepMetrics(meter)
	errs, all = append(errs, err), append(all, keeping.all()...)

	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := r.Stats()
		for kind, c := range stats.byKind() {
			o.ObserveInt64(recorded, int64(c.Recorded), metric.WithAttributes(attribute.String("kind", kind)))
		}
		o.ObserveInt64(hidden, int64(stats.Hidden))
		overall.observe(o, stats)
		keeping.observe(o, r)
		if destinations := r.DestinationStats(); len(destinations) > 1 {
			for i, stats := range destinations {
				each.observe(o, stats, attribute.Int("destination", i))
			}
		}
		return nil
	}, all...)
	if err == nil {
		r.unregisterMetrics = registration.Unregister
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		otel.Handle(err)
	}
}

func (s *Stats) byKind() map[string]Counts {
	return map[string]Counts{"span": s.Spans, "marker": s.Markers}
}

func (f fateCounters) observe(o metric.Observer, stats Stats, attrs ...attribute.KeyValue) {
	given := metric.WithAttributes(attrs...)
	for kind, c := range stats.byKind() {
		ofKind := metric.WithAttributes(attribute.String("kind", kind))
		o.ObserveInt64(f.exported, int64(c.Exported), given, ofKind)
		losses := map[string]uint64{"overwritten": c.Overwritten, "dropped": c.Dropped, "failed": c.Failed}
		for reason, n := range losses {
			o.ObserveInt64(f.lost, int64(n), given, ofKind, metric.WithAttributes(attribute.String("reason", reason)))
		}
	}
}
