package otlphttp_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// export records one span, and returns Shutdown's error as text.
func export(t *testing.T, endpoint string, options ...otlptracehttp.Option) string {
	t.Helper()
	rec, err := bridge.New(bridge.WithBufferSize(1<<20), bridge.WithExportInterval(1<<62),
		bridge.WithOTLP(otlphttp.NewClient(append(options, otlptracehttp.WithEndpointURL(endpoint))...)))
	if err != nil {
		t.Fatal(err)
	}
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	span.End()
	err = rec.Shutdown(t.Context())
	want := bridge.Counts{Recorded: 1, Exported: 1}
	if err != nil {
		want = bridge.Counts{Recorded: 1, Failed: 1}
	}
	if got := rec.Stats().Spans; got != want {
		t.Errorf("counted %+v, with the error %v", got, err)
	}
	return fmt.Sprint(err)
}

func page(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "<!doctype html><title>Jaeger UI</title>")
}

func TestOnlyARedirectThatKeepsTheSpansIsFollowed(t *testing.T) {
	for code, follows := range map[int]bool{301: false, 302: false, 303: false, 307: true, 308: true} {
		var arrived atomic.Int64
		mux := http.NewServeMux()
		mux.Handle("/old", http.RedirectHandler("/new", code))
		mux.HandleFunc("/new", func(_ http.ResponseWriter, r *http.Request) { arrived.Add(r.ContentLength) })
		server := httptest.NewServer(mux)
		got := export(t, server.URL+"/old")
		server.Close()
		explained := strings.Contains(got, `"/new" would drop the spans`)
		if (got == "<nil>") != follows || (arrived.Load() > 0) != follows || !follows && !explained {
			t.Errorf("%d: %d bytes arrived, with the error %s", code, arrived.Load(), got)
		}
	}
}

// The page is seen only if the setting that leads to it has held.
func TestAWebPageIsAFailureWhateverTheSettings(t *testing.T) {
	plain, secure := httptest.NewServer(http.HandlerFunc(page)), httptest.NewTLSServer(http.HandlerFunc(page))
	defer plain.Close()
	defer secure.Close()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	own := secure.Client()
	transport := own.Transport

	check := func(setting, endpoint string, options ...otlptracehttp.Option) {
		if got := export(t, endpoint, options...); !strings.Contains(got, "a web page") {
			t.Errorf("%s: got %s", setting, got)
		}
	}
	check("none", plain.URL)
	check("TLS", secure.URL, otlptracehttp.WithTLSClientConfig(&tls.Config{RootCAs: roots}))
	proxy := func(*http.Request) (*url.URL, error) { return url.Parse(plain.URL) }
	check("proxy", other.URL, otlptracehttp.WithProxy(proxy))
	check("bare client", plain.URL, otlptracehttp.WithHTTPClient(new(http.Client)))
	check("own client", secure.URL, otlptracehttp.WithHTTPClient(own))
	if own.Transport != transport {
		t.Error("the user's client was changed")
	}

	file := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	if err := os.WriteFile(file, certificate, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", file)
	check("TLS by the environment", secure.URL)
}

func TestTheTimeoutHolds(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "20")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "0")
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 1 {
			<-r.Context().Done() // Only the client's timeout ends it.
		}
	}))
	defer server.Close()
	if got := export(t, server.URL); got != "<nil>" || requests.Load() < 2 {
		t.Errorf("got %s after %d requests", got, requests.Load())
	}
}

// A later release of the official client may fail this. The recorder then still works.
func TestTheShortcutsIntoThisReleaseOfTheClientHold(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	if got := otlphttp.NewClient().(*upload.Client).Abilities; !got.TakesBytes || !got.IsUnderstood {
		t.Errorf("got %+v", got)
	}
}

func TestShutdownClosesTheConnection(t *testing.T) {
	closed := make(chan struct{}, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	export(t, server.URL)
	select {
	case <-closed:
	case <-time.After(30 * time.Second):
		t.Error("the connection is still open")
	}
}
