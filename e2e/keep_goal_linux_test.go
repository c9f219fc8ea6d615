package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// shopServices call each other in this order. A request makes shopSpans spans in them.
var shopServices = []string{"front", "orders", "stock"}

const shopSpans = 11

// A shop is the three services, traced in one way. One that is not traced has only services.
type shop struct {
	url       string
	services  []*program.Process
	collector *collector.Collector
	backend   *backend.Backend
	// sent counts the bytes between the services and the Collector.
	sent program.Meter

	mu sync.Mutex
	// wanted has the trace ids of the requests that were made slow or failed.
	wanted []string
}

func (s *shop) startServices(b *testing.B, env []string, args ...string) {
	for _, name := range slices.Backward(shopServices) {
		address := program.FreeAddr(b)
		cmd := exec.Command(program.Build(b, "e2e/internal/service"), args...)
		cmd.Args = append(cmd.Args, "-name", name, "-listen", address, "-callees", s.url)
		cmd.Env = append(cmd.Environ(), env...)
		service := program.Start(b, cmd)
		service.WaitOutput("listening")
		s.services, s.url = append(s.services, service), "http://"+address
	}
}

func startKeepingShop(b *testing.B) *shop {
	s, notices := &shop{backend: backend.Start(b)}, program.FreeAddr(b)
	s.collector = collector.Start(b, collector.Shipped(b, "keep.yaml", fmt.Sprintf(`
exporters: {keep_server: {endpoint: %q}}
processors: {keep: {endpoints: [%q]}}`, notices, "http://"+notices)), "JAEGER_ENDPOINT="+s.backend.GRPC)
	s.startServices(b, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + s.sent.Relay(b, s.collector.HTTP),
		"SPANMARK_KEEP_ENDPOINT=http://" + s.sent.Relay(b, notices),
	}, "-tracing", "spanmark", "-ratio", "0", "-slow", "1s", "-per-second", "100")
	return s
}

func startTailSamplingShop(b *testing.B) *shop {
	build := exec.Command(program.Find(b, "builder"), "--config", "e2e/testdata/keep/tail-manifest.yaml")
	build.Dir = testenv.Root()
	program.Run(b, build)
	config, err := os.ReadFile("testdata/keep/tail.yaml")
	if err != nil {
		b.Fatal(err)
	}
	s := &shop{backend: backend.Start(b)}
	binary := filepath.Join(testenv.Root(), "dist", "tail", "tail-collector")
	s.collector = collector.StartBinary(b, binary, string(config), "JAEGER_ENDPOINT="+s.backend.GRPC)
	s.startServices(b, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + s.sent.Relay(b, s.collector.HTTP)},
		"-tracing", "sdk", "-ratio", "1")
	return s
}

// request makes the nth request. Of each 200, one is slow and one fails, in each service by turns.
func (s *shop) request(b *testing.B, client *http.Client, n int) {
	var query string
	switch culprit := shopServices[n%len(shopServices)]; n % 200 {
	case 0:
		query = "for=1100ms&slow=" + culprit
	case 100:
		query = "fail=" + culprit
	}
	answer, err := client.Get(s.url + "/?" + query)
	if err != nil {
		b.Error(err)
		return
	}
	defer func() { _ = answer.Body.Close() }()
	traceID, err := io.ReadAll(answer.Body)
	if err != nil {
		b.Error(err)
	}
	if query != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wanted = append(s.wanted, string(traceID))
	}
}

// costs returns what the shop has used so far: CPU time in nanoseconds, and bytes.
func (s *shop) costs() (services, collector, sent float64) {
	for _, service := range s.services {
		services += service.CPU()
	}
	if s.collector != nil {
		collector = s.collector.CPU()
	}
	return services, collector, float64(s.sent.Load())
}

// whole counts the wanted traces that the backend has with each span once, and the spans of all other traces.
func (s *shop) whole() (traces, otherSpans int) {
	spans := map[string]int{}
	for _, span := range s.backend.Spans() {
		spans[span.TraceID().String()]++
	}
	for _, traceID := range s.wanted {
		if spans[traceID] == shopSpans {
			traces++
		}
		delete(spans, traceID)
	}
	for _, count := range spans {
		otherSpans += count
	}
	return traces, otherSpans
}

