package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/kafka"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/marker"
)

func TestKeepingAcrossServices(t *testing.T) {
	python := installPython(t)
	t.Run("one Collector", func(t *testing.T) { testKeepingOnOneCollector(t, python) })
	t.Run("a kill or a hang", func(t *testing.T) { testKeepingARequestThatDoesNotEnd(t, python) })
	t.Run("two Collectors and a restart", func(t *testing.T) { testKeepingOverKafka(t, python) })
}

func testKeepingOnOneCollector(t *testing.T, python string) {
	f := newFleet(t, python, 0.01, loadThresholds)
	c := f.startCollector("keep.yaml")
	for _, name := range chain {
		f.start(name, c)
	}
	f.startLoad(loadRequests).check(func(ended time.Time) time.Time { return ended }, c)
}

func testKeepingOverKafka(t *testing.T, python string) {
	broker := kafka.Start(t)
	f := newFleet(t, python, 0.01, loadThresholds)
	topic := broker.NameTopic(t)
	topic.Create()
	steady, restarted := f.startOnKafka(broker, topic, "steady"), f.startOnKafka(broker, topic, "restarted")
	f.start("front", steady)
	f.start("orders", restarted)
	f.start("pricing", restarted)
	f.start("stock", steady)
	for _, c := range []keepCollector{steady, restarted} {
		c.WaitMetric(1, "otelcol_kafka_receiver_partition_start")
	}

	// The first and the last thousand requests are clear of the outage, so the promise holds from their ends.
	load := f.startLoad(1000)
	load.waitBegun(1000)
	time.Sleep(loadThresholds["front"] + promisedDelay)
	load.allowed.Store(2500)
	load.waitBegun(1500)
	stopped := time.Now()
	restarted.Stop()
	load.allowed.Store(3500)
	load.waitBegun(3000) // One request of each service is slow or fails meanwhile.
	restarted.Restart()
	load.allowed.Store(loadRequests - 1000)
	// Senders pause between their tries: recorders for up to 5 s, and Python for about as long as it has tried.
	resumed := time.Now().Add(max(5*time.Second, time.Since(stopped)+time.Second))
	time.Sleep(time.Until(resumed))
	load.allowed.Store(loadRequests)

	load.check(func(ended time.Time) time.Time {
		if ended.Add(promisedDelay).After(stopped) && ended.Before(resumed) {
			return resumed
		}
		return ended
	}, steady, restarted)
}

func (f *fleet) startOnKafka(broker *kafka.Broker, topic kafka.Topic, id string) keepCollector {
	return f.startCollector("keep-kafka.yaml",
		"KAFKA_BROKER="+broker.Addr, "KAFKA_NOTICE_TOPIC="+topic.Name, "COLLECTOR_ID="+id)
}

// In this test nothing is sampled or counts as slow, and Python is behind a node's agent.
func testKeepingARequestThatDoesNotEnd(t *testing.T, python string) {
	f := newFleet(t, python, 0, nil)
	c := f.startCollector("keep.yaml")
	f.start("front", c)
	f.start("pricing", f.startAgent(c))
	f.start("stock", c)

	// The next run sends what a killed one left.
	folder := t.TempDir()
	f.start("orders", c, "SPANMARK_DIR="+folder)
	first, _ := f.stallOrders()
	f.services["orders"].Kill()
	f.start("orders", c, "SPANMARK_DIR="+folder)
	f.checkUnfinished(first)

	// So does the sidecar.
	second, _ := f.stallOrders()
	f.services["orders"].Kill()
	collector.Start(t, collector.Shipped(t, "sidecar.yaml", "receivers: {recording: {settle: 200ms}}"),
		"RECORDING_DIR="+folder, "JAEGER_ENDPOINT="+c.GRPC)
	f.checkUnfinished(second)

	// While a request hangs, all that has ended arrives. The rest follows when it ends.
	f.start("orders", c, "SPANMARK_HANG_AFTER=1s")
	third, giveUp := f.stallOrders()
	const stillOpen = 3
	hung := f.jaeger.WaitTrace(third, len(wholeRequest)+1-stillOpen)
	if got := jaeger.Named("hang", hung); len(got) == 0 {
		t.Errorf("Jaeger has no hang among %q", outlineRequest(hung))
	}
	giveUp()
	f.checkKeptByOrders(third, "hang")

	if got := len(f.jaeger.Traces()); got != 3 {
		t.Errorf("Jaeger has %d traces, want only the three that did not end", got)
	}
}

// stallOrders makes an ordinary request, and then one that orders does not answer. It returns
// the trace id of the second once the calls of orders are over, and a function that ends it.
func (f *fleet) stallOrders() (traceID string, giveUp context.CancelFunc) {
	if _, err := program.Get(f.url("")); err != nil {
		f.t.Fatal(err)
	}
	ctx, giveUp := context.WithCancel(f.t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url("slow=orders&for=1h"), nil)
	if err != nil {
		f.t.Fatal(err)
	}
	go func() {
		if answer, err := http.DefaultClient.Do(request); err == nil {
			_ = answer.Body.Close()
		}
	}()
	const sign = "waiting in trace "
	f.services["orders"].WaitOutput(sign)
	_, rest, _ := strings.Cut(f.services["orders"].Output(), sign)
	return rest[:32], giveUp
}

func (f *fleet) checkUnfinished(traceID string) {
	f.t.Helper()
	trace := f.checkKeptByOrders(traceID, "unfinished")
	for _, s := range trace.Spans {
		wasCutOff := trace.Service(s) == "orders" && s.OperationName == "serve"
		if got := s.Tags.Get(marker.KeyUnfinished) == "true"; got != wasCutOff {
			f.t.Errorf("%s %s: unfinished is %v", trace.Service(s), s.OperationName, got)
		}
	}
}

// checkKeptByOrders waits until a trace is whole, but for any hang, and returns it.
func (f *fleet) checkKeptByOrders(traceID, reason string) (trace jaeger.Trace) {
	f.t.Helper()
	program.Eventually(f.t, func() error {
		trace = f.jaeger.WaitTrace(traceID, 1)
		trace.Spans = slices.DeleteFunc(trace.Spans, func(s jaeger.Span) bool { return s.OperationName == "hang" })
		if diff := cmp.Diff(wholeRequest, outlineRequest(trace)); diff != "" {
			return fmt.Errorf("the spans of the trace that is kept as %q (-want +got):\n%s", reason, diff)
		}
		return nil
	})
	if diff := cmp.Diff(keptBy("orders", reason), reasonsOf(trace)); diff != "" {
		f.t.Errorf("the reasons (-want +got):\n%s", diff)
	}
	return trace
}
