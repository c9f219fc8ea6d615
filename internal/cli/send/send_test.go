package send_test

import (
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"

	"github.com/spanmark/spanmark/internal/cli/send"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestResolve(t *testing.T) {
	for _, tc := range []struct{ endpoint, protocol, env, want string }{
		{"", "", "", "http://localhost:4318/v1/traces http/protobuf"},
		{"", "grpc", "", "http://localhost:4317 grpc"},
		{"", "", "PROTOCOL=grpc TRACES_PROTOCOL=http/json", "http://localhost:4318/v1/traces http/json"},
		{"", "", "CERTIFICATE=ca.pem", "https://localhost:4318/v1/traces http/protobuf"},
		{"", "", "ENDPOINT=https://a.example/otlp/", "https://a.example/otlp/v1/traces http/protobuf"},
		{"", "", "ENDPOINT=https://a.example TRACES_ENDPOINT=http://b.example", "http://b.example http/protobuf"},
		{"http://c.example/", "", "TRACES_ENDPOINT=http://b.example", "http://c.example/v1/traces http/protobuf"},
		{"http://c.example/in", "http/json", "PROTOCOL=grpc", "http://c.example/in http/json"},
		{"127.0.0.1:4317", "", "", "http://127.0.0.1:4317 grpc"},
		{"c.example:4318", "", "", "https://c.example:4318/v1/traces http/protobuf"},
		{"c.example:4318", "", "INSECURE=true", "http://c.example:4318/v1/traces http/protobuf"},
		{"", "", "PROTOCOL=HTTP/JSON", "http://localhost:4318/v1/traces http/json"},
		{"", "", "ENDPOINT=http://a.example/team%2Fa", "http://a.example/team%2Fa/v1/traces http/protobuf"},
		{"", "", "ENDPOINT=unix:///run/otel.sock", "unix:///run/otel.sock grpc"},
		{"dns:///c.example:443", "grpc", "", "dns:///c.example:443 grpc"},
		{"unix:///run/otel.sock", "http/json", "", "not a URL"},
		{"ftp://c.example", "", "", "not a URL"},
		{"http://me:secret@c.example", "", "", "user name"},
		{"http://c.example/in?key=secret", "", "", "a query"},
		{"", "", "PROTOCOL=thrift", `"thrift" is unknown`},
	} {
		env := map[string]string{}
		for _, pair := range strings.Fields(tc.env) {
			name, value, _ := strings.Cut(pair, "=")
			env["OTEL_EXPORTER_OTLP_"+name] = value
		}
		target, err := send.Resolve(tc.endpoint, tc.protocol, func(name string) string { return env[name] })
		if err != nil && !strings.Contains(err.Error(), tc.want) ||
			err == nil && target.URL.String()+" "+target.Protocol != tc.want {
			t.Errorf("%+v: got %v, %v", tc, target, err)
		}
	}
}

// A backend takes OTLP, and rejects some spans of each request.
type backend struct {
	ptraceotlp.UnimplementedGRPCServer
	reject int64

	mu       sync.Mutex
	requests []ptrace.Traces
	key      string
}

func (b *backend) Export(_ context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	td := ptrace.NewTraces()
	req.Traces().CopyTo(td)
	b.requests = append(b.requests, td)
	resp := ptraceotlp.NewExportResponse()
	if b.reject > 0 {
		resp.PartialSuccess().SetRejectedSpans(b.reject)
		resp.PartialSuccess().SetErrorMessage("over quota")
	}
	return resp, nil
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := ptraceotlp.NewExportRequest()
	unmarshal := req.UnmarshalProto
	if r.Header.Get("Content-Type") == "application/json" {
		unmarshal = req.UnmarshalJSON
	}
	if r.URL.Path != "/v1/traces" || unmarshal(body) != nil {
		http.Error(w, "no such thing", http.StatusNotFound)
		return
	}
	resp, _ := b.Export(r.Context(), req)
	b.mu.Lock()
	b.key = r.Header.Get("Api-Key")
	b.mu.Unlock()
	body, _ = resp.MarshalProto()
	w.Header().Set("Content-Type", "application/x-protobuf")
	_, _ = w.Write(body)
}

func (b *backend) start(t *testing.T, protocol string) string {
	if protocol != send.GRPC {
		server := httptest.NewServer(b)
		t.Cleanup(server.Close)
		return server.URL
	}
	return serveGRPC(t, b)
}

func serveGRPC(t *testing.T, b ptraceotlp.GRPCServer) string {
	return serveGRPCAt(t, "tcp", "127.0.0.1:0", b)
}

func serveGRPCAt(t *testing.T, network, address string, b ptraceotlp.GRPCServer, options ...grpc.ServerOption) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	ptraceotlp.RegisterGRPCServer(server, b)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

const requestBytes = 8 << 10

func sendTo(t *testing.T, endpoint, protocol string, td ptrace.Traces) (send.Result, error) {
	target, err := send.Resolve(endpoint, protocol, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	src := func(yield func(otlpdata.Batch) error) error { return yield(otlpdata.Decoded(td)) }
	return send.Send(t.Context(), src, send.Options{Target: target, RequestBytes: requestBytes})
}

func TestEveryProtocolDeliversEverySpanInSmallRequests(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "api-key=k")
	spans := tracegen.Random(1000, 1)
	for _, protocol := range send.Protocols {
		t.Run(protocol, func(t *testing.T) {
			var b backend
			res, err := sendTo(t, b.start(t, protocol), protocol, tracegen.Trace(spans...))
			if err != nil || res.Accepted != len(spans) {
				t.Fatalf("%d accepted, %v", res.Accepted, err)
			}
			b.mu.Lock()
			defer b.mu.Unlock()
			if !cmp.Equal(tracegen.Canonical(t, tracegen.Trace(spans...)), tracegen.Canonical(t, b.requests...)) {
				t.Error("other spans arrived")
			}
			for _, td := range b.requests {
				if size := new(ptrace.ProtoMarshaler).TracesSize(td); size > requestBytes {
					t.Errorf("a request has %d bytes", size)
				}
			}
			if protocol != send.GRPC && b.key != "k" {
				t.Errorf("the header is %q", b.key)
			}
		})
	}
}

func TestPartialSuccessIsCountedAndSendingGoesOn(t *testing.T) {
	for _, protocol := range send.Protocols {
		b := backend{reject: 1}
		res, err := sendTo(t, b.start(t, protocol), protocol, tracegen.Trace(tracegen.Chain(500)...))
		b.mu.Lock()
		n := len(b.requests)
		b.mu.Unlock()
		if err != nil || n < 2 || res.Rejected != n || res.Accepted != 500-n || len(res.Messages) != 1 ||
			!strings.Contains(res.Messages[0], "over quota") {
			t.Errorf("%s: after %d requests got %+v, %v", protocol, n, res, err)
		}
	}
}

func TestNoRequestIsWithoutSpans(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	spantest.Spans(td)[0].SetName(strings.Repeat("x", requestBytes))
	td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Scope().SetName("idle")
	var b backend
	res, err := sendTo(t, b.start(t, send.GRPC), send.GRPC, td)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil || res.Accepted != 1 || len(b.requests) != 1 {
		t.Errorf("after %d requests got %+v, %v", len(b.requests), res, err)
	}
}

func TestRefusalNamesTheEndpointAndTheCause(t *testing.T) {
	endpoint := new(backend).start(t, send.HTTPProtobuf) + "/wrong"
	res, err := sendTo(t, endpoint, "", tracegen.Trace(tracegen.Chain(1)...))
	if err == nil || res.Accepted != 0 || !strings.Contains(err.Error(), endpoint) ||
		!strings.Contains(err.Error(), "no such thing") {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestNotesHelpToFindTheSpansInJaeger(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	span := spantest.Spans(td)[0]
	start, id := span.StartTimestamp().AsTime(), span.TraceID().String()
	span.Scope.Spans().AppendEmpty().SetName("without times")
	span.Attributes().PutDouble("ratio", math.NaN())
	var b backend
	res, err := sendTo(t, b.start(t, send.HTTPProtobuf), "", td)
	if err != nil {
		t.Fatal(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := spantest.Spans(b.requests...)[0].Attributes().AsRaw()["ratio"]; got != "NaN" {
		t.Errorf("NaN arrived as %#v", got)
	}
	if notes := res.Notes(start.Add(time.Minute)); len(notes) != 1 || !strings.Contains(notes[0], "NaN") {
		t.Errorf("for fresh spans got %q", notes)
	}
	notes := res.Notes(start.Add(2 * time.Hour))
	if len(notes) != 2 || !strings.Contains(notes[1], "too old") || !strings.Contains(notes[1], id) {
		t.Errorf("for old spans got %q", notes)
	}
}
