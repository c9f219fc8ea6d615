package keepprocessor

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"
)

// BenchmarkSpan sends requests of 512 spans, eight to a trace, under the default settings.
func BenchmarkSpan(b *testing.B) {
	b.Run("held", func(b *testing.B) { benchmarkSpan(b, "", nil) })
	b.Run("held on disk", func(b *testing.B) { benchmarkSpan(b, b.TempDir(), nil) })
	b.Run("decided by its recorder", func(b *testing.B) { benchmarkSpan(b, "", followsNotices) })
}

func benchmarkSpan(b *testing.B, directory string, resource map[string]any) {
	const perRequest, perTrace = 512, 8
	factory := NewFactory()
	config := defaultConfig().(*Config)
	config.Directory = directory
	p, err := factory.CreateTraces(b.Context(), processortest.NewNopSettings(factory.Type()), config,
		consumertest.NewNop())
	require.NoError(b, err)
	require.NoError(b, p.Start(b.Context(), componenttest.NewNopHost()))
	defer func() { require.NoError(b, p.Shutdown(b.Context())) }()

	usual := span{name: "GET /cart", took: time.Millisecond, resource: resource, attrs: map[string]any{
		"http.request.method": "GET", "url.path": "/cart/12345", "server.address": "shop.example.com",
		"http.response.status_code": 200,
	}}
	td := request(usual)
	spans := td.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	for spans.Len() < perRequest {
		usual.fill(spans.AppendEmpty())
	}
	random := rand.New(rand.NewPCG(1, 2))
	var id pcommon.TraceID
	for b.Loop() {
		for i, s := range spans.All() {
			if i%perTrace == 0 {
				le.PutUint64(id[8:], random.Uint64())
			}
			s.SetTraceID(id)
		}
		require.NoError(b, p.ConsumeTraces(b.Context(), td))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*perRequest), "ns/span")
	b.ReportMetric(float64(new(ptrace.ProtoMarshaler).TracesSize(td))/perRequest, "OTLP-B/span")
}
