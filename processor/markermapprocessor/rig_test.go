package markermapprocessor

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
	"github.com/spanmark/spanmark/processor/markermapprocessor/internal/metadatatest"
)

// A rig is a started processor with the consumer after it. It runs in a
// synctest bubble, where time is exact.
type rig struct {
	*testing.T
	processor.Traces
	telemetry *componenttest.Telemetry
	config    *Config
	// store is nil without storage.
	store *storetest.Store
	// kills counts the processors that were left behind, and whose spans go nowhere.
	kills atomic.Int64

	mu sync.Mutex
	// refuse, if set, says what the consumer answers.
	refuse   func(context.Context) error
	accepted []delivery
	statuses []componentstatus.Status
}

type delivery struct {
	ptrace.Traces
	metadata client.Metadata
}

// due is how long a marker is held at most, by default.
const due = 2500 * time.Millisecond

func withRig(t *testing.T, configure func(*Config), test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		config := defaultConfig().(*Config)
		if configure != nil {
			configure(config)
		}
		require.NoError(t, config.Validate())
		r := &rig{T: t, telemetry: componenttest.NewTelemetry(), config: config}
		if config.Storage != nil {
			r.store = storetest.New()
		}
		r.start()
		defer func() {
			r.answer(nil)
			require.NoError(t, r.Shutdown(t.Context()))
			require.NoError(t, r.telemetry.Shutdown(t.Context()))
		}()
		test(r)
	})
}

// withStorage has a rig's processor use the rig's store.
func withStorage(c *Config) { c.Storage = new(component.MustNewID("file_storage")) }

func (r *rig) start() {
	kills := r.kills.Load()
	consume := func(ctx context.Context, td ptrace.Traces) error {
		if r.kills.Load() != kills {
			return nil
		}
		return r.consume(ctx, td)
	}
	next, err := consumer.NewTraces(consume, consumer.WithCapabilities(consumer.Capabilities{MutatesData: true}))
	require.NoError(r, err)
	r.Traces, err = NewFactory().CreateTraces(r.Context(), metadatatest.NewSettings(r.telemetry), r.config, next)
	require.NoError(r, err)
	if r.store == nil {
		require.NoError(r, r.Start(r.Context(), r))
		return
	}
	p := r.Traces.(*markerProcessor)
	p.host = r
	require.NoError(r, p.restore(r.Context(), r.store))
}

// kill starts a new processor on what the store has at this moment.
func (r *rig) kill() {
	synctest.Wait()
	r.store = r.store.Copy()
	r.kills.Add(1)
	require.NoError(r, r.Shutdown(r.Context()))
	r.start()
}

// GetExtensions and Report make the rig the processor's host.
func (*rig) GetExtensions() map[component.ID]component.Component { return nil }

func (r *rig) Report(e *componentstatus.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses = append(r.statuses, e.Status())
}

func (r *rig) reported() []componentstatus.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.statuses)
}

// consume empties a batch that it refuses, as a consumer that mutates may.
func (r *rig) consume(ctx context.Context, td ptrace.Traces) error {
	r.mu.Lock()
	refuse := r.refuse
	r.mu.Unlock()
	if refuse != nil {
		if err := refuse(ctx); err != nil {
			td.ResourceSpans().RemoveIf(func(ptrace.ResourceSpans) bool { return true })
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted = append(r.accepted, delivery{td, client.FromContext(ctx).Metadata})
	return nil
}

func (r *rig) answerWith(refuse func(context.Context) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

func (r *rig) answer(err error) { r.answerWith(func(context.Context) error { return err }) }

func (r *rig) send(spans ...span) {
	r.Helper()
	require.NoError(r, r.ConsumeTraces(r.Context(), traces(spans...)))
}

func (r *rig) sendAs(tenant string, spans ...span) error {
	md := client.NewMetadata(map[string][]string{"X-Tenant": {tenant}, "authorization": {"secret"}})
	return r.ConsumeTraces(client.NewContext(r.Context(), client.Info{Metadata: md}), traces(spans...))
}

func (*rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) deliveries() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.accepted)
}

func (r *rig) spans() (all []spantest.Span) {
	for _, d := range r.deliveries() {
		all = append(all, spantest.Spans(d.Traces)...)
	}
	return all
}

// names lists the spans delivered, each with its events after stars.
func (r *rig) names() (names []string) {
	for _, s := range r.spans() {
		name := s.Name()
		for _, event := range s.Events().All() {
			name += "*" + event.Name()
		}
		names = append(names, name)
	}
	return names
}

// metric returns the sum of the series that have all the attributes.
func (r *rig) metric(name string, attrs ...attribute.KeyValue) (sum int64) {
	m, err := r.telemetry.GetMetric("otelcol_processor_marker_map_" + name)
	if err != nil {
		return 0 // It has not been recorded.
	}
	for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
		has := point.Attributes.ToSlice()
		if !slices.ContainsFunc(attrs, func(kv attribute.KeyValue) bool { return !slices.Contains(has, kv) }) {
			sum += point.Value
		}
	}
	return sum
}

// A span is ordinary if it has no phase. All are in one trace.
type span struct {
	name, phase string
	id, parent  uint64
	start, end  time.Duration
	attrs       map[string]any
}

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

func traces(spans ...span) ptrace.Traces {
	td := ptrace.NewTraces()
	list := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, s := range spans {
		out := list.AppendEmpty()
		out.SetName(s.name)
		out.SetTraceID(pcommon.TraceID{1})
		out.SetSpanID(spanID(s.id))
		out.SetParentSpanID(spanID(s.parent))
		out.SetStartTimestamp(pcommon.Timestamp(time.Hour + s.start))
		out.SetEndTimestamp(pcommon.Timestamp(time.Hour + s.end))
		_ = out.Attributes().FromRaw(s.attrs) // The tests use plain values.
		if s.phase != "" {
			out.Attributes().PutStr("marker.phase", s.phase)
		}
	}
	return td
}
