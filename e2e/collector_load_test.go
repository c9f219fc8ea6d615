package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

const (
	loadSenders = 2
	// loadRounds is how many requests a sender makes in a stage of a test.
	loadRounds = 20
	// loadJobs is how many jobs begin in one request.
	loadJobs = 200
)

// A job is an ordinary span and seven markers. Its start and its end are in
// consecutive requests, and every tenth job never ends. Every other job has its
// markers under no span, and a third of those go under their thread's root.
type loadJob uint64

func (j loadJob) hangs() bool { return j%10 == 0 }

func (j loadJob) hasThreadRoot() bool { return j%6 == 0 }

// loadRules drop the parent of a job's leaf, and make the thread roots.
const loadRules = "[{match: {name: noise}, drop: true}, {match: {fields: {rooted: '*'}}, trace: thread}]"

// The last bytes of the span ids of the markers that others name as their parent.
const stepID, noiseID = 5, 7

func (j loadJob) id(lastByte uint64) uint64 { return uint64(j)<<8 | lastByte }

func (j loadJob) add(r wireRequest, phase, name string, id uint64, from, to time.Duration) {
	at := time.Duration(j) * time.Millisecond
	parent := uint64(j) % 2
	switch name {
	case "noise":
		parent = j.id(stepID)
	case "leaf":
		parent = j.id(noiseID)
	}
	attrs := r.marker(phase, name, uint64(j)+1, j.id(id), parent, at+from, at+to)
	if name == "part" || name == "leaf" {
		attrs.PutInt(name+".job", int64(j))
	} else {
		attrs.PutInt(phase+".job", int64(j))
	}
	if j.hasThreadRoot() {
		attrs.PutBool("rooted", true)
	}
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
		j.add(r, "interval", "part", 6, 110*time.Microsecond, 120*time.Microsecond)
		j.add(r, "interval", "leaf", 8, 140*time.Microsecond, 150*time.Microsecond)
		j.add(r, "interval", "noise", noiseID, 130*time.Microsecond, 160*time.Microsecond)
		j.add(r, "interval", "step", stepID, 100*time.Microsecond, 300*time.Microsecond)
		at := time.Duration(j) * time.Millisecond
		r.span("request", uint64(j)+1, 1, 0, at, at+time.Millisecond).Attributes().PutInt("span.job", int64(j))
	}
	return r
}

// A loadRig is a Collector with jaeger.yaml that can be started again on the same folders.
type loadRig struct {
	*testing.T
	backend         *backend.Backend
	state, profiles string
	collector       atomic.Pointer[collector.Collector]
}

func newLoadRig(t *testing.T) *loadRig {
	r := &loadRig{T: t, backend: backend.Start(t), state: t.TempDir(), profiles: t.TempDir()}
	r.start()
	return r
}

func (r *loadRig) start(changes ...string) {
	// On a busy machine, a request that timed out would arrive twice.
	const patient = "{processors: {marker_map: {max_open: 1h, shutdown_timeout: 1m, rules: " + loadRules + "}}, " +
		"exporters: {otlp_grpc/jaeger: {timeout: 1m}}}"
	config := collector.Shipped(r, "jaeger.yaml", append(changes, patient)...)
	r.collector.Store(collector.Start(r, config,
		"JAEGER_ENDPOINT="+r.backend.GRPC, "PROFILE_DIR="+r.profiles, "STATE_DIR="+r.state))
}

