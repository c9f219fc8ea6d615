package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
)

// The ways in which a pickyBackend answers.
const (
	takesAll        = "takes all"
	wantsCredential = "wants another credential"
	rejectsAll      = "rejects all"
	rejectsOne      = "rejects one"
	showsAPage      = "shows a web page"
)

// A pickyBackend takes OTLP over gRPC and HTTP, and counts the spans that it keeps.
type pickyBackend struct {
	ptraceotlp.UnimplementedGRPCServer
	grpcAddr, url string

	mu     sync.Mutex
	manner string
	spans  int
}

func startPickyBackend(t *testing.T, manner string) *pickyBackend {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &pickyBackend{manner: manner, grpcAddr: listener.Addr().String()}
	server := grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(server, b)
	go func() { _ = server.Serve(listener) }() // It returns when stopped.
	t.Cleanup(server.Stop)
	web := httptest.NewServer(b)
	t.Cleanup(web.Close)
	b.url = web.URL
	return b
}

func (b *pickyBackend) setManner(manner string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.manner = manner
}

func (b *pickyBackend) checkSpans(t *testing.T, want int) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spans != want {
		t.Errorf("the backend has %d spans, want %d", b.spans, want)
	}
}

func (b *pickyBackend) Export(_ context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	answer, spans, rejected := ptraceotlp.NewExportResponse(), req.Traces().SpanCount(), 0
	switch b.manner {
	case wantsCredential:
		return answer, status.Error(codes.Unauthenticated, "wrong key")
	case showsAPage:
		return answer, status.Error(codes.Unimplemented, "this is the UI")
	case rejectsAll:
		rejected = spans
	case rejectsOne:
		rejected = 1
	}
	b.spans += spans - rejected
	answer.PartialSuccess().SetRejectedSpans(int64(rejected))
	answer.PartialSuccess().SetErrorMessage("mind the quota") // With no span rejected, it is only a warning.
	return answer, nil
}

func (b *pickyBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var format ptrace.Unmarshaler = new(ptrace.ProtoUnmarshaler)
	if r.Header.Get("Content-Type") == "application/json" {
		format = new(ptrace.JSONUnmarshaler)
	}
	td, err := backend.Decode(r, format)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answer, err := b.Export(r.Context(), ptraceotlp.NewExportRequestFromTraces(td))
	switch status.Code(err) {
	case codes.Unauthenticated:
		w.WriteHeader(http.StatusUnauthorized)
	case codes.Unimplemented:
		_, _ = io.WriteString(w, "<html>Jaeger UI</html>")
	default:
		marshal := answer.MarshalProto
		if r.Header.Get("Content-Type") == "application/json" {
			marshal = answer.MarshalJSON
		}
		body, _ := marshal()
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	}
}

// A deletingSidecar is the shipped sidecar with delete_after_send, and the folder of one killed program.
type deletingSidecar struct {
	*collector.Collector
	t          *testing.T
	recordings string
	config     string
	env        []string
}

func startDeletingSidecar(t *testing.T, b *pickyBackend, change string) *deletingSidecar {
	t.Helper()
	s := &deletingSidecar{t: t, recordings: t.TempDir()}
	startDoomed(t, "shop", s.recordings, backend.Start(t)).Kill()
	s.config = collector.Shipped(t, "sidecar.yaml", eagerSidecar, deleteAfterSend, change)
	s.env = []string{
		"RECORDING_DIR=" + s.recordings, "STATE_DIR=" + t.TempDir(), "JAEGER_ENDPOINT=" + b.grpcAddr, "URL=" + b.url,
	}
	s.start()
	return s
}

func (s *deletingSidecar) start() { s.Collector = collector.Start(s.t, s.config, s.env...) }

func (s *deletingSidecar) waitFiles(want int) {
	s.t.Helper()
	program.Eventually(s.t, func() error {
		entries, err := os.ReadDir(s.recordings)
		if err == nil && len(entries) != want {
			return fmt.Errorf("the folder has %d files, want %d", len(entries), want)
		}
		return err
	})
}

const (
	deleteAfterSend    = "receivers::recording::delete_after_send: true"
	withQueue          = "exporters::otlp_grpc/jaeger::sending_queue::enabled: true"
	withBatchProcessor = "{processors: {batch: }, service::pipelines::traces::processors: [batch]}"
	withSecondExporter = `
exporters::otlp_http::endpoint: ${env:URL}
service::pipelines::traces::exporters: [otlp_grpc/jaeger, otlp_http]
`
	asShipped = "{}"
	overHTTP  = `
exporters:
  otlp_http: {endpoint: "${env:URL}", middlewares: [{id: delivery_receipt}], sending_queue: {enabled: false}}
service::pipelines::traces::exporters: [otlp_http]
`
	overHTTPAsJSON = overHTTP + "---\nexporters::otlp_http: {encoding: json, compression: none}"
)