// The load on each shop. Requests come in bursts, to one shop after another.
const (
	shopRate  = 1000
	shopBurst = 10
)

// loadShops sends each shop its requests for some seconds. It does not wait for the slow ones.
func loadShops(b *testing.B, shops []*shop, client *http.Client, seconds int, running *sync.WaitGroup) {
	turn := time.NewTicker(time.Second * shopBurst / shopRate / time.Duration(len(shops)))
	defer turn.Stop()
	for first := 0; first < seconds*shopRate; first += shopBurst {
		for _, s := range shops {
			<-turn.C
			for n := first; n < first+shopBurst; n++ {
				running.Go(func() { s.request(b, client, n) })
			}
		}
	}
}

// BenchmarkGoalKeepingBesideTailSampling runs three copies of three services at once: with no
// tracing, with recorders and keep.yaml, and with the SDK and contrib's tail_sampling. Each
// gets 1,000 requests a second, of which 1% are slow or fail, and none is head-sampled. Rounds
// begin once tail_sampling holds its 30 s of spans. The services' share is their CPU time less
// that of the copy with no tracing.
func BenchmarkGoalKeepingBesideTailSampling(b *testing.B) {
	const warmUpSeconds, roundSeconds, rounds = 35, 15, 7
	const requests = roundSeconds * shopRate
	plain, keeping, tail := &shop{}, startKeepingShop(b), startTailSamplingShop(b)
	plain.startServices(b, nil, "-tracing", "none")
	shops, names := []*shop{plain, keeping, tail}, []string{"plain", "keeping", "tail"}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	var running sync.WaitGroup
	loadShops(b, shops, client, warmUpSeconds, &running)

	cpu, collectorCPU, sent := cpubench.Results{}, cpubench.Results{}, cpubench.Results{}
	for range rounds {
		var before [3]struct{ services, collector, sent float64 }
		for i, s := range shops {
			before[i].services, before[i].collector, before[i].sent = s.costs()
		}
		loadShops(b, shops, client, roundSeconds, &running)
		for i, name := range names {
			services, collector, bytes := shops[i].costs()
			services, collector = services-before[i].services, collector-before[i].collector
			cpu[name] = append(cpu[name], (services+collector)/requests)
			collectorCPU[name] = append(collectorCPU[name], collector/requests)
			sent[name] = append(sent[name], (bytes-before[i].sent)/requests)
		}
	}
	running.Wait()
	time.Sleep(40 * time.Second) // The SDK's batch delay is 5 s, and tail_sampling's decision_wait 30 s.

	kept, keptOthers := keeping.whole()
	sampled, sampledOthers := tail.whole()
	cpubench.AtLeast("Whole traces, keeping / tail sampling", float64(kept)/float64(sampled), 1,
		fmt.Sprintf("%d and %d of %d, with %d and %d other spans",
			kept, sampled, len(keeping.wanted), keptOthers, sampledOthers))
	share := cpu.Less("plain")
	cpubench.AtLeast("CPU for tracing, tail sampling / keeping", share.Ratio("tail", "keeping"), 6,
		fmt.Sprintf("%.1f and %.1f µs a request, of which the Collector %.1f and %.1f; untraced %.0f",
			share.Cost("tail")/1e3, share.Cost("keeping")/1e3,
			collectorCPU.Cost("tail")/1e3, collectorCPU.Cost("keeping")/1e3, cpu.Cost("plain")/1e3))
	cpubench.AtLeast("Bytes to and from the Collector, tail sampling / keeping", sent.Ratio("tail", "keeping"), 20,
		fmt.Sprintf("%.0f and %.0f a request", sent.Cost("tail"), sent.Cost("keeping")))
	tailMiB, keepingMiB := tail.collector.PeakMiB(), keeping.collector.PeakMiB()
	cpubench.AtLeast("The Collector's peak memory, tail sampling / keeping", float64(tailMiB)/float64(keepingMiB), 5,
		fmt.Sprintf("%d and %d MiB", tailMiB, keepingMiB))
}
