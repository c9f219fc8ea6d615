package bridge

import (
	"cmp"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// KeepStats accounts for the traces that flight mode exports after all.
type KeepStats struct {
	// Horizon is how far back the buffer is whole: to the newest record that was overwritten,
	// or else to the recorder's start. A trace that is kept later than this can lack spans.
	Horizon time.Duration
	// Kept counts traces, and TurnedDown those that a reason's rate had no room for.
	Kept, TurnedDown ByReason
	// Notices counts the traces that [WithKeepEndpoint] was told of, whether or not they passed
	// this recorder. LateNotices counts those of them that began before the horizon, and
	// the notices that were missed while the endpoint could not be reached.
	Notices, LateNotices uint64
}

// ByReason has a count for each value of spanmark.kept.reason that a running recorder gives.
type ByReason struct {
	Slow, Error, Call, Rule, Percentile, Hang, Notice, Holder uint64
}

func byReason(n [keep.Reasons]uint64) ByReason {
	return ByReason{
		Slow: n[keep.Slow], Error: n[keep.Error], Call: n[keep.Call], Rule: n[keep.Rule],
		Percentile: n[keep.Percentile], Hang: n[keep.Hang], Notice: n[keep.Noticed], Holder: n[keep.Holder],
	}
}

func (r *Recorder) keepStats() KeepStats {
	if r.keeping == nil {
		return KeepStats{}
	}
	counts := r.keeping.traces.Counts()
	return KeepStats{
		Horizon: r.horizon(), Kept: byReason(counts.Kept), TurnedDown: byReason(counts.TurnedDown),
		Notices: counts.Notices, LateNotices: counts.LateNotices,
	}
}

func (r *Recorder) horizon() time.Duration {
	now := cmp.Or(r.keeping.stoppedAt.Load(), clock.Now().Unix())
	wholeSince := max(r.buffer.Status().Horizon, r.keeping.startedAt)
	return time.Duration(max(now-wholeSince, 0))
}

// keepMetrics offer [KeepStats].
type keepMetrics struct {
	horizon                                metric.Float64ObservableGauge
	kept, turnedDown, notices, lateNotices metric.Int64ObservableCounter
}

func newKeepMetrics(meter metric.Meter) (m keepMetrics, err error) {
	m.horizon, err = meter.Float64ObservableGauge("spanmark.keep.horizon",
		metric.WithDescription("How far back the buffer is whole."), metric.WithUnit("s"))
	counter := func(name, description string) metric.Int64ObservableCounter {
		unit := metric.WithUnit("{trace}")
		c, failure := meter.Int64ObservableCounter(name, metric.WithDescription(description), unit)
		err = errors.Join(err, failure)
		return c
	}
	m.kept = counter("spanmark.keep.kept", "Traces that are exported although they were not sampled.")
	m.turnedDown = counter("spanmark.keep.turned_down", "Traces that a reason's rate had no room for.")
	m.notices = counter("spanmark.keep.notices", "Traces that some process has kept.")
	m.lateNotices = counter("spanmark.keep.late_notices", "Notices that came after the horizon, or were missed.")
	return m, err
}

func (m *keepMetrics) all() []metric.Observable {
	return []metric.Observable{m.horizon, m.kept, m.turnedDown, m.notices, m.lateNotices}
}

func (m *keepMetrics) observe(o metric.Observer, r *Recorder) {
	if r.keeping == nil {
		return
	}
	o.ObserveFloat64(m.horizon, r.horizon().Seconds())
	counts := r.keeping.traces.Counts()
	o.ObserveInt64(m.notices, int64(counts.Notices))
	o.ObserveInt64(m.lateNotices, int64(counts.LateNotices))
	for reason := range keep.Reasons {
		if reason == keep.NotKept || reason == keep.Unfinished {
			continue
		}
		label := metric.WithAttributes(attribute.Stringer("reason", reason))
		o.ObserveInt64(m.kept, int64(counts.Kept[reason]), label)
		o.ObserveInt64(m.turnedDown, int64(counts.TurnedDown[reason]), label)
	}
}
