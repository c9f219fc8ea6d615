package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/kafka"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// A scaleOut is the shipped gateway and a backend, around a topic of their own.
// Its test adds the mappers.
type scaleOut struct {
	t       *testing.T
	topic   kafka.Topic
	gateway *collector.Collector
	backend *backend.Backend
	// env leads the shipped configurations to the topic.
	env []string
}

func startScaleOut(t *testing.T, broker *kafka.Broker) *scaleOut {
	t.Helper()
	s := startScaleOutWithoutTopic(t, broker)
	s.topic.Create()
	return s
}

func startScaleOutWithoutTopic(t *testing.T, broker *kafka.Broker) *scaleOut {
	t.Helper()
	s := &scaleOut{t: t, topic: broker.NameTopic(t), backend: backend.Start(t)}
	s.env = []string{"KAFKA_BROKER=" + broker.Addr, "KAFKA_TOPIC=" + s.topic.Name, "JAEGER_ENDPOINT=" + s.backend.GRPC}
	s.gateway = collector.Start(t, collector.Shipped(t, "scale-out-gateway.yaml"), s.env...)
	return s
}

// A kafkaMapper runs the shipped mapper, and keeps its id and its state across restarts.
type kafkaMapper struct {
	*collector.Collector
	of        *scaleOut
	id, state string
}

// startMapper starts a mapper with changes to its configuration. Its MAPPER_ID may be empty.
func (s *scaleOut) startMapper(id string, changes ...string) *kafkaMapper {
	s.t.Helper()
	m := &kafkaMapper{of: s, id: id, state: s.t.TempDir()}
	m.start(changes...)
	return m
}

func (m *kafkaMapper) start(changes ...string) {
	t := m.of.t
	t.Helper()
	ownGroup := fmt.Sprintf("receivers: {kafka: {group_id: %s}}", m.of.topic.Name)
	// An idle group learns of a rebalance at its next heartbeat, which is seconds away by default.
	const quickRebalance = "receivers: {kafka: {heartbeat_interval: 300ms}}"
	config := collector.Shipped(t, "scale-out-mapper.yaml", append([]string{ownGroup, quickRebalance}, changes...)...)
	env := append([]string{"STATE_DIR=" + m.state}, m.of.env...)
	if m.id != "" {
		env = append(env, "MAPPER_ID="+m.id)
	}
	m.Collector = collector.Start(t, config, env...)
}

// longSession keeps a mapper in its group, however long a busy machine takes to restart it.
const longSession = "receivers: {kafka: {session_timeout: 5m}}"

func TestScaleOutOnKafka(t *testing.T) {
	broker := kafka.Start(t)
	for _, tc := range []struct {
		name string
		test func(*testing.T, *kafka.Broker)
	}{
		{"two mappers give the same spans as one", testTwoMappersGiveTheSameSpansAsOne},
		{"an event keeps its schema", testAnEventKeepsItsSchema},
		{"a pair that spans two mappers comes out flagged", testAPairThatSpansTwoMappers},
		{"a pair outlasts a restart of its mapper", testAPairOutlastsARestart},
		{"senders are refused until the topic exists", testSendersAreRefusedUntilTheTopicExists},
		{"a large trace arrives or is refused", testALargeTraceArrivesOrIsRefused},
		{"a message that is not OTLP holds nothing up", testAMessageThatIsNotOTLP},
		{"a large span arrives or is refused", testALargeSpanThroughKafka},
		{"a mapper reads all that a gateway takes", testAMapperReadsAllThatAGatewayTakes},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.test(t, broker) })
	}
}

func testTwoMappersGiveTheSameSpansAsOne(t *testing.T, broker *kafka.Broker) {
	const jobs = 200
	sendAll := func(to *collector.Collector) {
		for _, td := range kafkaRequests(0, jobs) {
			if err := to.Send(td); err != nil {
				t.Fatal(err)
			}
		}
	}

	one := backend.Start(t)
	single := collector.Start(t, collector.Shipped(t, "jaeger.yaml", holdUntilShutdown), "JAEGER_ENDPOINT="+one.GRPC)
	sendAll(single)
	single.Stop()

	cluster := startScaleOut(t, broker)
	mappers := []*kafkaMapper{cluster.startMapper("", holdUntilShutdown), cluster.startMapper("", holdUntilShutdown)}
	cluster.topic.WaitConsumers(len(mappers))
	sendAll(cluster.gateway)
	cluster.topic.WaitCommitted()
	for i, m := range mappers {
		if got := m.Metric("otelcol_receiver_accepted_spans"); got < jobs*kafkaJobParts/5 {
			t.Errorf("mapper %d read only %v spans and markers", i, got)
		}
		m.Stop()
	}
	two := cluster.backend

	if want := jobs * kafkaJobSpans; two.Count() != want || one.Count() != want {
		t.Errorf("two mappers gave %d spans and one gave %d, want %d", two.Count(), one.Count(), want)
	}
	for _, s := range two.Spans() {
		if halfOf(s) != "" || s.Name() == "step" && s.Events().Len() != 1 {
			t.Fatalf("%s was mapped apart from the other markers of its job: %v", s.Name(), s.Attributes().AsRaw())
		}
	}
	if diff := cmp.Diff(tracegen.Canonical(t, one.Batches()...), tracegen.Canonical(t, two.Batches()...)); diff != "" {
		t.Errorf("spans (-one mapper +two):\n%.4000s", diff)
	}
}

