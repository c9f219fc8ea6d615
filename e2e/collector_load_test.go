package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

const (
	loadSenders = 2
	// loadRounds is how many requests a sender makes in each of the test's three stages.
	loadRounds = 20
	// loadJobs is how many jobs begin in one request.
	loadJobs = 200
)

// A job is an ordinary span and four markers. Its start and its end are in
// consecutive requests, and every tenth job never ends. Every other job has its
// markers under no span.
type loadJob uint64

func (j loadJob) hangs() bool { return j%10 == 0 }

func (j loadJob) add(r wireRequest, phase, name string, id uint64, from, to time.Duration) {
	at := time.Duration(j) * time.Millisecond
	attrs := r.marker(phase, name, uint64(j)+1, uint64(j)<<8|id, uint64(j)%2, at+from, at+to)
	attrs.PutInt(phase+".job", int64(j))
	attrs.PutInt("thread.id", int64(j%64))
	if name == "fetch" {
		attrs.PutStr("marker.key", fmt.Sprint(j))
	}
}

// loadRequest returns a sender's request of one round.
func loadRequest(sender, round int) wireRequest {
	r := newWireRequest()
	for i := range loadJobs {
		j := loadJob((round*loadJobs+i)*loadSenders + sender)
		if previous := j - loadJobs*loadSenders; round > 0 && !previous.hangs() {
			previous.add(r, "end", "fetch", 3, 900*time.Microsecond, 900*time.Microsecond)
		}
		j.add(r, "start", "fetch", 2, 0, 0)
		j.add(r, "instant", "tick", 4, 200*time.Microsecond, 200*time.Microsecond)
		j.add(r, "interval", "step", 5, 100*time.Microsecond, 300*time.Microsecond)
		at := time.Duration(j) * time.Millisecond
		r.span("request", uint64(j)+1, 1, 0, at, at+time.Millisecond).Attributes().PutInt("span.job", int64(j))
	}
	return r
}

func TestUnderLoadEveryMarkerSurvivesABackendRestartAndSIGTERM(t *testing.T) {
	b, profiles := backend.Start(t), t.TempDir()
	// On a busy machine, a request that timed out would arrive twice.
	const patient = "{processors: {marker_map: {max_open: 1h, shutdown_timeout: 1m}}, " +
		"exporters: {otlp_grpc/jaeger: {timeout: 1m}}}"
	config := collector.Shipped(t, "jaeger.yaml", patient)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC, "PROFILE_DIR="+profiles)
	stage := func(n int) {
		var senders sync.WaitGroup
		for sender := range loadSenders {
			senders.Go(func() {
				for round := n * loadRounds; round < (n+1)*loadRounds; round++ {
					if err := c.Send(loadRequest(sender, round).Traces); err != nil {
						t.Error(err)
					}
				}
			})
		}
		senders.Wait()
	}

	stage(0)
	b.WaitSpans(1)
	b.Stop()
	stage(1)
	c.WaitOutput("Will retry the request")
	b.Restart()
	// An exporter gives up on the batches that are waiting to be retried at shutdown.
	program.Eventually(t, func() error {
		if queued := c.Metric("otelcol_exporter_queue_size"); queued > 0 {
			return fmt.Errorf("%v bytes are still queued", queued)
		}
		return nil
	})
	stage(2)
	c.Stop()

	accountForLoad(t, "the backend", b.Spans())
	accountForLoad(t, "the profiles", slices.Concat(spansInFiles(t, profiles)...))
}

// accountForLoad checks that each marker and span that was sent is there exactly once.
func accountForLoad(t *testing.T, where string, spans []spantest.Span) {
	t.Helper()
	seen := map[string]int{}
	for _, s := range spans {
		for _, key := range []string{"span.job", "interval.job", "start.job"} {
			if job := s.Attr(key); job != "" {
				seen[fmt.Sprintf("%s=%s end.job=%s unfinished=%s",
					key, job, s.Attr("end.job"), s.Attr(marker.KeyUnfinished))]++
			}
		}
		if s.Attr(marker.KeyStartUnknown) != "" {
			seen["an end alone"]++
		}
		for _, e := range s.Events().All() {
			seen["instant.job="+spantest.Attr(e.Attributes(), "instant.job")]++
		}
	}

	const jobs = 3 * loadRounds * loadJobs * loadSenders
	for j := range loadJob(jobs) {
		pair := fmt.Sprintf("start.job=%d end.job=%[1]d unfinished=", j)
		if j.hangs() || j >= jobs-loadJobs*loadSenders {
			pair = fmt.Sprintf("start.job=%d end.job= unfinished=true", j)
		}
		for _, want := range []string{
			pair,
			fmt.Sprintf("span.job=%d end.job= unfinished=", j),
			fmt.Sprintf("interval.job=%d end.job= unfinished=", j),
			fmt.Sprintf("instant.job=%d", j),
		} {
			if seen[want] != 1 {
				t.Fatalf("in %s, %q is there %d times, want once", where, want, seen[want])
			}
			delete(seen, want)
		}
	}
	for extra, n := range seen {
		t.Fatalf("in %s, %q is there %d times, but was never sent", where, extra, n)
	}
}

func TestAStoredQueueOutlastsSIGTERMWhileTheBackendIsDown(t *testing.T) {
	doc, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "collector.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, storedQueue, _ := strings.Cut(string(doc), "```yaml\n")
	storedQueue, _, _ = strings.Cut(storedQueue, "```")
	storage := fmt.Sprintf("extensions: {file_storage: {directory: %q}}", t.TempDir())
	config := collector.Shipped(t, "jaeger.yaml", storedQueue, storage)

	b := backend.Start(t)
	b.Stop()
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC)
	loadRequest(0, 0).send(t, c.OTLP)
	c.WaitOutput("Will retry the request")
	c.Stop()

	b.Restart()
	c = collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC)
	b.WaitSpans(3 * loadJobs)
	c.Stop()
	for _, name := range []string{"request", "step", "fetch"} {
		if got := len(spantest.Named(b.Spans(), name)); got != loadJobs {
			t.Errorf("got %d spans named %s, want %d", got, name, loadJobs)
		}
	}
}
