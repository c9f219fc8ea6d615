package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

const (
	kafkaPartitions = 8
	kafkaJobs       = 200
)

// kafkaRequests returns jobs of each kind that must stay together on the way:
// markers under a span, markers on a thread, and a pair that crosses threads.
// The starts, the middles, the ends and the ordinary spans go in separate requests.
func kafkaRequests() []ptrace.Traces {
	process := &marker.Process{Attributes: []attribute.KeyValue{attribute.String("service.name", "shop")}}
	starts, middles, ends := markermap.NewEncoder(), markermap.NewEncoder(), markermap.NewEncoder()
	spans := newWireRequest()
	for job := range int64(kafkaJobs) {
		at := wireEpoch.UnixNano() + job*1e6
		var under marker.Marker
		binary.BigEndian.PutUint64(under.Trace[8:], uint64(job+1))
		under.Parent = trace.SpanID{7: 1}
		spans.span("request", uint64(job+1), 1, 0, 0, 1e9)

		for _, base := range []marker.Marker{under, {}} {
			add := func(to *markermap.Encoder, phase marker.Phase, name string, from, until, thread int64, key string) {
				m := base
				m.Name, m.Phase, m.Start, m.End, m.Key, m.Async = name, phase, at+from, at+until, key, key != ""
				m.Process, m.Thread.ID, m.Fields = process, thread, []attribute.KeyValue{attribute.Int64("job", job)}
				to.Add(&m)
			}
			thread := 1 + job%16
			add(starts, marker.Start, "task", 0, 0, thread, "")
			add(starts, marker.Start, "fetch", 950e3, 950e3, thread, fmt.Sprint(job))
			add(middles, marker.Interval, "step", 100e3, 500e3, thread, "")
			add(middles, marker.Instant, "tick", 200e3, 200e3, thread, "")
			add(ends, marker.End, "task", 900e3, 900e3, thread, "")
			add(ends, marker.End, "fetch", 990e3, 990e3, thread+1, fmt.Sprint(job))
		}
	}
	return []ptrace.Traces{starts.Take(), middles.Take(), ends.Take(), spans.Traces}
}

// A kafkaBroker is franz-go's broker that runs inside the test.
type kafkaBroker struct {
	t     *testing.T
	admin *kadm.Client
	// env leads the shipped configurations to it.
	env string
}

const kafkaGroup = "spanmark-mappers"

func startKafka(t *testing.T) kafkaBroker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(kafkaPartitions, "spanmark"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return kafkaBroker{t, kadm.NewClient(client), "KAFKA_BROKER=" + cluster.ListenAddrs()[0]}
}

func (k kafkaBroker) startMapper(to *backend.Backend) *collector.Collector {
	config := collector.Shipped(k.t, "scale-out-mapper.yaml", holdUntilShutdown)
	return collector.Start(k.t, config, k.env, "JAEGER_ENDPOINT="+to.GRPC)
}

// waitForMappers waits until n mappers have equal shares of the partitions.
func (k kafkaBroker) waitForMappers(n int) {
	program.Eventually(k.t, func() error {
		groups, err := k.admin.DescribeGroups(k.t.Context(), kafkaGroup)
		if err != nil {
			return err
		}
		group, served := groups[kafkaGroup], 0
		for _, m := range group.Members {
			a, ok := m.Assigned.AsConsumer()
			if ok && len(a.Topics) == 1 && len(a.Topics[0].Partitions) == kafkaPartitions/n {
				served++
			}
		}
		if group.State != "Stable" || served != n {
			return fmt.Errorf("the group is %s, and %d of %d mappers have their share", group.State, served, n)
		}
		return nil
	})
}

// waitForCommit waits until the mappers have committed every message.
func (k kafkaBroker) waitForCommit() {
	program.Eventually(k.t, func() (err error) {
		ends, errEnds := k.admin.ListEndOffsets(k.t.Context(), "spanmark")
		commits, errCommits := k.admin.FetchOffsets(k.t.Context(), kafkaGroup)
		ends.Each(func(end kadm.ListedOffset) {
			if commit, _ := commits.Lookup(end.Topic, end.Partition); end.Offset > max(commit.At, 0) {
				err = fmt.Errorf("partition %d is committed to %d of %d", end.Partition, commit.At, end.Offset)
			}
		})
		return errors.Join(err, errEnds, errCommits)
	})
}

