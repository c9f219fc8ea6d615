package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// A keepRig is a recorder that samples nothing, and exports only when it has a reason to.
type keepRig struct {
	*bridge.Recorder
	trace.Tracer
	backend recordertest.Backend
}

func newKeepRig(t *testing.T, options ...bridge.Option) *keepRig {
	r := new(keepRig)
	own := []bridge.Option{
		bridge.WithOTLP(&r.backend), bridge.WithSampler(sdktrace.NeverSample()), bridge.WithExportInterval(time.Hour),
	}
	r.Recorder = newRecorder(t, append(own, options...)...)
	r.Tracer = r.TracerProvider().Tracer("test")
	return r
}

// work records a span that takes some time of a bubble's, and returns its trace.
func (r *keepRig) work(ctx context.Context, name string, d time.Duration, status codes.Code) trace.TraceID {
	_, span := r.Start(ctx, name)
	time.Sleep(d)
	span.SetStatus(status, "")
	span.End()
	return span.SpanContext().TraceID()
}

// reasons returns the name and the reason of each span that the backend has within a second.
func (r *keepRig) reasons() []string {
	time.Sleep(time.Second)
	synctest.Wait() // The keeper's rest can end at this very moment.
	return reasonsOf(r.backend.Spans())
}

func reasonsOf(spans []spantest.Span) (all []string) {
	for _, s := range spans {
		all = append(all, s.Name()+": "+s.Attr(marker.KeyKeptReason))
	}
	return slices.Sorted(slices.Values(all))
}

func TestATraceIsKeptWhileItIsStillSlowSoAWrapTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{Slow: time.Minute}), bridge.WithLongSpans("*/Watch"))
		time.Sleep(45 * time.Second)
		watching, stream := r.Start(t.Context(), "stock/Watch")
		r.work(watching, "update", 0, codes.Ok)
		ctx, root := r.Start(t.Context(), "request")
		r.work(ctx, "query", 0, codes.Ok)
		time.Sleep(58 * time.Second)
		equal(t, "before it is slow", r.reasons(), nil)
		time.Sleep(time.Second)
		equal(t, "once it is slow", r.reasons(), []string{"query: slow"})
		wrap(t.Context(), r.Recorder, 1<<20, 2)
		root.End()
		stream.End()
		equal(t, "when it has ended", r.reasons(), []string{"query: slow", "request: slow"})
	})
}

func TestAllRecordersOfAProcessKeepATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		front := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{}))
		store := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{PerSecond: 0.001}))
		for _, status := range []codes.Code{codes.Error, codes.Ok, codes.Error} {
			ctx, root := front.Start(t.Context(), "request")
			store.work(ctx, "query", 0, codes.Ok)
			root.SetStatus(status, "")
			root.End()
		}
		equal(t, "the other recorder's part", store.reasons(), []string{"query: error", "query: error"})
	})
}

func TestAStormOfErrorsLeavesRoomForTheSlowRequestAndIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second, PerSecond: 0.001}))
		for range 50 {
			r.work(t.Context(), "failed", 0, codes.Error)
		}
		r.work(t.Context(), "timed out", 2*time.Second, codes.Error)
		equal(t, "spans", r.reasons(), []string{"failed: error", "timed out: slow"})
		equal(t, "turned down", r.Stats().Keeping.TurnedDown, bridge.ByReason{Error: 49})
		time.Sleep(time.Minute)
		if got := handled.Take(); strings.Count(got, "49 error") != 1 {
			t.Errorf("reported %q", got)
		}
	})
}

