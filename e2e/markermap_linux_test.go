package e2e

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
)

const (
	markerMapMetric = "otelcol_processor_marker_map_"
	// markerMapBatch is the most spans that an SDK sends in a request, by default.
	markerMapBatch = 512
)

// markerMapCollector starts a Collector on one core that exports to a server
// that discards. It does not compress, which would cost more than all the rest
// and so hide the processor's share.
func markerMapCollector(tb testing.TB, processors, settings string, changes ...string) *collector.Collector {
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	tb.Cleanup(sink.Close)
	config := fmt.Sprintf(`
processors:
  marker_map: {%s}
exporters:
  otlp_http:
    endpoint: %s
    compression: none
    sending_queue:
      sizer: bytes
      queue_size: 8000000
      block_on_overflow: true
      batch: {min_size: 1000000, max_size: 3000000}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [%s], exporters: [otlp_http]}
`, settings, sink.URL, processors)
	return collector.Start(tb, collector.Merged(config, changes...), "GOMAXPROCS=1")
}

// These changes put on disk what the shipped configurations do.
const (
	markersOnDisk = `
processors: {marker_map: {storage: file_storage}}
extensions: {file_storage: {directory: .}}
service: {extensions: [file_storage]}`
	queueOnDisk = "exporters: {otlp_http: {sending_queue: {storage: file_storage}}}"
)

// markerMapLoad makes requests of spans with five attributes, in traces of eight.
type markerMapLoad struct {
	random *rand.Rand
	made   int
	trace  pcommon.TraceID
	parent pcommon.SpanID
	// parentless puts all spans on one thread, under no span.
	parentless bool
}

func newMarkerMapLoad() *markerMapLoad { return &markerMapLoad{random: rand.New(rand.NewPCG(1, 2))} }

// A markerMapStep is a span of a trace, with its times in microseconds.
type markerMapStep struct {
	name, phase string
	start, end  int
}

var (
	markerMapIntervals = [8]markerMapStep{
		{"parse", "interval", 1, 9},
		{"lock", "interval", 11, 12},
		{"read", "interval", 13, 19},
		{"query", "interval", 10, 20},
		{"layout", "interval", 31, 35},
		{"paint", "interval", 36, 39},
		{"render", "interval", 30, 40},
		{"handle", "interval", 0, 50},
	}
	markerMapMixed = [8]markerMapStep{
		{"handle", "start", 0, 0},
		{"parse", "interval", 1, 9},
		{"query", "start", 10, 10},
		{"miss", "instant", 11, 11},
		{"query", "end", 20, 20},
		{"render", "interval", 30, 40},
		{"flush", "instant", 45, 45},
		{"handle", "end", 50, 50},
	}
)

// request returns the next request. Its spans are markers if marked is set.
func (l *markerMapLoad) request(steps [8]markerMapStep, marked bool) ptrace.Traces {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "load")
	spans := rs.ScopeSpans().AppendEmpty().Spans()
	for range markerMapBatch {
		step, nth := steps[l.made%len(steps)], l.made/len(steps)
		if l.made%len(steps) == 0 {
			binary.BigEndian.PutUint64(l.trace[:], l.random.Uint64())
			binary.BigEndian.PutUint64(l.parent[:], l.random.Uint64())
		}
		l.made++
		var id pcommon.SpanID
		binary.BigEndian.PutUint64(id[:], l.random.Uint64())
		span := spans.AppendEmpty()
		span.SetName(step.name)
		span.SetTraceID(l.trace)
		span.SetParentSpanID(l.parent)
		span.SetSpanID(id)
		span.SetStartTimestamp(pcommon.Timestamp(1.7e18 + (nth*100+step.start)*1000))
		span.SetEndTimestamp(pcommon.Timestamp(1.7e18 + (nth*100+step.end)*1000))
		attrs := span.Attributes()
		attrs.PutInt("thread.id", int64(nth%16))
		attrs.PutStr("db.collection.name", "orders")
		attrs.PutStr("user.id", strconv.Itoa(l.random.IntN(1e6)))
		attrs.PutInt("db.response.returned_rows", l.random.Int64N(100))
		attrs.PutBool("cache.hit", l.random.IntN(2) == 0)
		if l.parentless {
			span.SetParentSpanID(pcommon.SpanID{})
			attrs.PutInt("thread.id", 1)
		}
		if marked {
			attrs.PutStr("marker.phase", step.phase)
		}
	}
	return td
}

func markerMapSend(tb testing.TB, c *collector.Collector, td ptrace.Traces) {
	if err := c.Send(td); err != nil {
		tb.Fatal(err)
	}
}

// BenchmarkGoalMarkerMapOrdinarySpans compares the CPU time of two Collectors,
// one with marker_map and one without, that take turns at the same requests of
// ordinary spans. The processor holds open starts all the while, so it has to
// look each span up.
func BenchmarkGoalMarkerMapOrdinarySpans(b *testing.B) {
	const rounds, requests = 15, 150
	collectors := map[string]*collector.Collector{
		"with":    markerMapCollector(b, "marker_map", ""),
		"without": markerMapCollector(b, "", ""),
	}
	load, results := newMarkerMapLoad(), cpubench.Results{}
	var starts [8]markerMapStep
	for i := range starts {
		starts[i] = markerMapStep{name: "session", phase: "start"}
	}
	markerMapSend(b, collectors["with"], load.request(starts, true))
	for range rounds {
		before := map[string]float64{}
		for name, c := range collectors {
			before[name] = c.CPU()
		}
		for range requests {
			td := load.request(markerMapIntervals, false)
			for _, c := range collectors {
				markerMapSend(b, c, td)
			}
		}
		for name, c := range collectors {
			results[name] = append(results[name], (c.CPU()-before[name])/(requests*markerMapBatch))
		}
	}
	for _, c := range collectors {
		c.WaitMetric(rounds*requests*markerMapBatch, "otelcol_exporter_sent_spans")
	}
	cpubench.AtMost("Collector CPU for ordinary spans, with marker_map / without",
		results.Ratio("with", "without"), 1.05,
		fmt.Sprintf("%.0f and %.0f ns a span", results.Cost("with"), results.Cost("without")))
}

