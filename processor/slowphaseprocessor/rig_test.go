package slowphaseprocessor

import (
	"context"
	"encoding/binary"
	"strings"
	"sync"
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
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/processor/slowphaseprocessor/internal/metadatatest"
)

const (
	ms = int64(time.Millisecond)
	// settle is the default wait, and the tick in which a trace then leaves.
	settle = 7 * time.Second
)

// A rig is a processor in a synctest bubble, and its next consumer. A span
// named "request" has a budget of 100 ms.
type rig struct {
	*testing.T
	processor.Traces
	telemetry *componenttest.Telemetry
	config    *Config

	mu sync.Mutex
	// answer, if set, is asked before a tenant's batch is accepted.
	answer func(ctx context.Context, tenant string) error
	// got has the accepted batches by their metadata, as tenantOf spells it.
	got      map[string][]ptrace.Traces
	statuses []componentstatus.Status
}

// inBubble also checks, after shutdown, that every span and byte is accounted for.
func inBubble(t *testing.T, change func(*Config), test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		config := defaultConfig().(*Config)
		config.Budgets = []BudgetConfig{{Name: "request", Duration: 100 * time.Millisecond}}
		change(config)
		require.NoError(t, config.Validate())
		r := &rig{T: t, config: config, got: map[string][]ptrace.Traces{}}
		r.start()
		defer func() {
			r.failWith(nil)
			require.NoError(t, r.Shutdown(t.Context()))
			require.Equal(t, r.sum("received"), r.sum("written")+r.sum("lost"))
			require.Zero(t, r.sum("held"))
			require.Zero(t, r.sum("held_size"))
		}()
		test(r)
	})
}

// start gives the rig a new processor.
func (r *rig) start() {
	next, err := consumer.NewTraces(r.accept)
	require.NoError(r, err)
	r.telemetry = componenttest.NewTelemetry()
	r.Traces, err = NewFactory().CreateTraces(r.Context(), metadatatest.NewSettings(r.telemetry), r.config, next)
	require.NoError(r, err)
	r.Traces.(*phaseProcessor).host = r
}

// GetExtensions and Report make the rig the processor's host.
func (*rig) GetExtensions() map[component.ID]component.Component { return nil }

func (r *rig) Report(e *componentstatus.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses = append(r.statuses, e.Status())
}

func defaults(*Config) {}

func tenantOf(ctx context.Context) string {
	md := client.FromContext(ctx).Metadata
	return strings.Join(append(md.Get("x-tenant"), md.Get("authorization")...), "+")
}

func (r *rig) accept(ctx context.Context, td ptrace.Traces) error {
	taken := ptrace.NewTraces()
	td.MoveTo(taken) // As a consumer may, even if it then fails.
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		if err := answer(ctx, tenantOf(ctx)); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.got[tenantOf(ctx)] = append(r.got[tenantOf(ctx)], taken)
	return nil
}

func (r *rig) answerBy(answer func(context.Context, string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) failWith(err error) { r.answerBy(func(context.Context, string) error { return err }) }

func (r *rig) offer(tenant string, td ptrace.Traces) error {
	td.MarkReadOnly()
	md := client.NewMetadata(map[string][]string{"X-Tenant": {tenant}, "authorization": {"secret"}})
	return r.ConsumeTraces(client.NewContext(r.Context(), client.Info{Metadata: md}), td)
}

func (r *rig) send(td ptrace.Traces) { require.NoError(r, r.offer("", td)) }

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) batches(tenant string) []ptrace.Traces {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.got[tenant]
}

// lines lists the spans that a tenant got, each with its verdict.
func (r *rig) lines(tenant string) (lines []string) {
	for _, s := range spantest.Spans(r.batches(tenant)...) {
		verdict := s.Attr("spanmark.slow_phase") + " " + s.Attr("spanmark.slow_phase.duration")
		lines = append(lines, strings.TrimSpace(s.Name()+" "+verdict))
	}
	return lines
}

// series returns a metric's values by their attributes, as in "budget=a,phase=b".
// It leaves out those that name the processor, which each series must have.
func (r *rig) series(name string) map[string]int64 {
	values := map[string]int64{}
	if m, err := r.telemetry.GetMetric("otelcol_processor_slow_phase_" + name); err == nil {
		for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
			own, named := point.Attributes.Filter(attribute.NewDenyKeysFilter("processor", "otel.signal"))
			require.Len(r, named, 2)
			values[own.Encoded(attribute.DefaultEncoder())] = point.Value
		}
	}
	return values
}

func (r *rig) sum(name string) int64 { return r.series(name)[""] }

var (
	request = tracegen.Span{Service: "web", Name: "request", ID: 1, End: 150 * ms}
	query   = tracegen.Span{Service: "db", Name: "query", ID: 2, Parent: 1, Start: 10 * ms, End: 130 * ms}
)

// trace returns the spans as the trace of the given number.
func trace(n int, spans ...tracegen.Span) ptrace.Traces {
	td := tracegen.Trace(spans...)
	var id pcommon.TraceID
	binary.BigEndian.PutUint64(id[:], uint64(n))
	for _, s := range spantest.Spans(td) {
		s.SetTraceID(id)
	}
	return td
}

// padded returns a trace of one span with about the given size.
func padded(n, bytes int) ptrace.Traces {
	return trace(n, tracegen.Span{Name: strings.Repeat("x", bytes), ID: 1})
}
