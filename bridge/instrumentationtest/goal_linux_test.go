package instrumentationtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func init() { children["load"] = loadChild }

const loadClients, loadRequests = 2, 2500

// loadChild makes a fixed number of requests to the URL that is its argument.
func loadChild() {
	var wg sync.WaitGroup
	for range loadClients {
		wg.Go(func() {
			for range loadRequests {
				if _, err := recordertest.Get(os.Args[1]); err != nil {
					panic(err)
				}
			}
		})
	}
	wg.Wait()
}

func answer(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

const childSpans = 3

// tracedAnswer is answer behind otelhttp, with child spans.
func tracedAnswer(provider trace.TracerProvider) http.Handler {
	tracer := provider.Tracer("bench")
	work := func(w http.ResponseWriter, r *http.Request) {
		recordertest.FullSpans(r.Context(), tracer, childSpans)
		answer(w, r)
	}
	return otelhttp.NewHandler(http.HandlerFunc(work), "server", otelhttp.WithTracerProvider(provider))
}

// BenchmarkGoalRecorderHTTP measures the CPU time of a server for a request
// that it answers at once, behind otelhttp and with three child spans. The load
// and the backend are other processes.
func BenchmarkGoalRecorderHTTP(b *testing.B) {
	sink := recordertest.StartSink(b)
	sdk := sink.SDK(b)
	rec := recordertest.DefaultSized(b, bridge.WithOTLP(sink.Client()))
	lost := map[string]int{}
	server := func(name string, provider recordertest.Provider) cpubench.Case {
		var handler http.Handler = http.HandlerFunc(answer)
		if provider != nil {
			handler = tracedAnswer(provider)
		}
		listening := httptest.NewServer(handler)
		b.Cleanup(listening.Close)
		return cpubench.PerCall(name, loadClients*loadRequests, func(n int) {
			must(b, recordertest.ChildCommand("load", listening.URL).Run())
			if provider != nil {
				must(b, provider.ForceFlush(context.Background()))
				lost[name] += (1+childSpans)*n - sink.TakeCount(b)
			}
		})
	}
	r := cpubench.Interleave(11,
		server("no tracing", nil), server("SDK", sdk), server("spanmark", rec.TracerProvider()))
	for _, name := range []string{"no tracing", "SDK", "spanmark"} {
		micros, ratio := r.Cost(name)/1e3, r.Ratio(name, "no tracing")
		detail := fmt.Sprintf("%.1f µs a request, %.2fx; %d spans lost", micros, ratio, lost[name])
		cpubench.Figure("otelhttp server: "+name, detail)
	}
}
