package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/kafka"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

const (
	grpcLimit    = 4 << 20
	refusedSpans = "otelcol_exporter_refused_spans"
)

// requestOfSize returns a request of one span that has exactly so many bytes.
func requestOfSize(name string, size int) wireRequest {
	request := newWireRequest()
	attrs := request.span(name, 1, 1, 0, 0, time.Second).Attributes()
	attrs.PutStr("text", strings.Repeat("x", size))
	excess := new(ptrace.ProtoMarshaler).TracesSize(request.Traces) - size
	attrs.PutStr("text", strings.Repeat("x", size-excess))
	return request
}

// requestOfNames returns a request with a span for each name.
func requestOfNames(trace uint64, names ...string) wireRequest {
	request := newWireRequest()
	for i, name := range names {
		request.span(name, trace, uint64(i+1), 0, 0, time.Second)
	}
	return request
}

// checkArrivals waits for as many spans as there are names, and checks that they have those.
func checkArrivals(t *testing.T, b *backend.Backend, want ...string) {
	t.Helper()
	var got []string
	for _, s := range b.WaitSpans(len(want)) {
		got = append(got, s.Name())
	}
	slices.Sort(got)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}

func refusePoison(td ptrace.Traces) error {
	if len(spantest.Named(spantest.Spans(td), "poison")) > 0 {
		return status.Error(codes.InvalidArgument, "a span is bad")
	}
	return nil
}

func checkTheLimitOfASpan(t *testing.T, door *collector.Collector, b *backend.Backend) {
	t.Helper()
	largeMarker := newWireRequest()
	largeMarker.marker("instant", "marker", 1, 1, 0, 0, 0).PutStr("text", strings.Repeat("x", 5e6))
	largeResource := requestOfSize("span", 3e6)
	largeResource.ResourceSpans().At(0).Resource().Attributes().PutStr("text", strings.Repeat("x", 2e6))
	for name, request := range map[string]wireRequest{
		"a byte too many": requestOfSize("span", grpcLimit+1), "a marker": largeMarker, "a resource": largeResource,
	} {
		request.span("neighbour", 2, 2, 0, 0, time.Second)
		const want = "span 0000000000000001 of trace"
		err := door.Send(request.Traces)
		if err == nil || !strings.HasPrefix(err.Error(), "400 ") || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want 400 and %q", name, err, want)
		}
	}

	request := requestOfSize("largest", grpcLimit)
	request.span("small", 2, 2, 0, 0, time.Second)
	request.send(t, door.OTLP)
	checkArrivals(t, b, "largest", "small")
}

func TestALargeSpanArrivesOrItsSenderIsRefused(t *testing.T) {
	b := backend.Start(t)
	checkTheLimitOfASpan(t, collector.Start(t, collector.Shipped(t, "jaeger.yaml"), "JAEGER_ENDPOINT="+b.GRPC), b)
}

func testALargeSpanThroughKafka(t *testing.T, broker *kafka.Broker) {
	s := startScaleOut(t, broker)
	s.startMapper("")
	checkTheLimitOfASpan(t, s.gateway, s.backend)
}

func TestWithAHigherLimitTheBackendDecidesOnALargeSpan(t *testing.T) {
	b := backend.Start(t)
	config := collector.Shipped(t, "jaeger.yaml", "receivers::otlp::protocols::grpc::max_recv_msg_size_mib: 8")
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC)
	request := requestOfSize("large", 5e6)
	request.span("small", 2, 2, 0, 0, time.Second)
	request.send(t, c.OTLP)
	c.WaitMetric(1, refusedSpans)
	c.WaitOutput("larger than max")
	checkArrivals(t, b, "small")
}

// oneBatch has the queue merge all that is sent within two seconds.
const oneBatch = "exporters::otlp_grpc/jaeger::sending_queue::batch::flush_timeout: 2s"

func TestARefusedSpanTakesNoOtherOfItsBatchWithIt(t *testing.T) {
	for name, change := range map[string]string{"gRPC": oneBatch, "HTTP": queueOverHTTP} {
		t.Run(name, func(t *testing.T) {
			b := backend.Start(t)
			b.Judge(refusePoison)
			config := collector.Shipped(t, "jaeger.yaml", change)
			c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC, "URL="+b.URL())
			requestOfNames(1, "a", "b").send(t, c.OTLP)
			requestOfNames(2, "c", "poison", "d").send(t, c.OTLP)
			requestOfNames(3, "e", "f", "poison").send(t, c.OTLP)
			checkArrivals(t, b, "a", "b", "c", "d", "e", "f")
			c.WaitMetric(2, refusedSpans, `exporter="otlp_`)
			if got := c.Metric(refusedSpans); got != 2 {
				t.Errorf("%v spans count as refused, want 2", got)
			}
		})
	}
}

func TestAnOutageWhileABatchIsHalvedLosesAndRepeatsNothing(t *testing.T) {
	b, calls := backend.Start(t), 0
	b.Judge(func(td ptrace.Traces) error {
		calls++
		if calls == 4 {
			return status.Error(codes.Unavailable, "back soon")
		}
		return refusePoison(td)
	})
	c := collector.Start(t, collector.Shipped(t, "jaeger.yaml"), "JAEGER_ENDPOINT="+b.GRPC)
	requestOfNames(1, "a", "poison", "b", "c", "d", "e", "f", "g").send(t, c.OTLP)
	c.WaitMetric(1, refusedSpans)
	checkArrivals(t, b, "a", "b", "c", "d", "e", "f", "g")
}

