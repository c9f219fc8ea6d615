package otlphttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// connectionsOfBursts returns how many connections three bursts of concurrent calls take.
func connectionsOfBursts(t *testing.T, options ...otlptracehttp.Option) int {
	var mu sync.Mutex
	senders := map[string]bool{}
	var arrivals *sync.WaitGroup
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mu.Lock()
		senders[r.RemoteAddr] = true
		burst := arrivals
		mu.Unlock()
		burst.Done()
		burst.Wait()
	}))
	defer server.Close()
	client := upload.WithoutRetries(otlphttp.NewClient(append(options, otlptracehttp.WithEndpointURL(server.URL))...))
	for range 3 {
		mu.Lock()
		arrivals = new(sync.WaitGroup)
		arrivals.Add(upload.MaxCalls)
		mu.Unlock()
		var calls sync.WaitGroup
		for range upload.MaxCalls {
			calls.Go(func() {
				if err := client.UploadTraces(t.Context(), nil); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	return len(senders)
}

func TestABurstOfCallsReusesTheConnectionsOfTheLast(t *testing.T) {
	if got := connectionsOfBursts(t); got != upload.MaxCalls {
		t.Errorf("three bursts of %d calls took %d connections", upload.MaxCalls, got)
	}
}

func TestTheUsersOwnTransportKeepsItsSettings(t *testing.T) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = -1
	got := connectionsOfBursts(t, otlptracehttp.WithHTTPClient(&http.Client{Transport: transport}))
	if got != 3*upload.MaxCalls {
		t.Errorf("three bursts of %d calls took %d connections, with none kept", upload.MaxCalls, got)
	}
}
