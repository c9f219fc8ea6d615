package bridge_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
)

func init() { children["sink"], children["load"] = sinkChild, loadChild }

// sinkChild is an OTLP/HTTP backend. A GET returns the number of spans since the last.
func sinkChild() {
	var spans atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = fmt.Fprint(w, spans.Swap(0))
			return
		}
		request, _ := io.ReadAll(r.Body)
		for resource := range wire.Fields(request) {
			for scope := range wire.Fields(resource.Content) {
				for span := range wire.Fields(scope.Content) {
					if scope.Tag == wire.GroupItem && span.Tag == wire.GroupItem {
						spans.Add(1)
					}
				}
			}
		}
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A sink is a sinkChild. Being a process of its own, its CPU time is not measured.
type sink string

func startSink(b *testing.B) sink {
	cmd := childCommand("sink")
	stdin, err := cmd.StdinPipe()
	must(b, err)
	stdout, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
		http.DefaultClient.CloseIdleConnections()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	must(b, err)
	return sink(strings.TrimSpace(url))
}

func get(url string) (string, error) {
	resp, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (s sink) take(b *testing.B) int {
	body, err := get(string(s))
	must(b, err)
	n, err := strconv.Atoi(body)
	must(b, err)
	return n
}

func (s sink) option() otlptracehttp.Option {
	return otlptracehttp.WithEndpointURL(string(s) + "/v1/traces")
}

func encodedClient(s sink) otlptrace.Client { return otlphttp.NewClient(s.option()) }

type flushingProvider interface {
	trace.TracerProvider
	ForceFlush(context.Context) error
}

// delivering returns the SDK and a recorder, with default settings, sending to a sink.
func delivering(b *testing.B, s sink) (*sdktrace.TracerProvider, *bridge.Recorder) {
	exporter, err := otlptracehttp.New(context.Background(), s.option())
	must(b, err)
	sdk := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	b.Cleanup(func() { _ = sdk.Shutdown(context.Background()) })
	return sdk, defaultSized(b, bridge.WithOTLP(encodedClient(s)))
}

// BenchmarkGoalRecorderDelivered measures the process's CPU time for a span that
// reaches a backend over OTLP/HTTP. Both sides get 500 spans and then a pause of
// 10 ms, which the SDK keeps up with. A round in which either loses a span is void.
func BenchmarkGoalRecorderDelivered(b *testing.B) {
	s := startSink(b)
	sdk, rec := delivering(b, s)
	const bursts, each = 60, 500
	paced := func(name string, provider flushingProvider) cpubench.Case {
		subject := subjectOf(provider)
		return cpubench.Case{Name: name, Run: func() float64 {
			for range 5 {
				spent := cpubench.Process(func() {
					for range bursts {
						subject.fullSpans(each)
						time.Sleep(10 * time.Millisecond)
					}
					must(b, provider.ForceFlush(context.Background()))
				})
				if s.take(b) == bursts*each {
					return float64(spent) / (bursts * each)
				}
			}
			b.Fatalf("%s lost spans in five rounds running, so the row is void", name)
			return 0
		}}
	}
	r := cpubench.Interleave(11, paced("SDK", sdk), paced("spanmark", rec.TracerProvider()))
	cpubench.AtLeast("Span delivered as OTLP protobuf: SDK / spanmark", r.Ratio("SDK", "spanmark"), 7, fmt.Sprintf("%.0f ns, beside %.0f", r.Cost("spanmark"), r.Cost("SDK")))
}

// BenchmarkGoalRecorderBurst makes a million spans from two goroutines as fast as they can.
func BenchmarkGoalRecorderBurst(b *testing.B) {
	const total = 1_000_000
	s := startSink(b)
	sdk, rec := delivering(b, s)
	burst := func(provider flushingProvider) (delivered int, took time.Duration) {
		subject, start := subjectOf(provider), time.Now()
		var wg sync.WaitGroup
		wg.Go(func() { subject.fullSpans(total / 2) })
		wg.Go(func() { subject.fullSpans(total / 2) })
		wg.Wait()
		took = time.Since(start).Round(time.Millisecond)
		must(b, provider.ForceFlush(context.Background()))
		return s.take(b), took
	}
	delivered, took := burst(sdk)
	cpubench.Figure("Burst of 1,000,000 spans: SDK", fmt.Sprintf("%d delivered, %d lost; made in %v", delivered, total-delivered, took))
	delivered, took = burst(rec.TracerProvider())
	lost := int(rec.Stats().Spans.Lost())
	cpubench.Figure("Burst of 1,000,000 spans: spanmark", fmt.Sprintf("%d delivered, %d counted as lost; made in %v", delivered, lost, took))
	if delivered+lost != total {
		b.Fatalf("%d spans are not accounted for", total-delivered-lost)
	}
}

const loadClients, loadRequests = 2, 2500

// loadChild makes a fixed number of requests to a URL.
func loadChild() {
	var wg sync.WaitGroup
	for range loadClients {
		wg.Go(func() {
			for range loadRequests {
				if _, err := get(os.Args[1]); err != nil {
					panic(err)
				}
			}
		})
	}
	wg.Wait()
	os.Exit(0)
}

// BenchmarkGoalRecorderHTTP measures the CPU time of a server for a request
// that it answers at once, behind otelhttp and with three child spans. The load
// and the backend are other processes.
func BenchmarkGoalRecorderHTTP(b *testing.B) {
	s := startSink(b)
	sdk, rec := delivering(b, s)
	lost := map[string]int{}
	server := func(name string, provider flushingProvider) cpubench.Case {
		handler := http.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
		if plain := handler; provider != nil {
			tracer := provider.Tracer("bench")
			handler = otelhttp.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				subject{tracer, r.Context()}.fullSpans(3)
				plain.ServeHTTP(w, r)
			}), "server", otelhttp.WithTracerProvider(provider))
		}
		listening := httptest.NewServer(handler)
		b.Cleanup(listening.Close)
		return perCall(name, loadClients*loadRequests, func(n int) {
			must(b, childCommand("load", listening.URL).Run())
			if provider != nil {
				must(b, provider.ForceFlush(context.Background()))
				lost[name] += 4*n - s.take(b)
			}
		})
	}
	r := cpubench.Interleave(11, server("no tracing", nil), server("SDK", sdk), server("spanmark", rec.TracerProvider()))
	for _, name := range []string{"no tracing", "SDK", "spanmark"} {
		cpubench.Figure("otelhttp server: "+name, fmt.Sprintf("%.1f µs a request, %.2fx; %d spans lost", r.Cost(name)/1e3, r.Ratio(name, "no tracing"), lost[name]))
	}
}
