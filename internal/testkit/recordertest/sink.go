package recordertest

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
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A Sink is an OTLP/HTTP backend that only counts spans. It is a process of its own, so that a benchmark does not
// measure its CPU time.
type Sink struct{ url string }

const sinkChild = "sink"

// StartSink starts a sink that lasts as long as the benchmark.
func StartSink(b *testing.B) Sink {
	cmd := ChildCommand(sinkChild)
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
	return Sink{strings.TrimSpace(url)}
}

// TakeCount returns the number of spans that have arrived since the last call.
func (s Sink) TakeCount(b *testing.B) int {
	body, err := Get(s.url)
	must(b, err)
	n, err := strconv.Atoi(body)
	must(b, err)
	return n
}

// Client returns spanmark's client, set to send to the sink.
func (s Sink) Client() otlptrace.Client { return otlphttp.NewClient(s.endpoint()) }

// Exporter returns the official exporter, set to send to the sink.
func (s Sink) Exporter(b *testing.B) sdktrace.SpanExporter {
	exporter, err := otlptracehttp.New(context.Background(), s.endpoint())
	must(b, err)
	return exporter
}

func (s Sink) endpoint() otlptracehttp.Option {
	return otlptracehttp.WithEndpointURL(s.url + "/v1/traces")
}

// serveSink prints its URL, and serves until its input is closed. A GET takes the count of spans.
func serveSink() {
	var spans atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = fmt.Fprint(w, spans.Swap(0))
			return
		}
		request, _ := io.ReadAll(r.Body)
		spans.Add(countSpans(request))
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func countSpans(request []byte) (n int64) {
	for resource := range wire.Fields(request) {
		for scope := range wire.Fields(resource.Content) {
			for span := range wire.Fields(scope.Content) {
				if scope.Tag == wire.GroupItem && span.Tag == wire.GroupItem {
					n++
				}
			}
		}
	}
	return n
}

// Get returns the body that a URL answers with.
func Get(url string) (string, error) {
	resp, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
