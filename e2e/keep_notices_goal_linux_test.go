package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/marker"
)

// noticesOnly serves notices, and sends spans nowhere.
const noticesOnly = `
connectors: {keep_notice: {}}
exporters: {keep_server: {endpoint: %q}}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [keep_notice]}
    logs: {receivers: [keep_notice], exporters: [keep_server]}
`

// keptTraces returns a span each of n new traces.
func keptTraces(n int) ptrace.Traces {
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range n {
		var traceID pcommon.TraceID
		_, _ = rand.Read(traceID[:]) // It never fails.
		span := spans.AppendEmpty()
		span.SetTraceID(traceID)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
		span.Attributes().PutBool(marker.KeyKept, true)
		span.Attributes().PutStr(marker.KeyKeptReason, "slow")
	}
	return td
}

// startFollowers polls from this process until the benchmark ends, and counts the notices that all have heard.
func startFollowers(b *testing.B, address string, followers int) *atomic.Int64 {
	var heard atomic.Int64
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(b.Context())
	b.Cleanup(func() {
		stop()
		running.Wait()
	})
	for range followers {
		follower, err := keep.NewFollower("http://"+address, &http.Client{Transport: &http.Transport{}})
		if err != nil {
			b.Fatal(err)
		}
		count := func(page keep.Page) { heard.Add(int64(len(page.Notices))) }
		running.Go(func() { follower.Run(ctx, count, func(error) {}) })
	}
	return &heard
}

// startFullRecorder starts a service that follows notices, and has it wrap its default buffer.
func startFullRecorder(b *testing.B, c *collector.Collector, notices string) *program.Process {
	address := program.FreeAddr(b)
	cmd := exec.Command(program.Build(b, "e2e/internal/service"), "-listen", address, "-ratio", "0", "-steps", "10")
	cmd.Env = append(cmd.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL(), "SPANMARK_KEEP_ENDPOINT=http://"+notices)
	service := program.Start(b, cmd)
	service.WaitOutput("listening")
	for range 15_000 {
		if _, err := program.Get("http://" + address); err != nil {
			b.Fatal(err)
		}
	}
	return service
}

// BenchmarkGoalKeepingNotices measures what the broadcast costs at several rates of notices. A
// recorder with a full buffer and no requests hears of traces that it has no part in. Two
// Collectors get the same notices; the difference in their CPU time is what 200 followers cost.
func BenchmarkGoalKeepingNotices(b *testing.B) {
	const followers, seconds, sendsASecond = 200, 15, 10
	busyAddress, quietAddress := program.FreeAddr(b), program.FreeAddr(b)
	busy := collector.Start(b, fmt.Sprintf(noticesOnly, busyAddress))
	quiet := collector.Start(b, fmt.Sprintf(noticesOnly, quietAddress))
	var meter program.Meter
	recorder := startFullRecorder(b, quiet, meter.Relay(b, quietAddress))
	heard := startFollowers(b, busyAddress, followers+1)
	time.Sleep(3 * time.Second)

	for _, rate := range []int{0, 10, 100, 1000, 10_000} {
		recorderBefore, serverBefore, bytesBefore := recorder.CPU(), busy.CPU()-quiet.CPU(), meter.Load()
		wanted := heard.Load() + int64(rate*seconds*(followers+1))
		tick := time.NewTicker(time.Second / sendsASecond)
		for range seconds * sendsASecond {
			<-tick.C
			if td := keptTraces(rate / sendsASecond); rate > 0 {
				markerMapSend(b, busy, td)
				markerMapSend(b, quiet, td)
			}
		}
		tick.Stop()
		program.Eventually(b, func() error {
			if missing := wanted - heard.Load(); missing != 0 {
				return fmt.Errorf("the followers lack %d notices", missing)
			}
			return nil
		})
		cpubench.Figure(fmt.Sprintf("%d notices a second: one follower, each second", rate),
			fmt.Sprintf("%d bytes, %.0f µs in the recorder, %.0f µs in the server",
				(meter.Load()-bytesBefore)/seconds, (recorder.CPU()-recorderBefore)/seconds/1e3,
				(busy.CPU()-quiet.CPU()-serverBefore)/seconds/followers/1e3))
	}
}
