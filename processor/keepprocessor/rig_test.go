package keepprocessor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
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
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/processor/keepprocessor/internal/metadatatest"
)

// promptly is the time in which a decision takes effect.
const promptly = 250 * time.Millisecond

var errDown = errors.New("the backend is down")

// A rig is a processor, its host and its next consumer. Its ring has 1 MiB, and its rates are ample.
type rig struct {
	*testing.T
	*keepProcessor
	telemetry *componenttest.Telemetry

	mu sync.Mutex
	// answer, if set, is asked before a tenant's batch is accepted.
	answer func(tenant string) error
	// got has the accepted batches by their metadata, as tenantOf spells it.
	got    map[string][]ptrace.Traces
	health error
}

func newRig(t *testing.T, changes ...func(*Config)) *rig {
	config := defaultConfig().(*Config)
	config.BufferMiB, config.PerSecond, config.NoticedPerSecond = 1, 1e6, 1e6
	for _, change := range changes {
		change(config)
	}
	require.NoError(t, config.Validate())
	r := &rig{T: t, got: map[string][]ptrace.Traces{}}
	require.NoError(t, r.start(config))
	return r
}

// inBubble also checks that nothing waits after shutdown.
func inBubble(t *testing.T, test func(*rig), changes ...func(*Config)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, changes...)
		defer func() {
			r.failWith(nil)
			require.NoError(t, r.Shutdown(t.Context()))
			require.Zero(t, r.sum("waiting"))
			require.Zero(t, r.waitingSize.Load())
		}()
		test(r)
	})
}

func onDisk(t *testing.T) func(*Config) { return func(c *Config) { c.Directory = t.TempDir() } }

func byTenant(c *Config) { c.MetadataKeys = []string{"x-tenant"} }

// start gives the rig a new processor.
func (r *rig) start(config *Config) error {
	next, err := consumer.NewTraces(r.accept)
	require.NoError(r, err)
	r.telemetry = componenttest.NewTelemetry()
	settings := metadatatest.NewSettings(r.telemetry)
	settings.ID = component.MustNewID("keep")
	p, err := NewFactory().CreateTraces(r.Context(), settings, config, next)
	require.NoError(r, err)
	r.keepProcessor = p.(*keepProcessor)
	return r.Start(r.Context(), r)
}

func (r *rig) restart() {
	require.NoError(r, r.Shutdown(r.Context()))
	require.NoError(r, r.start(r.config))
}

// kill starts a new processor on a copy of the directory as it is. Nothing that the old one
// does from then on has any effect.
func (r *rig) kill() {
	synctest.Wait()
	r.startFrom(r.config.Directory)
}

// startFrom ends the processor unseen, and starts another on a copy of a directory.
func (r *rig) startFrom(directory string) {
	config := *r.config
	config.Directory = r.TempDir()
	require.NoError(r, os.CopyFS(config.Directory, os.DirFS(directory)))
	answer := r.answer
	r.failWith(errDown)
	_ = r.Shutdown(r.Context())
	r.answerBy(answer)
	require.NoError(r, r.start(&config))
}

func (*rig) GetExtensions() map[component.ID]component.Component { return nil }

func (r *rig) Report(e *componentstatus.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.health = e.Err()
}

func (r *rig) fault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.health
}

func tenantOf(ctx context.Context) string {
	return strings.Join(client.FromContext(ctx).Metadata.Get("x-tenant"), "+")
}

func (r *rig) accept(ctx context.Context, td ptrace.Traces) error {
	taken := ptrace.NewTraces()
	td.CopyTo(taken)
	if !td.IsReadOnly() {
		td.MoveTo(ptrace.NewTraces()) // As a consumer may, even if it then fails.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answer != nil {
		if err := r.answer(tenantOf(ctx)); err != nil {
			return err
		}
	}
	r.got[tenantOf(ctx)] = append(r.got[tenantOf(ctx)], taken)
	return nil
}

