package e2e

import (
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
)

func TestCollectorForwardsAnOrdinarySpan(t *testing.T) {
	j, b := jaeger.Start(t), backend.Start(t)
	c := collector.Start(t, `
exporters:
  otlp_grpc/jaeger: {endpoint: "${env:JAEGER}", tls: {insecure: true}}
  otlp_grpc: {endpoint: "${env:BACKEND_GRPC}", tls: {insecure: true}}
  otlp_http: {endpoint: "${env:BACKEND_URL}"}
service:
  pipelines: {traces: {receivers: [otlp], exporters: [otlp_grpc/jaeger, otlp_grpc, otlp_http]}}
`, "JAEGER="+j.GRPC, "BACKEND_GRPC="+b.GRPC, "BACKEND_URL="+b.URL())

	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	span := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName("checkout")
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{2})
	span.SetStartTimestamp(pcommon.Timestamp(time.Hour))
	span.SetEndTimestamp(pcommon.Timestamp(time.Hour + time.Second))
	span.Events().AppendEmpty().SetName("paid")
	if err := c.Send(td); err != nil {
		t.Fatal(err)
	}

	trace := j.WaitSpans(1)[0]
	got := j.WaitTrace(span.TraceID().String(), 1).Spans[0]
	if trace.Service(got) != "shop" || got.OperationName != "checkout" ||
		got.Duration != 1e6 || got.Events()[0] != "paid" {
		t.Errorf("Jaeger has %+v", trace)
	}
	c.WaitMetric(1, "otelcol_receiver_accepted_spans", `transport="http"`)
	c.Stop()
	if got := b.Count(); got != 2 {
		t.Errorf("the backend has %d spans, want one from each exporter", got)
	}
}
