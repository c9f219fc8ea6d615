package goruntime_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime/trace"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A busyServer answers small JSON requests over loopback, each with a span. They do little but
// switch goroutines and make system calls, which is what the execution trace costs most for.
type busyServer struct {
	b      *testing.B
	url    string
	client *http.Client
}

const busyClients = 4

func startBusyServer(b *testing.B, rec *bridge.Recorder) *busyServer {
	tracer := rec.TracerProvider().Tracer("benchmark")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, span := tracer.Start(r.Context(), "request")
		defer span.End()
		if r.URL.Path == "/slow" {
			time.Sleep(slowRequest)
		}
		_ = json.NewEncoder(w).Encode(r.Header)
	}))
	b.Cleanup(server.Close)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: busyClients + 1}}
	b.Cleanup(client.CloseIdleConnections)
	return &busyServer{b, server.URL, client}
}

func (s *busyServer) get(path string) {
	response, err := s.client.Get(s.url + path)
	if err != nil {
		s.b.Error(err)
		return
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
}

// load makes requests for as long as more says, and counts them.
func (s *busyServer) load(more func(made int64) bool) int64 {
	var made atomic.Int64
	var clients sync.WaitGroup
	for range busyClients {
		clients.Go(func() {
			for ; more(made.Load()); made.Add(1) {
				s.get("/")
			}
		})
	}
	clients.Wait()
	return made.Load()
}

// A slowRequest takes twice as long as one must to be kept.
const slowRequest = 400 * time.Millisecond

// loadWithSlowOnes runs for some seconds, in each of which one request is slow.
func (s *busyServer) loadWithSlowOnes(seconds int) int64 {
	var slow sync.WaitGroup
	defer slow.Wait()
	for second := range seconds {
		slow.Go(func() {
			time.Sleep(time.Duration(second) * time.Second)
			s.get("/slow")
		})
	}
	end := time.Now().Add(time.Duration(seconds) * time.Second)
	return s.load(func(int64) bool { return time.Now().Before(end) })
}

// BenchmarkGoalRuntimeOverhead measures the process's CPU time for a request of the busy server,
// client and server together. Nothing is sampled, and one slow trace a second is kept and exported.
// A run is void unless each kept trace has its wait.
//
// The goal is held to the first seconds after Start, in which the window fills and the heap grows.
// The seconds after those are a figure of their own.
func BenchmarkGoalRuntimeOverhead(b *testing.B) {
	const rounds, seconds = 15, 3
	backend := new(recordertest.Backend)
	rec := recordertest.DefaultSized(b, bridge.WithOTLP(backend), bridge.WithSampler(sdktrace.NeverSample()),
		bridge.WithFlightMode(bridge.FlightMode{Slow: slowRequest / 2, PerSecond: 2}))
	server := startBusyServer(b, rec)
	costOf := func(seconds int) float64 {
		var requests int64
		cost := cpubench.Process(func() { requests = server.loadWithSlowOnes(seconds) })
		return cost.Seconds() * 1e6 / float64(requests)
	}
	later := cpubench.Results{}
	with := func(name string, start func() (stop func())) cpubench.Case {
		return cpubench.Case{Name: name, Run: func() float64 {
			stop := start()
			cost := costOf(seconds)
			later[name] = append(later[name], costOf(seconds))
			stop()
			if err := rec.ForceFlush(b.Context()); err != nil {
				b.Error(err)
			}
			return cost
		}}
	}
	monitor := func(options ...goruntime.Option) func() func() {
		return func() func() { return goruntime.Start(rec, options...).Stop }
	}
	results := cpubench.Interleave(rounds,
		with("counters alone", monitor(goruntime.WithoutExecutionTrace())),
		with("off", func() func() { return func() {} }),
		with("all", monitor(goruntime.WithCPUSamples())),
		with("without CPU samples", monitor()),
		with("the runtime's flight recorder alone, never read", func() func() {
			flight := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
			if err := flight.Start(); err != nil {
				b.Fatal(err)
			}
			return flight.Stop
		}),
	)
	const kept = 2 * rounds * 2 * seconds
	if waits := len(spantest.Named(backend.Spans(), "waiting for time.Sleep")); waits != kept {
		b.Fatalf("%d kept traces have their wait, want %d", waits, kept)
	}
	costs := func(name string) string {
		return fmt.Sprintf("%.1f µs a request, beside %.1f µs", results.Cost(name), results.Cost("off"))
	}
	cpubench.AtMost("goruntime with CPU samples / without goruntime", results.Ratio("all", "off"), 1.15, costs("all"))
	cpubench.Figure("goruntime, once the window is full", fmt.Sprintf("%.2fx", later.Ratio("all", "off")))
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if name != "all" && name != "off" {
			cpubench.Figure("goruntime, "+name, fmt.Sprintf("%.2fx: %s", results.Ratio(name, "off"), costs(name)))
		}
	}
}

// BenchmarkGoalRuntimeSnapshot measures a snapshot of a full buffer, whose last 8,000 requests are in
// the execution trace, and one without goruntime.
func BenchmarkGoalRuntimeSnapshot(b *testing.B) {
	const earlierRequests, requests = 200_000, 8000
	rec := recordingtest.NewRecorder(b)
	server := startBusyServer(b, rec)
	server.load(func(made int64) bool { return made < earlierRequests })
	snapshot := func() float64 {
		return 1e3 * cpubench.Process(func() {
			if err := rec.Snapshot(io.Discard); err != nil {
				b.Error(err)
			}
		}).Seconds()
	}
	results := cpubench.Interleave(9, cpubench.Case{Name: "with", Run: func() float64 {
		defer goruntime.Start(rec).Stop()
		server.load(func(made int64) bool { return made < requests })
		return snapshot()
	}}, cpubench.Case{Name: "without", Run: snapshot})
	cpubench.Figure("goruntime, a snapshot",
		fmt.Sprintf("%.0f ms of CPU time, and %.0f ms without goruntime",
			results.Cost("with"), results.Cost("without")))
}
