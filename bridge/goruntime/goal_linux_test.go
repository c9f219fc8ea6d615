package goruntime_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/spanmark/spanmark/bridge/goruntime"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
)

// BenchmarkGoalRuntimeOverhead measures the process's CPU time for small JSON
// requests over loopback, each with a span, client and server together. They do
// little but switch goroutines and make system calls, which is what the execution
// trace costs most for. Start and Stop are included. A snapshot is measured apart.
func BenchmarkGoalRuntimeOverhead(b *testing.B) {
	const clients, each = 4, 2000
	rec := recordingtest.NewRecorder(b)
	tracer := rec.TracerProvider().Tracer("benchmark")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, span := tracer.Start(r.Context(), "request")
		defer span.End()
		_ = json.NewEncoder(w).Encode(r.Header)
	}))
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	load := func() {
		var wg sync.WaitGroup
		for range clients {
			wg.Go(func() {
				for range each {
					response, err := client.Get(server.URL)
					if err != nil {
						b.Error(err)
						return
					}
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
			})
		}
		wg.Wait()
	}
	with := func(name string, options ...goruntime.Option) cpubench.Case {
		return cpubench.Case{Name: name, Run: func() float64 {
			return cpubench.Process(func() {
				defer goruntime.Start(rec, options...).Stop()
				load()
			}).Seconds() * 1e6 / (clients * each)
		}}
	}
	results := cpubench.Interleave(9,
		with("off", goruntime.WithoutExecutionTrace(), goruntime.WithPeriod(0)),
		with("counters alone", goruntime.WithoutExecutionTrace()),
		with("counters and execution trace"),
	)
	for _, name := range []string{"counters alone", "counters and execution trace"} {
		cpubench.Figure("goruntime, "+name, fmt.Sprintf("%.2fx the CPU time: %.1f µs a request to %.1f µs",
			results.Ratio(name, "off"), results.Cost(name), results.Cost("off")))
	}

	defer goruntime.Start(rec).Stop()
	load()
	cost := cpubench.Process(func() {
		if err := rec.Snapshot(io.Discard); err != nil {
			b.Error(err)
		}
	})
	cpubench.Figure("goruntime, a snapshot",
		fmt.Sprintf("%.0f ms of CPU time after %d requests", cost.Seconds()*1e3, clients*each))
}