// send has all senders make their request of a round, and retry until it is acknowledged.
func (r *loadRig) send(round int) {
	var senders sync.WaitGroup
	for sender := range loadSenders {
		senders.Go(func() {
			td := loadRequest(sender, round).Traces
			for r.collector.Load().Send(td) != nil && r.Context().Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	senders.Wait()
}

// finish has all that is stored sent and written, open starts too.
func (r *loadRig) finish() {
	r.collector.Load().Stop()
	r.start("processors: {marker_map: {flush_on_shutdown: true}}")
	r.collector.Load().Stop()
	// On a busy machine, the queue may not have been read to its end.
	r.start()
	program.Eventually(r, func() error {
		if queued := r.collector.Load().Metric("otelcol_exporter_queue_size"); queued > 0 {
			return fmt.Errorf("%v bytes are still queued", queued)
		}
		return nil
	})
	r.collector.Load().Stop()
}

func TestUnderLoadEveryMarkerArrivesOnceAfterSIGTERMWhileTheBackendIsDown(t *testing.T) {
	r := newLoadRig(t)
	round := 0
	stage := func() {
		for range loadRounds {
			r.send(round)
			round++
		}
	}

	stage()
	r.backend.WaitSpans(loadRounds * loadJobs * loadSenders)
	r.backend.Stop()
	stage()
	r.collector.Load().WaitOutput("Will retry the request")
	r.collector.Load().Stop()
	r.backend.Restart()
	r.start()
	stage()
	r.finish()

	checkLoadParents(t, r.backend.Spans())
	for where, spans := range map[string][]spantest.Span{
		"the backend": r.backend.Spans(), "the profiles": slices.Concat(spansInFiles(t, r.profiles)...),
	} {
		if repeats := accountForLoad(t, where, round, spans); repeats > 0 {
			t.Errorf("in %s, %d are repeats", where, repeats)
		}
	}
}

func TestUnderLoadEveryMarkerSurvivesTwentyKillsAndAnOutage(t *testing.T) {
	const kills, mostRounds = 20, 300
	r := newLoadRig(t)
	var killed atomic.Bool
	sent := make(chan int, 1)
	go func() {
		round := 0
		for ; round < mostRounds && !killed.Load() && t.Context().Err() == nil; round++ {
			r.send(round)
			time.Sleep(150 * time.Millisecond)
		}
		sent <- round
	}()

	random := rand.New(rand.NewPCG(1, 2))
	for kill := range kills {
		// Markers wait two seconds, so some runs send none, and others several flushes.
		time.Sleep(time.Duration(random.Int64N(int64(3500 * time.Millisecond))))
		r.collector.Load().Kill()
		switch kill {
		case 6:
			r.backend.Stop()
		case 12:
			r.backend.Restart()
		}
		r.start()
	}
	killed.Store(true)
	rounds := <-sent
	r.finish()

	checkLoadParents(t, r.backend.Spans())
	t.Logf("%d jobs, each an ordinary span, four intervals, an instant and a pair", rounds*loadJobs*loadSenders)
	t.Logf("repeats in the backend: %d", accountForLoad(t, "the backend", rounds, r.backend.Spans()))
	inProfiles := slices.Concat(spansInFiles(t, r.profiles)...)
	t.Logf("repeats in the profiles: %d", accountForLoad(t, "the profiles", rounds, inProfiles))
}

// accountForLoad checks that each marker and span of so many rounds is there, with
// each start paired with its end, and nothing else. It returns how many are repeats.
func accountForLoad(t *testing.T, where string, rounds int, spans []spantest.Span) (repeats int) {
	t.Helper()
	seen := map[string]int{}
	for _, s := range spans {
		for _, key := range []string{"span.job", "interval.job", "part.job", "leaf.job", "start.job"} {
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

	jobs := loadJob(rounds * loadJobs * loadSenders)
	for j := range jobs {
		pair := fmt.Sprintf("start.job=%d end.job=%[1]d unfinished=", j)
		if j.hangs() || j >= jobs-loadJobs*loadSenders {
			pair = fmt.Sprintf("start.job=%d end.job= unfinished=true", j)
		}
		for _, want := range []string{
			pair,
			fmt.Sprintf("span.job=%d end.job= unfinished=", j),
			fmt.Sprintf("interval.job=%d end.job= unfinished=", j),
			fmt.Sprintf("part.job=%d end.job= unfinished=", j),
			fmt.Sprintf("leaf.job=%d end.job= unfinished=", j),
			fmt.Sprintf("instant.job=%d", j),
		} {
			if seen[want] == 0 {
				t.Fatalf("in %s, %q is missing", where, want)
			}
			repeats += seen[want] - 1
			delete(seen, want)
		}
	}
	for extra, n := range seen {
		t.Fatalf("in %s, %q is there %d times, but was never sent", where, extra, n)
	}
	return repeats
}

// checkLoadParents checks that each marker's parent is the right one and is in its
// trace, and that its repeats are in the same place.
func checkLoadParents(t *testing.T, spans []spantest.Span) {
	t.Helper()
	type ref struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	names := map[ref]string{}
	for _, s := range spans {
		names[ref{s.TraceID(), s.SpanID()}] = s.Name()
	}
	parents := map[pcommon.SpanID]ref{}
	for _, s := range spans {
		if s.Events().Len() > 0 && s.Name() != "step" {
			t.Fatalf("%s %v has an event", s.Name(), s.SpanID())
		}
		if s.Name() == "request" || s.Attr(marker.KeySynthetic) != "" {
			continue
		}
		id, parent := s.SpanID(), ref{s.TraceID(), s.ParentSpanID()}
		if earlier, isRepeat := parents[id]; isRepeat && earlier != parent {
			t.Fatalf("%s %v came under %v, and again under %v", s.Name(), id, earlier, parent)
		}
		parents[id] = parent
		want := loadJob(binary.BigEndian.Uint64(id[:]) >> 8).parentOf(s.Name())
		if names[parent] != want || parent.span.IsEmpty() != (want == "") {
			t.Fatalf("%s %v is under %q (%v), want %q", s.Name(), id, names[parent], parent.span, want)
		}
	}
}

// parentOf returns the name of the parent of one of the job's spans, or "" if it has none.
func (j loadJob) parentOf(name string) string {
	switch {
	case name == "part" || name == "leaf":
		return "step"
	case j.hasThreadRoot():
		return fmt.Sprint("thread ", j%64)
	case j%2 == 1:
		return "request"
	}
	return ""
}

func TestProfilesThatCannotBeWrittenCauseNeitherRefusalsNorRepeats(t *testing.T) {
	b, profiles := backend.Start(t), filepath.Join(t.TempDir(), "profiles")
	const small = "exporters: {gecko: {max_held_mib: 1, rotation: {max_profile_mib: 1}}}"
	config := collector.Shipped(t, "jaeger.yaml", small)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+b.GRPC, "PROFILE_DIR="+profiles)
	// A file in the folder's place stops root too.
	if err := errors.Join(os.Remove(profiles), os.WriteFile(profiles, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	const requests, spans = 40, 1000
	for n := range uint64(requests) {
		r := newWireRequest()
		for id := range uint64(spans) {
			r.span("request", n+1, id+1, 0, 0, time.Second)
		}
		r.send(t, c.OTLP)
	}
	c.WaitMetric(1, "otelcol_exporter_gecko_spans_dropped")
	c.WaitMetric(1, "otelcol_exporter_gecko_write_failures")
	b.WaitSpans(requests * spans)
	c.Stop()
	if got := b.Count(); got != requests*spans {
		t.Errorf("the backend has %d spans, want %d", got, requests*spans)
	}
}
