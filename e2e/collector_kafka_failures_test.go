package e2e

import (
	"fmt"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/kafka"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

const (
	// kafkaRoundJobs is how many jobs begin in one round of a jobSender. Two
	// rounds overlap, so each has half of the threads.
	kafkaRoundJobs = kafkaThreads / 2
	// kafkaMaxRounds bounds what a jobSender sends during one event.
	kafkaMaxRounds = 40
)

// A jobSender sends jobs to a gateway in rounds. A round begins its own jobs and
// then ends those of the round before, so at any time some pairs are open.
type jobSender struct {
	*scaleOut

	nextJob int64
	// unsent has the requests that end the open jobs.
	unsent []ptrace.Traces
	sent   []ptrace.Traces
}

func (s *jobSender) send(requests []ptrace.Traces) {
	for _, td := range requests {
		s.sendWithRetries(td)
		s.sent = append(s.sent, td)
	}
}

func (s *jobSender) round() {
	requests := kafkaRequests(s.nextJob, kafkaRoundJobs)
	s.nextJob += kafkaRoundJobs
	s.send(requests[:2])
	s.send(s.unsent)
	s.unsent = requests[2:]
}

// commitRounds sends a few rounds and waits for their commit. Only the mappers then answer for them.
func (s *jobSender) commitRounds() {
	s.t.Helper()
	for range 5 {
		s.round()
	}
	s.topic.WaitCommitted()
}

// during sends rounds while an event takes place. The event begins when messages are on their way.
func (s *jobSender) during(event func()) {
	underWay, over := make(chan struct{}), make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		s.round()
		s.round()
		close(underWay)
		for range kafkaMaxRounds {
			s.round()
			select {
			case <-over:
				return
			default:
			}
		}
	})
	defer sender.Wait()
	defer close(over)
	<-underWay
	event()
}

// finish ends the open jobs, lets the mappers deliver all that they have, and checks that nothing is lost.
func (s *jobSender) finish(mappers ...*kafkaMapper) {
	s.t.Helper()
	s.send(s.unsent)
	s.topic.WaitCommitted()
	for _, m := range mappers {
		// A stop moves what marker_map holds to the exporter's queue, and may leave it there.
		m.Stop()
		m.start()
	}
	for _, m := range mappers {
		program.Eventually(s.t, func() error {
			if queued := m.Metric("otelcol_exporter_queue_size"); queued > 0 {
				return fmt.Errorf("%v bytes are still queued", queued)
			}
			return nil
		})
		m.Stop()
	}
	accountForJobs(spantest.Spans(s.sent...), s.backend.Spans()).check(s.t)
}

func TestScaleOutLosesNothingWhenMappersComeAndGo(t *testing.T) {
	broker := kafka.Start(t)
	for _, tc := range []struct {
		name string
		test func(*jobSender)
	}{
		{"one joins", testAMapperJoins},
		{"one stops for good", testAMapperStopsForGood},
		{"one is killed and loses its partitions", testAKilledMapperLosesItsPartitions},
		{"one is stopped", restartOfAMapper{}.test},
		{"one is stopped while the backend is down", restartOfAMapper{backendDown: true}.test},
		{"one is killed", restartOfAMapper{kill: true}.test},
		{"one is killed while the backend is down", restartOfAMapper{kill: true, backendDown: true}.test},
		{"one is stopped while its queue is full", testAStopWhileTheQueueIsFull},
		{"one is stopped while it is short of memory", testAStopWhileShortOfMemory},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.test(&jobSender{scaleOut: startScaleOut(t, broker)}) })
	}
}

func testAMapperJoins(s *jobSender) {
	first := s.startMapper("")
	s.commitRounds()
	var second *kafkaMapper
	s.during(func() {
		second = s.startMapper("")
		s.topic.WaitConsumers(2)
	})
	s.commitRounds()
	second.WaitMetric(1, "otelcol_receiver_accepted_spans")
	s.finish(first, second)
}

func testAMapperStopsForGood(s *jobSender) {
	stays, leaves := s.startMapper(""), s.startMapper("")
	s.topic.WaitConsumers(2)
	s.commitRounds()
	s.during(func() {
		leaves.Stop()
		s.topic.WaitConsumers(1)
	})
	s.commitRounds()
	s.finish(stays)
}

func testAKilledMapperLosesItsPartitions(s *jobSender) {
	const shortestSession = "receivers: {kafka: {session_timeout: 6s}}"
	stays, killed := s.startMapper("0"), s.startMapper("1", shortestSession)
	s.topic.WaitConsumers(2)
	s.commitRounds()
	s.during(killed.Kill)
	s.topic.WaitConsumers(1)
	s.commitRounds()
	s.during(func() {
		killed.start()
		s.topic.WaitConsumers(2)
	})
	s.finish(stays, killed)
}

// A restartOfAMapper ends one of two mappers that have ids, and starts it again.
type restartOfAMapper struct{ kill, backendDown bool }

func (r restartOfAMapper) test(s *jobSender) {
	stays, restarts := s.startMapper("0"), s.startMapper("1", longSession)
	s.topic.WaitConsumers(2)
	if r.backendDown {
		s.backend.Stop()
	}
	s.commitRounds()
	if r.backendDown {
		restarts.WaitOutput("Will retry the request")
	}
	s.during(func() {
		if r.kill {
			restarts.Kill()
		} else {
			restarts.Stop()
		}
		restarts.start(longSession)
	})
	s.commitRounds()
	if r.backendDown {
		s.backend.Restart()
	}
	s.finish(stays, restarts)
}

func testAStopWhileTheQueueIsFull(s *jobSender) {
	const smallQueue = "exporters: {otlp_grpc/jaeger: {sending_queue: " +
		"{queue_size: 20000, batch: {min_size: 1000, max_size: 10000}}}}"
	s.backend.Stop()
	m := s.startMapper("", smallQueue, "processors: {marker_map: {shutdown_timeout: 1s}}")
	for range 20 {
		s.round()
	}
	m.WaitOutput("Backing off due to error from the next consumer")
	m.Stop()
	s.backend.Restart()
	m.start()
	s.finish(m)
}

func testAStopWhileShortOfMemory(s *jobSender) {
	m := s.startMapper("", "processors: {memory_limiter: {check_interval: 100ms, limit_mib: 1}}")
	m.WaitOutput("Refusing data")
	s.round()
	m.WaitOutput("Backing off due to error from the next consumer")
	m.Stop()
	m.start()
	s.finish(m)
}

func TestScaleOutLosesNothingWhenTheBrokerRestarts(t *testing.T) {
	broker := kafka.Start(t)
	// Mappers that lose their broker forget their partitions, which are then shared out anew.
	s := &jobSender{scaleOut: startScaleOut(t, broker)}
	first, second := s.startMapper("0"), s.startMapper("1")
	s.topic.WaitConsumers(2)
	for _, end := range []func(){broker.Stop, broker.Kill} {
		s.commitRounds()
		s.during(func() {
			end()
			broker.Restart()
		})
	}
	s.commitRounds()
	for _, c := range []*collector.Collector{s.gateway, first.Collector, second.Collector} {
		waitHealthy(t, c)
	}
	s.finish(first, second)
}