// BenchmarkGoalMarkerMapMarkers compares the CPU time that a Collector with
// marker_map, at its default settings, takes to receive, map and export markers
// with the time that one without takes to forward the same spans unmarked. It also
// compares that Collector with those that have its markers, and its queue too, on disk.
func BenchmarkGoalMarkerMapMarkers(b *testing.B) {
	const rounds, requests = 11, 400
	const spans = requests * markerMapBatch
	mapping, plain := markerMapCollector(b, "marker_map", ""), markerMapCollector(b, "", "")
	storing := markerMapCollector(b, "marker_map", "", markersOnDisk)
	asShipped := markerMapCollector(b, "marker_map", "", markersOnDisk, queueOnDisk)
	load := newMarkerMapLoad()
	run := func(c *collector.Collector, steps [8]markerMapStep, out int, parentless bool) func() float64 {
		return func() float64 {
			load.parentless = parentless
			sent, before := c.Metric("otelcol_exporter_sent_spans"), c.CPU()
			for range requests {
				markerMapSend(b, c, load.request(steps, c != plain))
			}
			// Asking for a metric takes CPU time too, so ask only when it is due.
			time.Sleep(300 * time.Millisecond)
			if c != plain {
				time.Sleep(2500 * time.Millisecond)
			}
			c.WaitMetric(sent+float64(out), "otelcol_exporter_sent_spans")
			return (c.CPU() - before) / spans
		}
	}
	// The machine's speed drifts, so only the cases that are compared take turns with each other.
	for _, work := range []struct {
		name       string
		steps      [8]markerMapStep
		out        int
		parentless bool
	}{
		{"intervals", markerMapIntervals, spans, false},
		{"all phases", markerMapMixed, spans / 2, false},
		{"one thread", markerMapMixed, spans / 2, true},
	} {
		cases := []cpubench.Case{
			{Name: "plain", Run: run(plain, markerMapIntervals, spans, false)},
			{Name: "memory", Run: run(mapping, work.steps, work.out, work.parentless)},
		}
		if !work.parentless {
			cases = append(cases,
				cpubench.Case{Name: "storage and queue", Run: run(asShipped, work.steps, work.out, false)},
				cpubench.Case{Name: "storage", Run: run(storing, work.steps, work.out, false)})
		}
		results := cpubench.Interleave(rounds, cases...)
		report := func(what, name, base string, goal float64) {
			cpubench.AtLeast(work.name+": "+what, results.Ratio(base, name), goal,
				fmt.Sprintf("%.0f and %.0f a second", 1e9/results.Cost(name), 1e9/results.Cost(base)))
		}
		report("markers mapped / plain spans forwarded", "memory", "plain", 0.5)
		for _, onDisk := range cases[2:] {
			report("with "+onDisk.Name+" on disk / without", onDisk.Name, "memory", 0.6)
		}
	}
}

func TestMarkerMapKeepsAFloodOfStartsUnderItsCap(t *testing.T) {
	const capMiB, requests = 32, 600 // Held whole, these starts would take ten times the cap.
	var starts [8]markerMapStep
	for i := range starts {
		starts[i] = markerMapStep{name: "job " + strconv.Itoa(i), phase: "start"}
	}
	plain := markerMapCollector(t, "", "")
	settings := fmt.Sprintf("max_held_mib: %d, max_open_intervals: 1000000, repeat_window: 10000", capMiB)
	c := markerMapCollector(t, "marker_map", settings)
	load := newMarkerMapLoad()
	for i := range requests {
		td := load.request(starts, true)
		markerMapSend(t, plain, td)
		program.Eventually(t, func() error { return c.Send(td) }) // It may push back.
		if i%20 != 0 {
			continue
		}
		if held := c.Metric(markerMapMetric + "held_size"); held > capMiB<<20 {
			t.Fatalf("%.0f bytes are held, over the cap of %d MiB", held, capMiB)
		}
	}

	// Go's collector lets the heap grow to twice what is live.
	extra := c.PeakMiB() - plain.PeakMiB()
	t.Logf("the Collector peaked %d MiB above one without the processor", extra)
	if extra > 2*capMiB {
		t.Errorf("want at most twice the cap of %d MiB", capMiB)
	}
	unfinished, held := c.Metric(markerMapMetric+"unfinished"), c.Metric(markerMapMetric+"held")
	if unfinished+held != requests*markerMapBatch {
		t.Errorf("%.0f starts are unfinished and %.0f held, want %d in all", unfinished, held, requests*markerMapBatch)
	}
	c.WaitMetric(unfinished, "otelcol_exporter_sent_spans")
	c.Stop()
}
