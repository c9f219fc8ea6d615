package otlphttp_test

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/marker"
)

// recorderTo returns a function that exports some spans of 1 kB each.
func recorderTo(t *testing.T, backend http.Handler, options ...otlptracehttp.Option) func(spans int) error {
	return recorderOf(t, func(context.Context) {}, backend, options...)
}

// recorderOf is recorderTo for spans that do some work.
func recorderOf(
	t *testing.T, work func(context.Context), backend http.Handler, options ...otlptracehttp.Option,
) func(spans int) error {
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	client := otlphttp.NewClient(append(options, otlptracehttp.WithEndpointURL(server.URL+"/old"))...)
	// In a buffer this large, no pass begins before the flush.
	rec, err := bridge.New(bridge.WithExportInterval(1<<62), bridge.WithBufferSize(128<<20), bridge.WithOTLP(client))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rec.Shutdown(context.Background()) })
	tracer := rec.TracerProvider().Tracer("test")
	large := trace.WithAttributes(attribute.String("text", strings.Repeat("x", 900)))
	return func(spans int) error {
		for range spans {
			ctx, span := tracer.Start(t.Context(), "request", large)
			work(ctx)
			span.End()
		}
		return rec.ForceFlush(t.Context())
	}
}

// countingBackend redirects each request once, and takes none without spans.
func countingBackend(t *testing.T, spans *atomic.Int64) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusTemporaryRedirect))
	mux.HandleFunc("/new", func(_ http.ResponseWriter, r *http.Request) {
		body := io.Reader(r.Body)
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		data, _ := io.ReadAll(body)
		batch, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data)
		if err != nil || batch.SpanCount() == 0 {
			t.Errorf("a request of %d bytes has no spans: %v", len(data), err)
			return
		}
		spans.Add(int64(batch.SpanCount()))
	})
	return mux
}

// Requests that are no larger than an earlier one take another way through the client.
func TestSmallerAndLargerRequestsAllArriveWhole(t *testing.T) {
	compressions := []otlptracehttp.Compression{otlptracehttp.NoCompression, otlptracehttp.GzipCompression}
	for _, compression := range compressions {
		var arrived atomic.Int64
		export := recorderTo(t, countingBackend(t, &arrived), otlptracehttp.WithCompression(compression))
		for _, spans := range []int{5, 5, 1, 9, 7} {
			if err := export(spans); err != nil || arrived.Swap(0) != int64(spans) {
				t.Errorf("with compression %v, %d spans did not arrive: %v", compression, spans, err)
			}
		}
	}
}

func TestTheClientsLimitOnARequestHolds(t *testing.T) {
	const limit = 3_500
	export := recorderTo(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.ContentLength > limit {
			t.Errorf("a request has %d bytes", r.ContentLength)
		}
	}), otlptracehttp.WithMaxRequestSize(limit))
	for _, spans := range []int{3, 2, 8, 8} {
		if err := export(spans); err != nil {
			t.Errorf("exporting %d spans: %v", spans, err)
		}
	}
}

func TestAnExportAllocatesFarLessThanItSendsEvenAfterCollections(t *testing.T) {
	if proc.Race {
		t.Skip("the race detector makes sync.Pool drop values at random")
	}
	step := bridge.Define[struct{ Rows int }]("step", marker.Database)
	fiveIntervals := func(ctx context.Context) {
		for i := range 5 {
			step.Begin(ctx, struct{ Rows int }{i}).End()
		}
	}
	export := recorderOf(t, fiveIntervals, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	allocated := func(spans int) uint64 {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&before)
		if err := export(spans); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	// The least of some rounds leaves out what new connections and growing buffers take.
	least := func(spans int) int {
		return int(min(allocated(spans), allocated(spans), allocated(spans), allocated(spans), allocated(spans)))
	}
	allocated(450)
	// Making a span takes about 100 bytes, and a copy of it would take 1,000.
	if each := (least(400) - least(100)) / 300; each > 400 {
		t.Errorf("each further span of 1 kB, with five intervals, allocated %d bytes", each)
	}
}

// The request is far larger than the socket takes, so its write is under way when the call ends.
func TestAnExportEndsThoughTheBackendStopsReadingIt(t *testing.T) {
	for name, answersAtOnce := range map[string]bool{"with an answer": true, "by the timeout": false} {
		t.Run(name, func(t *testing.T) {
			var stalls atomic.Bool
			release := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !stalls.Load() {
					_, _ = io.Copy(io.Discard, r.Body)
					return
				}
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer func() { _ = conn.Close() }()
				if answersAtOnce {
					_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
				}
				<-release
			}))
			defer server.Close()
			defer close(release)
			client := upload.WithoutRetries(otlphttp.NewClient(otlptracehttp.WithEndpointURL(server.URL)))
			var spans wire.Gatherer
			spans.Add(new(wire.Origin), wire.AppendText(nil, wire.SpanName, strings.Repeat("x", 30<<20)), nil)
			if err := upload.SendGathered(t.Context(), client, &spans); err != nil {
				t.Fatal(err)
			}

			stalls.Store(true)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if upload.SendGathered(ctx, client, &spans) == nil {
				t.Error("the export succeeded")
			}
		})
	}
}