func TestABackendThatRefusesEverySpanGetsABoundedNumberOfCalls(t *testing.T) {
	const spans = 2000
	b := backend.Start(t)
	b.Judge(refusePoison)
	c := collector.Start(t, collector.Shipped(t, "jaeger.yaml"), "JAEGER_ENDPOINT="+b.GRPC)
	requestOfNames(1, slices.Repeat([]string{"poison"}, spans)...).send(t, c.OTLP)
	c.WaitMetric(spans, refusedSpans)
	c.WaitMetric(spans, "otelcol_exporter_send_failed_spans")
	if got := b.Calls(); got != 256 {
		t.Errorf("the backend got %d calls, want 256", got)
	}
}

func TestSpansThatAPartialSuccessRejectsAreCounted(t *testing.T) {
	for name, change := range map[string]string{"gRPC": asShipped, "HTTP": queueOverHTTP} {
		t.Run(name, func(t *testing.T) {
			b := startPickyBackend(t, rejectsOne)
			config := collector.Shipped(t, "jaeger.yaml", change)
			c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.grpcAddr, "URL="+b.url)
			requestOfNames(1, "a", "b", "c").send(t, c.OTLP)
			c.WaitMetric(1, refusedSpans)
			c.WaitOutput("mind the quota")
			b.checkSpans(t, 2)
		})
	}
}

func TestTheSidecarOwesOnlyTheSpanThatIsRefused(t *testing.T) {
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(requestOfNames(1, "a", "b", "poison", "c", "d").Traces)
	if err != nil {
		t.Fatal(err)
	}
	b, folder := backend.Start(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "spans.json"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	config := collector.Shipped(t, "sidecar.yaml", eagerSidecar)
	env := []string{"RECORDING_DIR=" + folder, "STATE_DIR=" + t.TempDir(), "JAEGER_ENDPOINT=" + b.GRPC}

	b.Judge(refusePoison)
	sidecar := collector.Start(t, config, env...)
	sidecar.WaitMetric(1, "otelcol_receiver_recording_spans_dropped")
	if got := sidecar.Metric("otelcol_receiver_recording_spans_dropped"); got != 1 {
		t.Fatalf("%v spans count as refused, want 1", got)
	}
	checkArrivals(t, b, "a", "b", "c", "d")
	waitUnhealthy(t, sidecar, "a span is bad")
	sidecar.Kill()

	b.Judge(nil)
	collector.Start(t, config, env...).WaitOutput("Sent a file")
	checkArrivals(t, b, "a", "b", "c", "d", "poison")
}

// postSpanAsJSON sends a request of one span with some more fields, and returns the status.
func postSpanAsJSON(t *testing.T, to program.OTLP, name, fields string) int {
	t.Helper()
	body := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":%q,%s}]}]}]}`, name, fields)
	answer, err := http.Post(to.URL()+"/v1/traces", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	_ = answer.Body.Close() // The status is all that is wanted.
	return answer.StatusCode
}

func testAMapperReadsAllThatAGatewayTakes(t *testing.T, broker *kafka.Broker) {
	const inMap, inArray = `{"kvlistValue":{"values":[{"key":"k","value":%s}]}}`, `{"arrayValue":{"values":[%s]}}`
	attribute := func(value string) string { return `"attributes":[{"key":"k","value":` + value + `}]` }
	nested := func(wrapper string, depth int) string {
		value := `{"intValue":"1"}`
		for range depth {
			value = fmt.Sprintf(wrapper, value)
		}
		return attribute(value)
	}
	s := startScaleOut(t, broker)
	s.startMapper("")

	for name, fields := range map[string]string{
		"33 maps":             nested(inMap, 33),
		"50 arrays":           nested(inArray, 50),
		"33 maps in an event": `"events":[{` + nested(inMap, 33) + `}]`,
		"33 maps in a link":   `"links":[{` + nested(inMap, 33) + `}]`,
		"a short id":          `"traceId":"01"`,
	} {
		code := postSpanAsJSON(t, s.gateway.OTLP, name, fields)
		if code != http.StatusBadRequest && code != http.StatusInternalServerError {
			t.Fatalf("%s: got status %d, want a refusal for good", name, code)
		}
	}
	var taken []string
	for name, fields := range map[string]string{
		"32 maps":          nested(inMap, 32),
		"49 arrays":        nested(inArray, 49),
		"no UTF-8":         attribute(`{"stringValue":"` + "\xff" + `"}`),
		"NaN":              attribute(`{"doubleValue":"NaN"}`),
		"unknown numbers":  `"kind":-1,"status":{"code":99}`,
		"an unknown phase": `"attributes":[{"key":"marker.phase","value":{"stringValue":"new"}}]`,
	} {
		if code := postSpanAsJSON(t, s.gateway.OTLP, name, fields); code != http.StatusOK {
			t.Fatalf("%s: got status %d, want 200", name, code)
		}
		taken = append(taken, name)
	}
	checkArrivals(t, s.backend, taken...)
}

func TestAGatewayAnswersAndStopsWhileTheBrokerIsDown(t *testing.T) {
	broker := kafka.Start(t)
	s := startScaleOut(t, broker)
	request := requestOfNames(1, "request")
	s.sendWithRetries(request.Traces)

	broker.Kill()
	answer := make(chan error, 1)
	go func() { answer <- s.gateway.Send(request.Traces) }()
	program.Eventually(t, func() error {
		if len(answer) == 0 && s.gateway.Metric("otelcol_exporter_in_flight_requests") == 0 {
			return errors.New("the request has not reached the exporter")
		}
		return nil
	})
	s.gateway.Stop()
	if err := <-answer; err == nil || !strings.HasPrefix(err.Error(), "503 ") {
		t.Errorf("got %v, want 503", err)
	}
}
