package relay

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Labelled returns a provider whose counters and gauges of integers add attrs
// to every measurement. By default the Collector does not itself tell the
// metrics of two components of one type apart.
func Labelled(p metric.MeterProvider, attrs ...attribute.KeyValue) metric.MeterProvider {
	return provider{p, metric.WithAttributes(attrs...)}
}

type provider struct {
	metric.MeterProvider
	label metric.MeasurementOption
}

func (p provider) Meter(name string, opts ...metric.MeterOption) metric.Meter {
	return meter{p.MeterProvider.Meter(name, opts...), p.label}
}

type meter struct {
	metric.Meter
	label metric.MeasurementOption
}

func (m meter) Int64Counter(name string, opts ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	c, err := m.Meter.Int64Counter(name, opts...)
	return counter{c, m.label}, err
}

func (m meter) Int64UpDownCounter(
	name string, opts ...metric.Int64UpDownCounterOption,
) (metric.Int64UpDownCounter, error) {
	c, err := m.Meter.Int64UpDownCounter(name, opts...)
	return upDownCounter{c, m.label}, err
}

func (m meter) Int64Gauge(name string, opts ...metric.Int64GaugeOption) (metric.Int64Gauge, error) {
	g, err := m.Meter.Int64Gauge(name, opts...)
	return gauge{g, m.label}, err
}

type counter struct {
	metric.Int64Counter
	label metric.AddOption
}

func (c counter) Add(ctx context.Context, n int64, opts ...metric.AddOption) {
	c.Int64Counter.Add(ctx, n, append([]metric.AddOption{c.label}, opts...)...)
}

type upDownCounter struct {
	metric.Int64UpDownCounter
	label metric.AddOption
}

func (c upDownCounter) Add(ctx context.Context, n int64, opts ...metric.AddOption) {
	c.Int64UpDownCounter.Add(ctx, n, append([]metric.AddOption{c.label}, opts...)...)
}

type gauge struct {
	metric.Int64Gauge
	label metric.RecordOption
}

func (g gauge) Record(ctx context.Context, n int64, opts ...metric.RecordOption) {
	g.Int64Gauge.Record(ctx, n, append([]metric.RecordOption{g.label}, opts...)...)
}