// halfOf returns the flag of a span that is half a pair, or else "".
func halfOf(s spantest.Span) string {
	for _, flag := range []string{marker.KeyUnfinished, marker.KeyStartUnknown} {
		if s.Attr(flag) != "" {
			return flag
		}
	}
	return ""
}

// sendHalves sends a start or an end for each of n pairs, in traces of their own, and waits for the commit.
func (s *scaleOut) sendHalves(phase string, n uint64) {
	s.t.Helper()
	id, at := uint64(2), time.Duration(0)
	if phase == "end" {
		id, at = 3, time.Second
	}
	request := newWireRequest()
	for trace := range n {
		request.marker(phase, "load", trace+1, id, 1, at, at)
	}
	request.send(s.t, s.gateway.OTLP)
	s.topic.WaitCommitted()
}

func testAPairThatSpansTwoMappers(t *testing.T, broker *kafka.Broker) {
	s := startScaleOut(t, broker)
	first := s.startMapper("")
	s.sendHalves("start", 1)
	first.Stop()
	s.backend.WaitSpans(1)
	s.startMapper("")
	s.sendHalves("end", 1)

	var got []string
	for _, span := range s.backend.WaitSpans(2) {
		got = append(got, halfOf(span))
	}
	if diff := cmp.Diff([]string{marker.KeyUnfinished, marker.KeyStartUnknown}, got); diff != "" {
		t.Errorf("flags (-want +got):\n%s", diff)
	}
}

func testAPairOutlastsARestart(t *testing.T, broker *kafka.Broker) {
	const pairs = 64 // Enough for every partition.
	const keepAtStop = "processors: {marker_map: {flush_on_shutdown: false}}"
	s := startScaleOut(t, broker)
	killed, stopped := s.startMapper("0", longSession), s.startMapper("1", longSession, keepAtStop)
	s.topic.WaitConsumers(2)
	s.sendHalves("start", pairs)

	killed.Kill()
	stopped.Stop()
	// The first to come back would get every partition, if the group did not know them both.
	stopped.start()
	killed.start()
	s.sendHalves("end", pairs)
	s.backend.WaitSpans(pairs)

	for _, span := range s.backend.Spans() {
		if half := halfOf(span); half != "" {
			t.Fatalf("a span of trace %s has %s", span.TraceID(), half)
		}
	}
	if got := s.backend.Count(); got != pairs {
		t.Errorf("got %d spans, want %d", got, pairs)
	}
}

func testSendersAreRefusedUntilTheTopicExists(t *testing.T, broker *kafka.Broker) {
	s := startScaleOutWithoutTopic(t, broker)
	s.startMapper("")
	request := newWireRequest()
	request.span("request", 1, 1, 0, 0, time.Second)
	if err := s.gateway.Send(request.Traces); err == nil || !isRetried(err) {
		t.Fatalf("without a topic, got %v, want an error that senders retry", err)
	}

	s.topic.Create()
	s.sendWithRetries(request.Traces)
	s.backend.WaitSpans(1)
}

func testALargeTraceArrivesOrIsRefused(t *testing.T, broker *kafka.Broker) {
	s := startScaleOut(t, broker)
	s.startMapper("")
	traceOf := func(megabytes uint64) wireRequest {
		request := newWireRequest()
		for id := range megabytes {
			noise := request.span("upload", megabytes, id+1, 0, 0, time.Second).Attributes().PutEmptyBytes("noise")
			noise.FromRaw(incompressible(1e6))
		}
		return request
	}

	if err := s.gateway.Send(traceOf(9).Traces); err == nil || !strings.Contains(err.Error(), "MESSAGE_TOO_LARGE") {
		t.Errorf("9 MB of one trace: got %v, want an error that names the cause", err)
	}
	traceOf(7).send(t, s.gateway.OTLP)
	s.backend.WaitSpans(7)
}

func incompressible(n int) []byte {
	noise := make([]byte, n)
	_, _ = rand.Read(noise) // It never fails.
	return noise
}

func testAMessageThatIsNotOTLP(t *testing.T, broker *kafka.Broker) {
	s := startScaleOut(t, broker)
	s.topic.Produce("any", "not OTLP")
	m := s.startMapper("")
	const pairs = 64 // Enough for every partition.
	s.sendHalves("start", pairs)
	s.sendHalves("end", pairs)
	s.backend.WaitSpans(pairs)
	m.WaitMetric(1, "otelcol_kafka_receiver_unmarshal_failed_spans")
}

func testAnEventKeepsItsSchema(t *testing.T, broker *kafka.Broker) {
	const schema = `{"type":"miss"}`
	td := ptrace.NewTraces()
	scopes := td.ResourceSpans().AppendEmpty().ScopeSpans()
	span := scopes.AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	span.Events().AppendEmpty().Attributes().PutStr(marker.KeyType, "miss")
	ofType := scopes.AppendEmpty().Scope()
	ofType.SetName("miss")
	ofType.Attributes().PutStr(marker.KeySchema, schema)

	cluster := startScaleOut(t, broker)
	m := cluster.startMapper("")
	if err := cluster.gateway.Send(td); err != nil {
		t.Fatal(err)
	}
	cluster.topic.WaitCommitted()
	m.Stop()
	got := map[string]any{}
	for _, batch := range cluster.backend.Batches() {
		for _, ss := range batch.ResourceSpans().At(0).ScopeSpans().All() {
			got[ss.Scope().Name()] = ss.Scope().Attributes().AsRaw()
		}
	}
	want := map[string]any{"": map[string]any{}, "miss": map[string]any{marker.KeySchema: schema}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("scopes (-want +got):\n%s", diff)
	}
}
