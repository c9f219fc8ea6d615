package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/kafka"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

// sendKept sends a kept span of the trace whose id begins with a byte.
func (c keepCollector) sendKept(t *testing.T, trace byte) {
	t.Helper()
	td := ptrace.NewTraces()
	resource := td.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	span := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName("kept")
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	span.SetEndTimestamp(span.StartTimestamp())
	span.SetTraceID(pcommon.TraceID{trace})
	span.SetSpanID(pcommon.SpanID{1})
	span.Attributes().PutBool(marker.KeyKept, true)
	if err := c.Send(td); err != nil {
		t.Fatal(err)
	}
}

// waitNotices waits until a new client gets one notice for each of the traces, and no other.
func (c keepCollector) waitNotices(t *testing.T, traces ...byte) {
	t.Helper()
	var want []string
	for _, trace := range traces {
		want = append(want, pcommon.TraceID{trace}.String())
	}
	program.Eventually(t, func() error {
		page, err := program.Get(c.notices + "/v1/notices")
		var got []string
		for line := range strings.Lines(string(page)) {
			got = append(got, strings.Fields(line)[0])
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("the notices are for %q, want %q", got, want)
		}
		return err
	})
}

func TestNoticesOutlastOutages(t *testing.T) {
	broker := kafka.Start(t)
	f, topic := newFleet(t, "", 0, nil), broker.NameTopic(t)
	a, b := f.startOnKafka(broker, topic, "a"), f.startOnKafka(broker, topic, "b")
	a.sendKept(t, 1)
	a.waitNotices(t, 1)
	topic.Create()
	b.waitNotices(t, 1)

	// A Collector that was killed has the notices from before, and those from meanwhile.
	b.Kill()
	a.sendKept(t, 2)
	b.Restart()
	b.waitNotices(t, 1, 2)
	b.Stop()

	// Without Kafka a Collector takes spans, serves its own notices, stops and starts.
	broker.Kill()
	a.sendKept(t, 3)
	a.waitNotices(t, 1, 2, 3)
	a.Stop()
	a.Restart()
	a.sendKept(t, 4)
	a.waitNotices(t, 1, 2, 3, 4)
	broker.Restart()
	f.startOnKafka(broker, topic, "new").waitNotices(t, 1, 2, 3, 4)
	if got := len(f.jaeger.WaitSpans(4)); got != 4 {
		t.Errorf("Jaeger has %d traces, want 4", got)
	}
}

func TestAKillLosesNoNoticeOfAnAcknowledgedSpan(t *testing.T) {
	c := newFleet(t, "", 0, nil).startCollector("keep.yaml")
	var sent []byte
	for trace := byte(1); trace <= 5; trace++ {
		c.sendKept(t, trace)
		c.Kill()
		c.Restart()
		sent = append(sent, trace)
		c.waitNotices(t, sent...)
	}
}

func TestAFullQueueForKafkaHoldsUpNoOwnNoticeAndAKillThenLosesNone(t *testing.T) {
	broker := kafka.Start(t)
	f, topic, address := newFleet(t, "", 0, nil), broker.NameTopic(t), program.FreeAddr(t)
	c := keepCollector{notices: "http://" + address}
	c.Collector = f.startShipped("keep-kafka.yaml", fmt.Sprintf(`
exporters:
  keep_server: {endpoint: %q}
  kafka: {sending_queue: {queue_size: 3}}
processors:
  keep: {endpoints: [%q]}
`, address, c.notices), "KAFKA_BROKER="+broker.Addr,
		"KAFKA_NOTICE_TOPIC="+topic.Name, "COLLECTOR_ID=a", "JAEGER_ENDPOINT="+f.jaeger.GRPC)

	// The queue fills, since the topic does not exist yet.
	var sent []byte
	for trace := byte(1); trace <= 6; trace++ {
		c.sendKept(t, trace)
		sent = append(sent, trace)
		c.waitNotices(t, sent...)
	}
	c.WaitMetric(1, "otelcol_exporter_enqueue_failed_log_records")

	c.Kill()
	topic.Create()
	c.Restart()
	f.startOnKafka(broker, topic, "b").waitNotices(t, sent...)
}

// Collectors in one consumer group would each get only a share of the notices.
func TestACollectorOnKafkaDoesNotStartWithoutItsOwnGroup(t *testing.T) {
	config := filepath.Join(testenv.Root(), "collector-config", "keep-kafka.yaml")
	cmd := exec.Command(collector.Binary(t), "validate", "--config", config)
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Environ(), "COLLECTOR_ID=")
	if r := program.Try(t, cmd); r.Code == 0 || !strings.Contains(r.Stderr, "a COLLECTOR_ID of its own") {
		t.Errorf("exit code %d: %s", r.Code, r.Stderr)
	}
}

func TestTheNoticesCanAskForAToken(t *testing.T) {
	f, address := newFleet(t, "", 0, nil), program.FreeAddr(t)
	c := keepCollector{notices: "http://" + address}
	c.Collector = f.startShipped("keep.yaml", fmt.Sprintf(`
exporters:
  keep_server: {endpoint: %q, auth: {authenticator: bearertokenauth}}
processors:
  keep: {endpoints: [%q], client: {auth: {authenticator: bearertokenauth}}}
extensions:
  bearertokenauth: {token: "${env:KEEP_TOKEN}"}
service:
  extensions: [health_check, file_storage, bearertokenauth]
`, address, c.notices), "KEEP_TOKEN=secret", "JAEGER_ENDPOINT="+f.jaeger.GRPC)

	c.sendKept(t, 1)
	c.WaitMetric(1, "otelcol_exporter_keep_server_served") // To the processor, which has the token.
	_, err := program.Get(c.notices + "/v1/notices")
	if err == nil || !strings.Contains(err.Error(), http.StatusText(http.StatusUnauthorized)) {
		t.Errorf("without a token: %v", err)
	}
}
