package send_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spanmark/spanmark/internal/cli/send"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// sendSpan sends one span by the environment's settings, and returns the
// failure as text.
func sendSpan(t *testing.T, endpoint, protocol string, opt send.Options) string {
	t.Helper()
	var err error
	if opt.Target, err = send.Resolve(endpoint, protocol, os.Getenv); err != nil {
		t.Fatal(err)
	}
	opt.RequestBytes = requestBytes
	one := otlpdata.Decoded(tracegen.Trace(tracegen.Chain(1)...))
	res, err := send.Send(t.Context(), func(yield func(otlpdata.Batch) error) error { return yield(one) }, opt)
	if (err == nil) != (res.Accepted == 1) {
		t.Errorf("%d accepted, with the error %v", res.Accepted, err)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// endsWith takes an empty want for success.
func endsWith(failure, want string) bool {
	return strings.HasSuffix(failure, want) && (failure == "") == (want == "")
}

func TestFirstHTTPAnswerIsRetriedOrExplained(t *testing.T) {
	refusal, _ := proto.Marshal(status.New(codes.InvalidArgument, "no such tenant").Proto())
	for _, tc := range []struct {
		code         int
		header, body string
		requests     int32
		want         string
	}{
		{429, "", "", 2, ""},
		{502, "", "", 2, ""},
		{503, "Retry-After: 0", "", 2, ""},
		{504, "", "", 2, ""},
		{307, "Location: /moved", "", 2, ""},
		{202, "", "", 1, ""},
		{200, "Content-Type: text/html", "", 1, ""},
		{429, "Retry-After: 7200", "", 1, "429 Too Many Requests; it asks for a pause of 2h0m0s, so raise --retry"},
		{503, "Retry-After: Fri, 31 Dec 2100 23:59:59 GMT", "", 1, "so raise --retry"},
		{503, "Retry-After: Fri, 31 Dec 1999 23:59:59 GMT", "", 2, ""},
		{408, "", "", 1, "408 Request Timeout"},
		{200, "Content-Type: application/json", `{"partialSuccess":{"errorMessage":"only a warning"}}`, 1, ""},
		{200, "Content-Type: application/x-protobuf", strings.Repeat("x", 4<<20+1), 1, "exceeded 4194304 bytes"},
		{400, "Content-Type: application/x-protobuf", string(refusal), 1, "400 Bad Request: no such tenant"},
		{401, "Content-Type: application/json", `{"code":16,"message":"no key"}`, 1, "401 Unauthorized: no key"},
		{500, "", "broken\n", 1, "500 Internal Server Error: broken"},
		{413, "", "<html>large</html>", 1, "Too Large; if the request is too large, lower --request-bytes"},
		{200, "", "<!doctype html><title>UI</title>", 1, "no OTLP endpoint; those are usually on port 4318"},
		{302, "Location: /login", "", 1, `"/login" would drop the spans; if that is the endpoint, name it`},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n, _ := io.Copy(io.Discard, r.Body); n == 0 {
				t.Errorf("%d: a request has no spans", tc.code)
			}
			if requests.Add(1) > 1 {
				return
			}
			if key, value, ok := strings.Cut(tc.header, ": "); ok {
				w.Header().Set(key, value)
			}
			w.WriteHeader(tc.code)
			_, _ = io.WriteString(w, tc.body)
		}))
		got := sendSpan(t, server.URL, "", send.Options{Retry: time.Hour})
		if server.Close(); !endsWith(got, tc.want) || requests.Load() != tc.requests {
			t.Errorf("%d %s: after %d requests got %q", tc.code, tc.header, requests.Load(), got)
		}
	}
}

// A reluctant backend fails its first request.
type reluctant struct {
	ptraceotlp.UnimplementedGRPCServer
	first    error
	requests atomic.Int32
}

func (b *reluctant) Export(context.Context, ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	if b.requests.Add(1) == 1 {
		return ptraceotlp.NewExportResponse(), b.first
	}
	return ptraceotlp.NewExportResponse(), nil
}

func throttled(wait time.Duration) error {
	s, _ := status.New(codes.ResourceExhausted, "slow down").
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	return s.Err()
}

