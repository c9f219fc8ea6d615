package markermapprocessor

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/marker"
)

// An adder is a counter of either kind.
type adder interface {
	Add(context.Context, int64, ...metric.AddOption)
}

func add(to adder, n int64, attrs ...attribute.KeyValue) {
	if n != 0 {
		to.Add(context.Background(), n, metric.WithAttributes(attrs...))
	}
}

// forms counts markers by what they became.
type forms struct{ spans, events int64 }

func (f forms) addTo(counter adder) {
	add(counter, f.spans, attribute.String("form", "span"))
	add(counter, f.events, attribute.String("form", "event"))
}

// report adds a change in one stream to the sums and the metrics.
func (p *markerProcessor) report(before, after mapper.Stats) {
	m := p.metrics
	p.held.Add(after.Held.Markers - before.Held.Markers)
	p.heldBytes.Add(after.Held.Bytes - before.Held.Bytes)
	p.open.Add(after.Held.OpenIntervals - before.Held.OpenIntervals)
	add(m.ProcessorMarkerMapHeld, after.Held.Markers-before.Held.Markers)
	add(m.ProcessorMarkerMapHeldSize, after.Held.Bytes-before.Held.Bytes)
	add(m.ProcessorMarkerMapOpen, after.Held.OpenIntervals-before.Held.OpenIntervals)

	for phase, n := range [...]int64{
		marker.Instant:  after.Instants - before.Instants,
		marker.Interval: after.Intervals - before.Intervals,
		marker.Start:    after.Starts - before.Starts,
		marker.End:      after.Ends - before.Ends,
	} {
		add(m.ProcessorMarkerMapReceived, n, attribute.String("phase", marker.Phase(phase).String()))
	}
	add(m.ProcessorMarkerMapRepeats, after.Repeats-before.Repeats)
	add(m.ProcessorMarkerMapMalformed, after.Malformed-before.Malformed)
	add(m.ProcessorMarkerMapPaired, after.Paired-before.Paired)
	add(m.ProcessorMarkerMapUnfinished, after.Unfinished-before.Unfinished)
	add(m.ProcessorMarkerMapStartUnknown, after.StartUnknown-before.StartUnknown)
	add(m.ProcessorMarkerMapLate, after.Late-before.Late)
	add(m.ProcessorMarkerMapEarly, after.Early-before.Early)

	known := map[string]mapper.RuleStats{}
	for _, rule := range before.Rules {
		known[rule.ID] = rule
	}
	for _, rule := range after.Rules {
		add(m.ProcessorMarkerMapDropped, rule.Dropped-known[rule.ID].Dropped, attribute.String("rule", rule.ID))
		add(m.ProcessorMarkerMapRedacted, rule.Redacted-known[rule.ID].Redacted, attribute.String("rule", rule.ID))
	}
}

func (p *markerProcessor) addOutboxBytes(n int64) {
	add(p.metrics.ProcessorMarkerMapHeldSize, n)
	p.outboxBytes.Add(n)
}