func TestARuleAndAPercentileKeepTraces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isGold := func(s sdktrace.ReadOnlySpan) bool {
			return slices.Contains(s.Attributes(), attribute.String("plan", "gold"))
		}
		r := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{Percentile: 99, Rule: isGold}))
		for range 200 {
			r.work(t.Context(), "ping", time.Millisecond, codes.Ok)
			r.work(t.Context(), "export", time.Second, codes.Ok)
		}
		r.work(t.Context(), "ping", 5*time.Millisecond, codes.Ok)
		ctx, root := r.Start(t.Context(), "order")
		_, lookup := r.Start(ctx, "lookup", trace.WithAttributes(attribute.String("plan", "gold")))
		lookup.End()
		root.End()
		must(t, r.ForceFlush(t.Context()))
		equal(t, "spans", r.reasons(), []string{"lookup: rule", "order: rule", "ping: percentile"})
	})
}

func TestBadOptionsForKeepingAreRefused(t *testing.T) {
	for want, option := range map[string]bridge.Option{
		"such as 99":                    bridge.WithFlightMode(bridge.FlightMode{Percentile: 0.99}),
		"such as http://localhost:4319": bridge.WithKeepEndpoint("ann:secret@localhost:4319"),
	} {
		_, err := bridge.New(option)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("the error is %q, want %q", text, want)
		}
	}
}

// A noticeServer answers each poll with the next page that a test gives it.
type noticeServer chan keep.Page

func (pages noticeServer) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case page, isUp := <-pages:
		if !isUp {
			return nil, errors.New("connection refused")
		}
		answer := httptest.NewRecorder()
		page.Cursor = "next"
		err := page.Write(answer)
		return answer.Result(), err
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func (pages noticeServer) tell(began time.Time, traceIDs ...trace.TraceID) {
	var page keep.Page
	for _, id := range traceIDs {
		page.Notices = append(page.Notices, keep.Notice{TraceID: id, Reason: keep.Slow, Time: began.UnixNano()})
	}
	pages <- page
}

func followingRig(t *testing.T, options ...bridge.Option) (*keepRig, noticeServer) {
	t.Setenv("SPANMARK_KEEP_ENDPOINT", "http://collector.test:4319")
	server := make(noticeServer)
	return newKeepRig(t, append(options, bridge.WithKeepClient(&http.Client{Transport: server}))...), server
}

func TestANoticeExportsThisProcesssPartOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := followingRig(t)
		state, _ := trace.ParseTraceState("ot=th:8;rv:0123456789abcd")
		caller := trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceState: state,
		})
		ctx, root := r.Start(trace.ContextWithRemoteSpanContext(t.Context(), caller), "serve")
		open := query.Begin(ctx, queryFields{})
		large, child := r.Start(ctx, "large", trace.WithAttributes(attribute.String("x", strings.Repeat("x", 50_000))))
		tick.Instant(large, struct{}{})
		child.End()
		for range 3000 {
			r.work(t.Context(), "boring", 0, codes.Ok)
		}
		must(t, r.ForceFlush(t.Context()))

		server.tell(time.Now(), trace.TraceID{9}, caller.TraceID())
		equal(t, "what had ended", r.reasons(), []string{"large: notice"})
		open.End()
		root.End()
		server.tell(time.Now(), caller.TraceID())
		must(t, r.Shutdown(t.Context()))
		equal(t, "all", r.reasons(), []string{"large: notice", "query: notice", "serve: notice"})
		equal(t, "events", one(t, r.backend.Spans(), "large").Events().Len(), 1)

		served := one(t, r.backend.Spans(), "serve")
		equal(t, "the trace state", served.TraceState().AsRaw(), "ot=rv:0123456789abcd")
		resource := served.Resource.Resource()
		equal(t, "the resource", spantest.Attr(resource.Attributes(), marker.KeyFollowsNotices), "true")
		stats := r.Stats().Keeping
		equal(t, "all, late, kept", []uint64{stats.Notices, stats.LateNotices, stats.Kept.Notice}, []uint64{2, 0, 1})
	})
}