func (r *rig) answerBy(answer func(tenant string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) failWith(err error) { r.answerBy(func(string) error { return err }) }

func (r *rig) offer(tenant string, td ptrace.Traces) error {
	td.MarkReadOnly()
	md := client.NewMetadata(map[string][]string{"X-Tenant": {tenant}})
	return r.ConsumeTraces(client.NewContext(r.Context(), client.Info{Metadata: md}), td)
}

func (r *rig) send(spans ...span) { require.NoError(r, r.offer("", request(spans...))) }

// notice does what a follower does with a page.
func (r *rig) notice(traces ...int) { r.hear(pageOf(traces...)) }

func pageOf(traces ...int) keep.Page {
	page := keep.Page{Cursor: "c"}
	for _, n := range traces {
		notice := keep.Notice{TraceID: trace.TraceID(traceID(n)), Reason: keep.Slow, Time: time.Now().UnixNano()}
		page.Notices = append(page.Notices, notice)
	}
	return page
}

// wrap overwrites the whole ring with spans of a trace that nothing keeps.
func (r *rig) wrap() {
	for range 12 * r.config.BufferMiB {
		r.send(span{trace: 1 << 30, name: strings.Repeat("x", 100<<10)})
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) spans(tenant string) []spantest.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return spantest.Spans(r.got[tenant]...)
}

// lines lists the spans that a tenant got, each with its reason, sorted.
func (r *rig) lines(tenant string) (lines []string) {
	for _, s := range r.spans(tenant) {
		lines = append(lines, strings.TrimSpace(s.Name()+" "+s.Attr(marker.KeyKeptReason)))
	}
	slices.Sort(lines)
	return lines
}

func (r *rig) expect(lines ...string) {
	r.Helper()
	pass(promptly)
	require.Equal(r, lines, r.lines(""))
}

// series returns a metric's values that are not zero, by their attributes. It leaves out those
// that name the processor, which each series must have.
func (r *rig) series(name string) map[string]int64 {
	values := map[string]int64{}
	if m, err := r.telemetry.GetMetric("otelcol_processor_keep_" + name); err == nil {
		for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
			own, named := point.Attributes.Filter(attribute.NewDenyKeysFilter("processor", "otel.signal"))
			require.Len(r, named, 2)
			if point.Value != 0 {
				values[own.Encoded(attribute.DefaultEncoder())] = point.Value
			}
		}
	}
	return values
}

func (r *rig) sum(name string) int64 { return r.series(name)[""] }

// A span is by default a child that took no time, of the service "web".
type span struct {
	trace          int
	name, service  string
	isRoot, failed bool
	kind           ptrace.SpanKind
	flags          uint32
	took           time.Duration
	attrs          map[string]any
	// resource has more attributes for the resource.
	resource map[string]any
}

func failedRoot(trace int) span { return span{trace: trace, name: "root", isRoot: true, failed: true} }

var (
	keptByRecorder = map[string]any{marker.KeyKept: true, marker.KeyKeptReason: "call"}
	followsNotices = map[string]any{marker.KeyFollowsNotices: true}
)

// traceID returns one that is in the head sample if n is negative.
func traceID(n int) (id pcommon.TraceID) {
	le.PutUint64(id[:], uint64(n))
	if n >= 0 {
		id[8] = 0xff
	}
	return id
}

// request gives each span a resource and a scope of its own.
func request(spans ...span) ptrace.Traces {
	td := ptrace.NewTraces()
	for _, s := range spans {
		rs := td.ResourceSpans().AppendEmpty()
		_ = rs.Resource().Attributes().FromRaw(s.resource)
		rs.Resource().Attributes().PutStr("service.name", cmp.Or(s.service, "web"))
		ss := rs.ScopeSpans().AppendEmpty()
		ss.Scope().SetName("library of " + s.service)
		s.fill(ss.Spans().AppendEmpty())
	}
	return td
}

func (s span) fill(out ptrace.Span) {
	const start = 1_700_000_000e9
	out.SetTraceID(traceID(s.trace))
	out.SetSpanID(pcommon.SpanID{2})
	out.SetName(s.name)
	out.SetKind(s.kind)
	out.SetFlags(s.flags)
	out.SetStartTimestamp(start)
	out.SetEndTimestamp(start + pcommon.Timestamp(s.took))
	_ = out.Attributes().FromRaw(s.attrs)
	if !s.isRoot {
		out.SetParentSpanID(pcommon.SpanID{1})
	}
	if s.failed {
		out.Status().SetCode(ptrace.StatusCodeError)
	}
}