func TestFirstGRPCAnswerIsRetriedOrExplained(t *testing.T) {
	for _, tc := range []struct {
		first error
		want  string
	}{
		{status.Error(codes.Unavailable, "starting"), ""},
		{throttled(2 * time.Hour), "slow down; it asks for a pause of 2h0m0s, so raise --retry"},
		{status.Error(codes.ResourceExhausted, "over 4 MiB"),
			"over 4 MiB; if the request is too large, lower --request-bytes"},
		{status.Error(codes.InvalidArgument, "no such tenant"), "InvalidArgument: no such tenant"},
	} {
		got := sendSpan(t, serveGRPC(t, &reluctant{first: tc.first}), send.GRPC, send.Options{Retry: time.Hour})
		if !endsWith(got, tc.want) {
			t.Errorf("%v: got %q", tc.first, got)
		}
	}
}

func TestGRPCCodesAreRetriedAndToldAsOTLPLists(t *testing.T) {
	retryable := []codes.Code{
		codes.Canceled,
		codes.DeadlineExceeded,
		codes.Aborted,
		codes.OutOfRange,
		codes.Unavailable,
		codes.DataLoss,
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		t.Run(code.String(), func(t *testing.T) {
			t.Parallel()
			told := false
			got := sendSpan(t, serveGRPC(t, &reluctant{first: status.Error(code, "no")}), send.GRPC,
				send.Options{Retry: time.Hour, Busy: func(error) { told = true }})
			// A deadline is as likely the client's own.
			want := slices.Contains(retryable, code)
			if (got == "") != want || told != (want && code != codes.DeadlineExceeded) {
				t.Errorf("got %q; told of the retry: %t", got, told)
			}
		})
	}
}

func TestPauseLongerThanTheTimeoutIsKept(t *testing.T) {
	const pause = 1200 * time.Millisecond
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1000")
	start, told := time.Now(), 0
	got := sendSpan(t, serveGRPC(t, &reluctant{first: throttled(pause)}), send.GRPC,
		send.Options{Retry: time.Hour, Busy: func(error) { told++ }})
	if got != "" || told != 1 || time.Since(start) < pause {
		t.Errorf("after %v and %d notices got %q", time.Since(start), told, got)
	}
}

func TestEndpointThatNeverAnswersIsGivenUpEarly(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "50")
	// It listens, and accepts nothing.
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	for _, protocol := range send.Protocols {
		if sendSpan(t, server.Listener.Addr().String(), protocol,
			send.Options{Retry: time.Hour, FirstAnswer: 1}) == "" {
			t.Errorf("%s: no failure", protocol)
		}
	}
}

func TestCertificatesComeFromTheEnvironment(t *testing.T) {
	server := httptest.NewUnstartedServer(new(backend))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "both.pem")
	for _, name := range []string{"TRACES_CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, path)
	}
	secure := map[string]string{
		send.HTTPProtobuf: server.URL,
		send.GRPC: "https://" + serveGRPCAt(t, "tcp", "127.0.0.1:0", new(backend),
			grpc.Creds(credentials.NewTLS(server.TLS))),
	}
	for protocol, endpoint := range secure {
		got := sendSpan(t, endpoint, protocol, send.Options{})
		if !strings.Contains(got, "CERTIFICATE") || !strings.Contains(got, path) {
			t.Errorf("%s: without the file got %q", protocol, got)
		}
	}
	both := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	for protocol, endpoint := range secure {
		// The scheme decides, whatever certificates are set.
		plain := "http://" + strings.TrimPrefix(new(backend).start(t, protocol), "http://")
		for _, endpoint := range []string{endpoint, plain} {
			if got := sendSpan(t, endpoint, protocol, send.Options{}); got != "" {
				t.Error(got)
			}
		}
	}
}

func TestGRPCNames(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	for _, endpoint := range []string{
		"unix://" + serveGRPCAt(t, "unix", socket, new(backend)), "dns:///" + serveGRPC(t, new(backend)),
	} {
		if got := sendSpan(t, endpoint, "", send.Options{}); got != "" {
			t.Error(got)
		}
	}
}

func TestCompressionComesFromTheEnvironment(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := gzip.NewReader(r.Body); err != nil || r.Header.Get("Content-Encoding") != "gzip" {
			http.Error(w, "not gzip", http.StatusBadRequest)
		}
	}))
	defer server.Close()
	for _, protocol := range []string{send.HTTPProtobuf, send.HTTPJSON} {
		if got := sendSpan(t, server.URL, protocol, send.Options{}); got != "" {
			t.Error(got)
		}
	}
}