func TestANoticeReachesARecorderOfTheProcessThatFollowsNoEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newKeepRig(t, bridge.WithFlightMode(bridge.FlightMode{}))
		_, server := followingRig(t)
		store.work(t.Context(), "boring", 0, codes.Ok)
		server.tell(time.Now(), store.work(t.Context(), "query", 0, codes.Ok))
		equal(t, "spans", store.reasons(), []string{"query: notice"})
	})
}

func TestShutdownExportsItsPartOfATraceThatWasKeptSinceTheLastPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := followingRig(t)
		noticed := r.work(t.Context(), "noticed", 0, codes.Ok)
		r.work(t.Context(), "boring", 0, codes.Ok)
		server.tell(time.Now(), trace.TraceID{9})
		synctest.Wait() // The follower now pauses.
		go server.tell(time.Now(), noticed)
		must(t, r.Shutdown(t.Context()))
		equal(t, "spans", r.reasons(), []string{"noticed: notice"})
	})
}

func TestTheHorizonAndLateNoticesAreInTheStatsAndTheMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := sdkmetric.NewManualReader()
		meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))
		r, server := followingRig(t, bridge.WithMeterProvider(meters))
		began := time.Now()
		lost := r.work(t.Context(), "lost", time.Minute, codes.Ok)
		equal(t, "the horizon before a wrap", r.Stats().Keeping.Horizon.Round(time.Second), time.Minute)
		ctx, _ := r.Start(t.Context(), "noisy")
		wrap(ctx, r.Recorder, 1<<20, 2)
		server.tell(began, lost)
		time.Sleep(7 * time.Second)
		equal(t, "the horizon", r.Stats().Keeping.Horizon.Round(time.Second), 7*time.Second)
		equal(t, "late", r.Stats().Keeping.LateNotices, 1)

		var collected metricdata.ResourceMetrics
		must(t, metrics.Collect(t.Context(), &collected))
		got := map[string]string{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			switch data := m.Data.(type) {
			case metricdata.Gauge[float64]:
				got[m.Name] = fmt.Sprintf("%.0f %s", data.DataPoints[0].Value, m.Unit)
			case metricdata.Sum[int64]:
				got[m.Name] = fmt.Sprint(data.DataPoints[0].Value)
			}
		}
		equal(t, "metrics", got["spanmark.keep.horizon"]+", "+got["spanmark.keep.late_notices"], "7 s, 1")
	})
}

func TestWhatNoticesCanExportIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := followingRig(t, bridge.WithFlightMode(bridge.FlightMode{NoticedPerSecond: 2}))
		var all []trace.TraceID
		for range 1000 {
			all = append(all, r.work(t.Context(), "boring", 0, codes.Ok))
		}
		server.tell(time.Now(), all...)
		equal(t, "a burst of ten seconds' worth", len(r.reasons()), 20)
		equal(t, "turned down", r.Stats().Keeping.TurnedDown.Notice, 980)
	})
}

func TestEndlessNoticesTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, server := followingRig(t)
		ids, n := make([]trace.TraceID, keep.MaxNotices), 0
		staysFlat(t, func() {
			for range max(2, 24-n/len(ids)) { // The first call fills what is remembered.
				for i := range ids {
					n++
					ids[i] = trace.TraceID{1, byte(n), byte(n >> 8), byte(n >> 16)}
				}
				server.tell(time.Now(), ids...)
			}
			synctest.Wait()
		})
	})
}

func TestADeadEndpointIsReportedNowAndThenAndOwnReasonsStillKeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := followingRig(t)
		close(server)
		r.work(t.Context(), "failed", 90*time.Second, codes.Error)
		equal(t, "spans", r.reasons(), []string{"failed: error"})
		equal(t, "reports", strings.Count(handled.Take(), "collector.test:4319: connection refused"), 2)
	})
}

