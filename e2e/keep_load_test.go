package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
)

// loadThresholds rise towards the front, since a caller's span includes its callee's. So a
// request that is just too slow in one service passes no other's threshold.
var loadThresholds = map[string]time.Duration{
	"front":   2 * time.Second,
	"orders":  1500 * time.Millisecond,
	"pricing": time.Second,
	"stock":   500 * time.Millisecond,
}

const (
	loadRequests = 5000
	// One request in troubleEvery is slow or fails, which gives each service five of either kind.
	troubleEvery = 125
	// promisedDelay is how long after its end a trace may take to be whole in Jaeger.
	promisedDelay = 5*time.Second + pythonBatchDelay
)

// A chainRequest is one request of a load.
type chainRequest struct {
	// culprit is the service that is to keep the trace, and reason is "slow" or "error".
	// Both are empty for an ordinary request.
	culprit, reason string

	traceID string
	err     error
	ended   time.Time
	// lastLacking is when Jaeger was last asked for the trace and did not have it whole.
	lastLacking time.Time
}

func (r *chainRequest) query() string {
	switch r.reason {
	case "slow":
		return fmt.Sprintf("slow=%s&for=%dms", r.culprit, loadThresholds[r.culprit].Milliseconds()+50)
	case "error":
		return "fail=" + r.culprit
	}
	return ""
}

// A chainLoad is the requests of one test, which run in the background.
type chainLoad struct {
	*fleet
	requests [loadRequests]chainRequest
	// begun counts the requests that the clients have taken. Those past allowed wait.
	begun, allowed atomic.Int64
	running        sync.WaitGroup
	client         http.Client
}

// startLoad makes requests from four clients. Those that are slow or fail go beside the others.
func (f *fleet) startLoad(allowed int64) *chainLoad {
	l := &chainLoad{fleet: f}
	l.allowed.Store(allowed)
	l.client = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: time.Minute}
	for n := range loadRequests / troubleEvery {
		r := &l.requests[n*troubleEvery+troubleEvery/2]
		r.culprit = chain[n%len(chain)]
		r.reason = []string{"slow", "error"}[n/len(chain)%2]
	}
	for range 4 {
		l.running.Go(l.makeRequests)
	}
	return l
}

func (l *chainLoad) makeRequests() {
	for n := l.begun.Add(1); n <= loadRequests && l.t.Context().Err() == nil; n = l.begun.Add(1) {
		for n > l.allowed.Load() && l.t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		r := &l.requests[n-1]
		if r.culprit == "" {
			l.makeRequest(r)
			continue
		}
		l.running.Go(func() {
			l.makeRequest(r)
			l.watchJaeger(r)
		})
	}
}

func (l *chainLoad) makeRequest(r *chainRequest) {
	answer, err := l.client.Get(l.url(r.query()))
	if err != nil {
		r.err = err
		return
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	r.traceID, r.err, r.ended = string(body), err, time.Now()
}

// watchJaeger returns once the trace is whole, or is long overdue.
func (l *chainLoad) watchJaeger(r *chainRequest) {
	for r.err == nil && time.Since(r.ended) < time.Minute && l.t.Context().Err() == nil {
		asked := time.Now()
		if _, err := l.jaeger.Trace(r.traceID, len(wholeRequest)); err == nil {
			return
		}
		r.lastLacking = asked
		time.Sleep(200 * time.Millisecond)
	}
}

// waitBegun waits until n requests have begun.
func (l *chainLoad) waitBegun(n int64) {
	l.t.Helper()
	program.Eventually(l.t, func() error {
		if begun := l.begun.Load(); begun < n {
			return fmt.Errorf("%d of %d requests have begun", begun, n)
		}
		return nil
	})
}

// check waits for the load, and compares Jaeger's traces with its requests. promisedFrom
// says from when the promised delay counts for a request that ended at a time.
func (l *chainLoad) check(promisedFrom func(ended time.Time) time.Time, collectors ...keepCollector) {
	l.running.Wait()
	var longest time.Duration
	for _, r := range l.requests {
		if r.err != nil {
			l.t.Fatal(r.err)
		}
		delay := r.lastLacking.Sub(promisedFrom(r.ended))
		if delay > promisedDelay {
			l.t.Errorf("trace %s (%s in %s) was not whole after %v", r.traceID, r.reason, r.culprit, delay)
		}
		longest = max(longest, delay)
	}
	l.t.Logf("the latest trace was whole after about %v", longest.Round(100*time.Millisecond))
	if l.t.Failed() {
		return
	}

	program.Eventually(l.t, func() error { return l.compare(l.jaeger.Traces()) })
	// Whatever is still to be sent twice, or without a reason, is sent now.
	for _, service := range l.services {
		service.Stop()
	}
	for _, c := range collectors {
		c.Stop()
	}
	traces := l.jaeger.Traces()
	if err := l.compare(traces); err != nil {
		l.t.Fatal(err)
	}
	l.checkNoticesWereNeeded(traces)
}

func tracesByID(traces []jaeger.Trace) map[string]jaeger.Trace {
	found := map[string]jaeger.Trace{}
	for _, t := range traces {
		found[t.TraceID] = t
	}
	return found
}

// compare returns an error unless Jaeger has the traces that it should, whole, and no other.
func (l *chainLoad) compare(traces []jaeger.Trace) error {
	found := tracesByID(traces)
	sampler := sdktrace.TraceIDRatioBased(l.ratio)
	for _, r := range l.requests {
		id, err := trace.TraceIDFromHex(r.traceID)
		if err != nil {
			return err
		}
		question := sdktrace.SamplingParameters{ParentContext: l.t.Context(), TraceID: id}
		decision := sampler.ShouldSample(question).Decision
		got, isFound := found[r.traceID]
		delete(found, r.traceID)
		// A busy machine makes some ordinary requests slow.
		isWanted := decision == sdktrace.RecordAndSample || r.culprit != "" || l.hasSlowSpan(got)
		if !isWanted && isFound {
			return fmt.Errorf("trace %s is ordinary and not sampled, but was sent: %v", r.traceID, reasonsOf(got))
		}
		if diff := cmp.Diff(wholeRequest, outlineRequest(got)); isWanted && diff != "" {
			return fmt.Errorf("trace %s, kept for %v (-want +got):\n%s", r.traceID, reasonsOf(got), diff)
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("%d traces in Jaeger are of no request", len(found))
	}
	return nil
}

func (l *chainLoad) hasSlowSpan(t jaeger.Trace) bool {
	return slices.ContainsFunc(t.Spans, func(s jaeger.Span) bool {
		return s.Duration >= l.slow[t.Service(s)].Microseconds()
	})
}

// checkNoticesWereNeeded wants, for each service and reason, a trace that only this service kept.
func (l *chainLoad) checkNoticesWereNeeded(traces []jaeger.Trace) {
	found := tracesByID(traces)
	for _, service := range chain {
		for _, reason := range []string{"slow", "error"} {
			isProof := func(r chainRequest) bool {
				return maps.Equal(reasonsOf(found[r.traceID]), keptBy(service, reason))
			}
			if !slices.ContainsFunc(l.requests[:], isProof) {
				l.t.Errorf("no trace was kept as %q by %s alone", reason, service)
			}
		}
	}
}
