// Package backend is an OTLP server inside the test. It keeps exactly what it
// was sent, and can be stopped and started again at the same addresses.
package backend

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // The Collector compresses by default.

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A Backend takes OTLP as protobuf, over gRPC and HTTP.
type Backend struct {
	program.OTLP

	tb   testing.TB
	grpc *grpc.Server
	http *httptest.Server

	mu      sync.Mutex
	batches []ptrace.Traces
	spans   int
	calls   int
	judge   func(ptrace.Traces) error
}

// Start starts a backend, which lasts until the test ends.
func Start(tb testing.TB) *Backend {
	tb.Helper()
	b := &Backend{OTLP: program.FreeOTLP(tb), tb: tb}
	b.Restart()
	tb.Cleanup(b.Stop)
	return b
}

// Stop answers the requests in flight and closes both ports.
func (b *Backend) Stop() {
	b.grpc.GracefulStop()
	b.http.Close()
}

// Restart opens the ports again after [Backend.Stop]. What had arrived is kept.
func (b *Backend) Restart() {
	b.tb.Helper()
	server, listener := grpc.NewServer(), b.listen(b.GRPC)
	ptraceotlp.RegisterGRPCServer(server, &service{backend: b})
	go func() { _ = server.Serve(listener) }() // It returns when stopped.
	b.grpc = server

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", b.post)
	b.http = &httptest.Server{Listener: b.listen(b.HTTP), Config: &http.Server{Handler: mux}}
	b.http.Start()
}

func (b *Backend) listen(addr string) net.Listener {
	b.tb.Helper()
	l, err := net.Listen("tcp", addr)
	if err != nil {
		b.tb.Fatal(err)
	}
	return l
}

// Batches returns the requests that have arrived, in order.
func (b *Backend) Batches() []ptrace.Traces {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.batches)
}

// Spans returns the spans that have arrived, repeats included.
func (b *Backend) Spans() []spantest.Span { return spantest.Spans(b.Batches()...) }

// Count returns how many spans have arrived.
func (b *Backend) Count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spans
}

// WaitSpans waits until at least n spans have arrived, and returns all.
func (b *Backend) WaitSpans(n int) []spantest.Span {
	b.tb.Helper()
	program.Eventually(b.tb, func() error {
		if got := b.Count(); got < n {
			return fmt.Errorf("the backend has %d spans, want %d", got, n)
		}
		return nil
	})
	return b.Spans()
}

// Judge has a function decide on the requests to come, one at a time. Its error is the
// answer over gRPC, and 400 over HTTP. With nil, every request is taken.
func (b *Backend) Judge(judge func(ptrace.Traces) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.judge = judge
}

// Calls returns how many requests have come, refused ones included.
func (b *Backend) Calls() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.calls
}

func (b *Backend) keep(td ptrace.Traces) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	if b.judge != nil {
		if err := b.judge(td); err != nil {
			return err
		}
	}
	b.batches = append(b.batches, td)
	b.spans += td.SpanCount()
	return nil
}

func (b *Backend) post(w http.ResponseWriter, r *http.Request) {
	td, err := Decode(r, new(ptrace.ProtoUnmarshaler))
	if err == nil {
		err = b.keep(td)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
}

// Decode returns the spans of an OTLP request, which may be gzipped.
func Decode(r *http.Request, format ptrace.Unmarshaler) (td ptrace.Traces, err error) {
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return td, err
		}
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return td, err
	}
	return format.UnmarshalTraces(data)
}

type service struct {
	ptraceotlp.UnimplementedGRPCServer
	backend *Backend
}

func (s *service) Export(_ context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	return ptraceotlp.NewExportResponse(), s.backend.keep(req.Traces())
}