func TestACrashLeavesItsUnsampledSpansAsKeptOnes(t *testing.T) {
	dir := t.TempDir()
	r := newKeepRig(t, bridge.WithDir(dir), bridge.WithFlightMode(bridge.FlightMode{}))
	r.work(t.Context(), "boring", 0, codes.Ok)

	kept, root := r.Start(t.Context(), "ended after it was kept")
	r.work(kept, "delivered", 0, codes.Ok)
	r.Keep(kept)
	must(t, r.Shutdown(t.Context())) // From here on nothing is copied, as if the process were about to die.
	root.End()

	ctx, _ := r.Start(t.Context(), "in flight")
	r.work(ctx, "step", 0, codes.Ok)
	query.Begin(ctx, queryFields{}).End()
	equal(t, "spans", reasonsOf(recovered(t, dir)), []string{
		"ended after it was kept: call", "in flight: unfinished", "query: unfinished", "step: unfinished",
	})
}

func TestATraceThatWasKeptJustBeforeAKillIsRecovered(t *testing.T) {
	dir, atKill := t.TempDir(), t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := newKeepRig(t, bridge.WithDir(dir), bridge.WithFlightMode(bridge.FlightMode{}))
		r.work(t.Context(), "first", 0, codes.Error)
		time.Sleep(100 * time.Millisecond) // The keeper has sent that, and rests.
		r.work(t.Context(), "second", 0, codes.Error)
		time.Sleep(800 * time.Millisecond)
		must(t, os.CopyFS(atKill, os.DirFS(dir)))
	})
	equal(t, "spans", reasonsOf(recovered(t, atKill)), []string{"second: error"})
}

func TestAKeptTraceWithOnlyOpenSpansSendsASignToCauseANotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := followingRig(t, bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second}))
		r.work(t.Context(), "ends soon", 3*time.Second, codes.Ok)
		_, silent := r.Start(t.Context(), "silent")
		defer silent.End()
		ctx, busy := r.Start(t.Context(), "has an ended child")
		defer busy.End()
		r.work(ctx, "child", 0, codes.Ok)
		time.Sleep(6 * time.Second)
		equal(t, "spans", r.reasons(), []string{"child: slow", "ends soon: slow", "kept: slow"})
		sign := one(t, r.backend.Spans(), "kept")
		equal(t, "its parent", trace.SpanID(sign.ParentSpanID()), silent.SpanContext().SpanID())
	})
}

func TestEachSilentTraceSendsOneSignInItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := followingRig(t, bridge.WithFlightMode(bridge.FlightMode{PerSecond: 100}))
		const traces, apart = 20, 300 * time.Millisecond
		signs := func() int { return len(spantest.Named(r.backend.Spans(), "kept")) }
		for i := range traces {
			ctx, silent := r.Start(t.Context(), "silent")
			defer silent.End()
			r.Keep(ctx)
			time.Sleep(apart)
			// A sign is due after three seconds, and is at most one late.
			elapsed := time.Duration(i+1) * apart
			least, most := int((elapsed-4*time.Second)/apart), max(int((elapsed-3*time.Second)/apart)+1, 0)
			if got := signs(); got < least || got > most {
				t.Errorf("after %v there are %d signs, want %d to %d", elapsed, got, least, most)
			}
		}
		time.Sleep(time.Minute)
		equal(t, "signs", signs(), traces)
	})
}

func TestATraceThatIsKeptInABubbleStopsNoLaterSign(t *testing.T) {
	r, _ := followingRig(t, bridge.WithFlightMode(bridge.FlightMode{PerSecond: 100}))
	synctest.Test(t, func(t *testing.T) {
		ctx, span := r.Start(t.Context(), "in a bubble")
		defer span.End()
		r.Keep(ctx)
	})
	ctx, silent := r.Start(t.Context(), "silent")
	defer silent.End()
	r.Keep(ctx)
	for deadline := time.Now().Add(time.Minute); len(spantest.Named(r.backend.Spans(), "kept")) == 0; {
		if time.Now().After(deadline) {
			t.Fatal("no sign was sent")
		}
		time.Sleep(100 * time.Millisecond)
	}
}
