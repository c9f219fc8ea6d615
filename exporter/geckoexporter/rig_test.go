package geckoexporter

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadatatest"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/spanprofile"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// A rig is a started exporter. Tests run it in a synctest bubble, where
// sleeping takes no time.
type rig struct {
	exporter.Traces
	t         *testing.T
	dir       string
	telemetry *componenttest.Telemetry

	mu       sync.Mutex
	statuses []componentstatus.Status
}

// GetExtensions and Report make the rig the exporter's host.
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

func newRig(t *testing.T, change func(*Config)) *rig {
	t.Helper()
	cfg := defaultConfig().(*Config)
	cfg.Directory = filepath.Join(t.TempDir(), "profiles")
	change(cfg)
	require.NoError(t, cfg.Validate())
	r := &rig{t: t, dir: cfg.Directory, telemetry: componenttest.NewTelemetry()}
	var err error
	r.Traces, err = NewFactory().CreateTraces(t.Context(), metadatatest.NewSettings(r.telemetry), cfg)
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), r))
	t.Cleanup(func() { assert.NoError(t, r.Shutdown(context.WithoutCancel(t.Context()))) })
	return r
}

func byWindow(*Config)      {}
func byTraceID(cfg *Config) { cfg.GroupBy = groupByTrace }

// request returns spans with the given names. Those whose names have the same
// first letter are in one trace.
func request(names ...string) ptrace.Traces {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	spans := rs.ScopeSpans().AppendEmpty().Spans()
	for _, name := range names {
		var id pcommon.SpanID
		copy(id[:], name)
		s := spans.AppendEmpty()
		s.SetName(name)
		s.SetTraceID(pcommon.TraceID{name[0]})
		s.SetSpanID(id)
		s.SetStartTimestamp(tracegen.Epoch)
		s.SetEndTimestamp(tracegen.Epoch + 5000)
	}
	return td
}

// bulky returns one span of at least the given size.
func bulky(name string, kib int) ptrace.Traces {
	td := request(name)
	ballast := make([]byte, kib<<10)
	_, _ = rand.Read(ballast)
	spantest.Spans(td)[0].Attributes().PutEmptyBytes("ballast").FromRaw(ballast)
	return td
}

func (r *rig) send(td ptrace.Traces) {
	r.t.Helper()
	td.MarkReadOnly()
	require.NoError(r.t, r.ConsumeTraces(r.t.Context(), td))
	synctest.Wait()
}

func (r *rig) stop() {
	r.t.Helper()
	require.NoError(r.t, r.Shutdown(r.t.Context()))
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) files() []string {
	r.t.Helper()
	entries, err := os.ReadDir(r.dir)
	require.NoError(r.t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (r *rig) text(name string) []byte {
	r.t.Helper()
	f, err := os.Open(filepath.Join(r.dir, name))
	require.NoError(r.t, err)
	defer func() { _ = f.Close() }()
	unpacked, err := gzip.NewReader(f)
	require.NoError(r.t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(r.t, err)
	return text
}

func (r *rig) read(name string) []ptrace.Traces {
	r.t.Helper()
	var sink formattest.Sink
	require.NoError(r.t, spanprofile.Read(bytes.NewReader(r.text(name)), format.DefaultOptions(), &sink))
	return sink.Batches
}

// expect checks the names of the spans in each file, oldest file first.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	var got []string
	for _, file := range r.files() {
		var names []string
		for _, s := range spantest.Spans(r.read(file)...) {
			names = append(names, s.Name())
		}
		slices.Sort(names)
		got = append(got, strings.Join(names, " "))
	}
	assert.Equal(r.t, want, got)
}

// metric sums one of the exporter's metrics, over the given trigger or all.
func (r *rig) metric(name string, only ...trigger) (sum int64) {
	m, err := r.telemetry.GetMetric("otelcol_exporter_gecko_" + name)
	if err != nil {
		return 0
	}
	for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
		why, _ := point.Attributes.Value("trigger")
		if only == nil || slices.Contains(only, trigger(why.AsString())) {
			sum += point.Value
		}
	}
	return sum
}