func TestTheSidecarSendsAndDeletesAFileOnceTheBackendIsMended(t *testing.T) {
	for name, c := range map[string]struct {
		change, manner, cause string
		restarts              bool
	}{
		"a credential":               {asShipped, wantsCredential, "wrong key", false},
		"a credential and a restart": {asShipped, wantsCredential, "wrong key", true},
		"a quota":                    {asShipped, rejectsAll, "mind the quota", false},
		"a credential over HTTP":     {overHTTP, wantsCredential, "401", false},
		"a quota over HTTP":          {overHTTP, rejectsAll, "mind the quota", false},
		"a quota with JSON":          {overHTTPAsJSON, rejectsAll, "mind the quota", false},
		"the address of a UI":        {overHTTP, showsAPage, "web page", false},
	} {
		t.Run(name, func(t *testing.T) {
			b := startPickyBackend(t, c.manner)
			sidecar := startDeletingSidecar(t, b, c.change)
			waitUnhealthy(t, sidecar.Collector, c.cause)
			sidecar.waitFiles(1)
			if strings.Contains(sidecar.Output(), "Sent a file") {
				t.Error("the sidecar says that it has sent the file")
			}
			if c.restarts {
				sidecar.Kill()
			}
			b.setManner(takesAll)
			if c.restarts {
				sidecar.start()
			}
			sidecar.waitFiles(0)
			waitHealthy(t, sidecar.Collector)
			b.checkSpans(t, doomedLeaves)
		})
	}
}

func TestTheSidecarKeepsAFileThatTheBackendIsNotKnownToHave(t *testing.T) {
	const keeping = "Keeping a file"
	for name, c := range map[string]struct {
		change, manner, says string
		spans                int
	}{
		"a partial success":           {asShipped, rejectsOne, "lacks spans", doomedLeaves - 1},
		"a partial success over HTTP": {overHTTP, rejectsOne, "lacks spans", doomedLeaves - 1},
		"no middleware":               {"exporters::otlp_grpc/jaeger::middlewares: []", rejectsAll, keeping, 0},
		"a queue":                     {withQueue, wantsCredential, keeping, 0},
		"a batch processor":           {withBatchProcessor, wantsCredential, keeping, 0},
		"a second exporter":           {withSecondExporter, takesAll, keeping, 2 * doomedLeaves},
	} {
		t.Run(name, func(t *testing.T) {
			b := startPickyBackend(t, c.manner)
			sidecar := startDeletingSidecar(t, b, c.change)
			sidecar.WaitMetric(1, "otelcol_receiver_recording_files_read")
			sidecar.WaitOutput(c.says)
			sidecar.Stop()

			// A sidecar without the first one's state repeats nothing, and keeps the file too.
			b.setManner(takesAll)
			sidecar.config = collector.Shipped(t, "sidecar.yaml", eagerSidecar, deleteAfterSend)
			sidecar.env = append(sidecar.env, "STATE_DIR="+t.TempDir())
			sidecar.start()
			sidecar.WaitOutput(keeping)
			sidecar.Stop()
			sidecar.waitFiles(1)
			b.checkSpans(t, c.spans)
		})
	}
}

const queueOverHTTP = `
exporters:
  otlp_http: {endpoint: "${env:URL}", sending_queue: {storage: file_storage}, retry_on_failure: {initial_interval: 1s}}
service::pipelines::traces::exporters: [otlp_http]
`

func TestAQueueOnDiskOutlastsAWrongCredential(t *testing.T) {
	for name, change := range map[string]string{"gRPC": asShipped, "HTTP": queueOverHTTP} {
		t.Run(name, func(t *testing.T) {
			b := startPickyBackend(t, wantsCredential)
			config := collector.Shipped(t, "jaeger.yaml", change)
			c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.grpcAddr, "URL="+b.url)
			request := newWireRequest()
			request.span("request", 1, 1, 0, 0, 1)
			request.send(t, c.OTLP)
			waitUnhealthy(t, c, "check the credential")
			b.setManner(takesAll)
			c.WaitMetric(1, "otelcol_exporter_sent_spans", `exporter="otlp_`)
			waitHealthy(t, c)
			b.checkSpans(t, 1)
		})
	}
}