func TestTwoMappersBehindKafkaGiveTheSameSpansAsOne(t *testing.T) {
	requests := kafkaRequests()
	sendAll := func(to *collector.Collector) {
		for _, td := range requests {
			if err := to.Send(td); err != nil {
				t.Fatal(err)
			}
		}
	}

	alone := backend.Start(t)
	single := collector.Start(t, collector.Shipped(t, "jaeger.yaml", holdUntilShutdown), "JAEGER_ENDPOINT="+alone.GRPC)
	sendAll(single)
	single.Stop()

	kafka := startKafka(t)
	var mappers [2]*collector.Collector
	var backends [2]*backend.Backend
	for i := range mappers {
		backends[i] = backend.Start(t)
		mappers[i] = kafka.startMapper(backends[i])
	}
	kafka.waitForMappers(len(mappers))
	gateway := collector.Start(t, collector.Shipped(t, "scale-out-gateway.yaml"), kafka.env)
	sendAll(gateway)
	kafka.waitForCommit()
	gateway.Stop()
	for _, m := range mappers {
		m.Stop()
	}

	together := append(backends[0].Batches(), backends[1].Batches()...)
	spans := spantest.Spans(together...)
	if want := kafkaJobs * 7; len(spans) != want || alone.Count() != want {
		t.Errorf("two mappers gave %d spans and one gave %d, want %d", len(spans), alone.Count(), want)
	}
	for i, b := range backends {
		if b.Count() < len(spans)/5 {
			t.Errorf("mapper %d gave only %d of %d spans", i, b.Count(), len(spans))
		}
	}
	for _, s := range spans {
		incomplete := s.Attr(marker.KeyUnfinished)+s.Attr(marker.KeyStartUnknown) != ""
		if incomplete || s.Name() == "step" && s.Events().Len() != 1 {
			t.Fatalf("%s of job %s was mapped apart from its other markers: %v",
				s.Name(), s.Attr("job"), s.Attributes().AsRaw())
		}
	}
	if diff := cmp.Diff(tracegen.Canonical(t, alone.Batches()...), tracegen.Canonical(t, together...)); diff != "" {
		t.Errorf("spans (-one mapper +two):\n%.4000s", diff)
	}
}

func TestAPairThatSpansTwoMappersComesOutFlagged(t *testing.T) {
	for _, tc := range []struct {
		how  string
		end  func(*collector.Collector)
		want []string
	}{
		{"stopped", func(c *collector.Collector) { c.Stop() }, []string{marker.KeyUnfinished, marker.KeyStartUnknown}},
		{"killed", func(c *collector.Collector) { c.Kill() }, []string{marker.KeyStartUnknown}},
	} {
		t.Run(tc.how, func(t *testing.T) {
			t.Parallel() // Most of the time goes on waiting for the group.
			kafka, b := startKafka(t), backend.Start(t)
			gateway := collector.Start(t, collector.Shipped(t, "scale-out-gateway.yaml"), kafka.env)
			start, end := newWireRequest(), newWireRequest()
			start.marker("start", "load", 1, 2, 1, 0, 0)
			end.marker("end", "load", 1, 3, 1, time.Second, time.Second)

			first := kafka.startMapper(b)
			start.send(t, gateway.OTLP)
			kafka.waitForCommit()
			tc.end(first)
			end.send(t, gateway.OTLP)
			second := kafka.startMapper(b)
			kafka.waitForCommit()
			second.Stop()

			var got []string
			for _, s := range b.Spans() {
				for _, flag := range []string{marker.KeyUnfinished, marker.KeyStartUnknown} {
					if s.Attr(flag) == "true" {
						got = append(got, flag)
					}
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" || b.Count() != len(tc.want) {
				t.Errorf("got %d spans; flags (-want +got):\n%s", b.Count(), diff)
			}
		})
	}
}
