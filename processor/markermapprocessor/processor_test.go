package markermapprocessor

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

var (
	request = span{name: "request", id: 1, end: time.Second}
	miss    = span{name: "miss", phase: "instant", id: 2, parent: 1, start: 10}
	query   = span{name: "query", phase: "interval", id: 3, parent: 1, start: 20, end: 30}
	jobOpen = span{name: "job", phase: "start", id: 4, start: 100}
	jobEnd  = span{name: "job", phase: "end", id: 5, end: 900}

	errDown = errors.New("the backend is down")
)

func TestOrdinarySpansPassAtOnceAsTheyAre(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		for i := range 2 {
			td := traces(request)
			require.NoError(r, r.ConsumeTraces(r.Context(), td))
			assert.True(r, td == r.deliveries()[i].Traces, "the batch was copied")
			assert.Equal(r, traces(request), td)
			r.send(jobOpen) // The second time, something is held.
		}
	})
}

func TestASpanGainsTheInstantsThatArrivedBeforeIt(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(miss)
		r.send(query, request, span{name: "hit", phase: "instant", id: 9, parent: 1, start: 40})
		assert.Equal(r, []string{"request*miss*hit"}, r.names())
		r.wait(due)
		assert.Equal(r, []string{"request*miss*hit", "query"}, r.names())
		assert.Empty(r, r.spans()[1].Attr("marker.phase"))
		assert.EqualValues(r, 2, r.metric("received", attribute.String("phase", "instant")))
		assert.EqualValues(r, 2, r.metric("written", attribute.String("form", "event")))
		assert.EqualValues(r, 1, r.metric("written", attribute.String("form", "span")))
		assert.Zero(r, r.metric("held")+r.metric("held_size"))
	})
}

func TestHalvesInSeparateRequestsPairInEitherOrder(t *testing.T) {
	for _, order := range [][2]span{{jobOpen, jobEnd}, {jobEnd, jobOpen}} {
		withRig(t, nil, func(r *rig) {
			r.send(order[0])
			r.wait(1900 * time.Millisecond)
			assert.EqualValues(r, 1, r.metric("held"))
			r.send(order[1])
			r.wait(due)
			require.Equal(r, []string{"job"}, r.names())
			assert.EqualValues(r, 800, r.spans()[0].EndTimestamp()-r.spans()[0].StartTimestamp())
			assert.EqualValues(r, 1, r.metric("paired"))
		})
	}
}

func TestMaxOpenBoundsAStartAndWaitAnEnd(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(jobOpen)
		r.wait(5*time.Minute - time.Second)
		assert.Empty(r, r.names())
		assert.EqualValues(r, 1, r.metric("open"))
		r.wait(2 * time.Second)
		r.send(jobEnd)
		r.wait(due)
		require.Len(r, r.spans(), 2)
		assert.Equal(r, "true", r.spans()[0].Attr("spanmark.unfinished"))
		assert.Equal(r, "true", r.spans()[1].Attr("spanmark.start_unknown"))
		assert.Equal(r, []int64{0, 1, 1}, []int64{r.metric("open"), r.metric("unfinished"), r.metric("start_unknown")})
	})
}

func TestAFailedForwardChangesNothingSoARetryIsSafe(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(miss)
		td := traces(query, request)
		r.answer(errDown)
		require.ErrorIs(r, r.ConsumeTraces(r.Context(), td), errDown)
		assert.Equal(r, []int64{1, 1}, []int64{r.metric("received"), r.metric("held")})
		r.answer(nil)
		require.NoError(r, r.ConsumeTraces(r.Context(), td))
		r.wait(due)
		assert.Equal(r, []string{"request*miss", "query"}, r.names())
		assert.Zero(r, r.metric("repeats"))
	})
}

func TestAFailedFlushIsRetried(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answer(errDown)
		r.send(query)
		r.wait(time.Hour)
		assert.Positive(r, r.metric("held_size"))
		r.answer(nil)
		r.wait(backoff.MaxPause + time.Second)
		assert.Equal(r, []string{"query"}, r.names())
		assert.Equal(r, []int64{1, 0, 0}, []int64{r.metric("written"), r.metric("lost"), r.metric("held_size")})
	})
}

func TestAFlushThatKeepsFailingIsCountedAsLost(t *testing.T) {
	lostAfter := map[error]time.Duration{errDown: 6 * time.Minute, consumererror.NewPermanent(errDown): due}
	for err, after := range lostAfter {
		withRig(t, func(c *Config) { c.RetryFor = 5 * time.Minute }, func(r *rig) {
			r.answer(err)
			r.send(query, miss)
			r.wait(after)
			assert.Equal(r, []int64{0, 2, 0}, []int64{r.metric("written"), r.metric("lost"), r.metric("held_size")})
		})
	}
}

func TestRepeatsAreDroppedAndLateMarkersComeOutAlone(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(query, request)
		r.wait(due)
		r.send(query, miss)
		r.wait(due)
		assert.Equal(r, []string{"request", "query", "miss*miss"}, r.names())
		assert.Equal(r, spanID(request.id), r.spans()[2].ParentSpanID())
		assert.Equal(r, []int64{1, 1}, []int64{r.metric("repeats"), r.metric("late")})
	})
}

func TestAMalformedMarkerPassesUnchangedAndIsCounted(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		bad := span{name: "bad", phase: "begin", id: 9}
		r.send(bad, query)
		assert.Equal(r, traces(bad), r.deliveries()[0].Traces)
		assert.EqualValues(r, 1, r.metric("malformed"))
	})
}

func TestRulesFromTheConfigurationApply(t *testing.T) {
	loaded, err := loadConfig(t, "marker_map/all")
	require.NoError(t, err)
	loaded.Rules = append(loaded.Rules, map[string]any{"redact": "user"})
	withRig(t, func(c *Config) { c.Rules = loaded.Rules }, func(r *rig) {
		r.send(
			span{name: "ping, pong", phase: "interval", id: 1, attrs: map[string]any{"http.response.status_code": 200}},
			span{name: "query", phase: "interval", id: 2, attrs: map[string]any{"db.table": "users", "user": "ann"}},
		)
		r.wait(due)
		require.Equal(r, []string{"query users"}, r.names())
		want := map[string]any{"db.table": "users", "user": "REDACTED", "team": "7", "shard": int64(7)}
		assert.Equal(r, want, r.spans()[0].Attributes().AsRaw())
		assert.EqualValues(r, 1, r.metric("dropped", attribute.String("rule", "fast polls")))
		assert.EqualValues(r, 1, r.metric("redacted", attribute.String("rule", "rules[2]")))
	})
}

func nthStart(n uint64) span {
	return span{name: "job", phase: "start", id: n + 1, attrs: map[string]any{"marker.key": strconv.FormatUint(n, 10)}}
}

func TestAtACapTheOldestAreDecidedEarly(t *testing.T) {
	for metric, c := range map[string]struct {
		configure func(*Config)
		limit     int64
	}{
		"held":      {func(c *Config) { c.MaxMarkers = 100 }, 100},
		"open":      {func(c *Config) { c.MaxOpenIntervals = 100 }, 100},
		"held_size": {func(c *Config) { c.MaxHeldMiB = 1 }, 1 << 20},
	} {
		for _, tenants := range []uint64{1, 5} {
			configure := func(config *Config) {
				c.configure(config)
				config.MetadataKeys = []string{"x-tenant"}
			}
			withRig(t, configure, func(r *rig) {
				for n := range uint64(1000) {
					require.NoError(r, r.sendAs(strconv.FormatUint(n%tenants, 10), nthStart(n)))
					if r.wait(0); n%20 == 0 {
						require.LessOrEqual(r, r.metric(metric), c.limit, metric)
					}
				}
				assert.Less(r, r.spans()[0].Attr("marker.key"), "5")
				assert.EqualValues(r, len(r.spans()), r.metric("early"))
				require.NoError(r, r.Shutdown(r.Context()))
				assert.Len(r, r.spans(), 1000)
			})
		}
	}
}

func TestWhenNothingGetsOutItPushesBackAndLosesNothing(t *testing.T) {
	withRig(t, func(c *Config) { c.MaxHeldMiB = 1 }, func(r *rig) {
		r.answer(errDown)
		large := span{name: "large", phase: "interval", attrs: map[string]any{"text": strings.Repeat("x", 10<<10)}}
		var err error
		for err == nil && large.id < 1000 {
			large.id++
			err = r.ConsumeTraces(r.Context(), traces(large))
		}
		require.ErrorIs(r, err, errFull)
		assert.False(r, consumererror.IsPermanent(err))
		assert.EqualValues(r, 1, r.metric("refused"))
		assert.Less(r, r.metric("held_size"), int64(1<<20))
		require.ErrorIs(r, r.ConsumeTraces(r.Context(), traces(request)), errDown, "ordinary spans are not pushed back")

		r.answer(nil)
		r.wait(backoff.MaxPause)
		r.send(large)
		r.wait(due)
		assert.Len(r, r.spans(), int(large.id))
	})
}

func TestShutdownFlushesAllWithOpenIntervalsFlagged(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(jobOpen, query)
		r.answer(errDown)
		time.AfterFunc(3*time.Second, func() { r.answer(nil) })
		require.NoError(r, r.Shutdown(r.Context()))
		assert.Equal(r, []string{"job", "query"}, r.names())
		assert.Equal(r, "true", r.spans()[0].Attr("spanmark.unfinished"))
		assert.EqualError(r, r.ConsumeTraces(r.Context(), traces(miss)), "marker_map is shutting down")
	})
}

func TestShutdownGivesUpInTimeAndSaysWhatWasLost(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answerWith(func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		r.send(jobOpen, query)
		r.wait(due)
		start := time.Now()
		require.ErrorContains(r, r.Shutdown(r.Context()), "lost 2 markers")
		assert.Equal(r, 10*time.Second, time.Since(start))
		assert.EqualValues(r, 2, r.metric("lost"))
	})
}

func TestTenantsAreNotMixed(t *testing.T) {
	withRig(t, func(c *Config) { c.MetadataKeys = []string{"x-tenant"} }, func(r *rig) {
		require.NoError(r, r.sendAs("a", jobOpen, miss))
		require.NoError(r, r.sendAs("b", jobOpen, jobEnd, request))
		assert.Equal(r, []string{"request"}, r.names())
		authorization := r.deliveries()[0].metadata.Get("authorization")
		assert.Equal(r, []string{"secret"}, authorization, "ordinary spans keep their request's")

		require.NoError(r, r.Shutdown(r.Context()))
		unfinished := map[string]string{}
		for _, d := range r.deliveries()[1:] {
			assert.Empty(r, d.metadata.Get("authorization"))
			for _, job := range spantest.Named(spantest.Spans(d.Traces), "job") {
				unfinished[d.metadata.Get("x-tenant")[0]] = job.Attr("spanmark.unfinished")
			}
		}
		assert.Equal(r, map[string]string{"a": "true", "b": ""}, unfinished)
	})
}

func TestWithoutMetadataKeysMappedSpansCarryNoMetadata(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		require.NoError(r, r.sendAs("a", query))
		r.wait(due)
		assert.Empty(r, r.deliveries()[0].metadata.Get("x-tenant"))
	})
}

func TestTenantsPastTheLimitWaitForOneToGoIdle(t *testing.T) {
	withRig(t, func(c *Config) { c.MetadataKeys, c.MetadataCardinalityLimit = []string{"x-tenant"}, 1 }, func(r *rig) {
		require.NoError(r, r.sendAs("a", query))
		require.EqualError(r, r.sendAs("b", query), "marker_map is at metadata_cardinality_limit")
		require.NoError(r, r.sendAs("b", request))
		r.wait(6 * time.Minute)
		require.NoError(r, r.sendAs("b", query))
	})
}

func TestConcurrentSendersAndAFlakyConsumerAccountForEveryMarker(t *testing.T) {
	const senders, rounds = 4, 100
	withRig(t, func(c *Config) { c.MaxMarkers = 50 }, func(r *rig) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		r.answerWith(func(context.Context) error {
			mu.Lock()
			pause, fails := random.IntN(300), random.IntN(3) == 0
			mu.Unlock()
			if time.Sleep(time.Duration(pause) * time.Millisecond); fails {
				return errDown
			}
			return nil
		})
		var wg sync.WaitGroup
		for sender := range uint64(senders) {
			wg.Go(func() {
				for round := range uint64(rounds) {
					parent := (sender*rounds+round)*10 + 1
					first := span{name: "miss", phase: "instant", id: parent + 1, parent: parent}
					second := span{name: "query", phase: "interval", id: parent + 2, parent: parent, start: 5, end: 9}
					for _, spans := range [][]span{{first}, {second, {name: "request", id: parent}}} {
						for r.ConsumeTraces(r.Context(), traces(spans...)) != nil {
							time.Sleep(time.Millisecond)
						}
					}
				}
			})
		}
		wg.Wait()
		r.answer(nil)
		require.NoError(r, r.Shutdown(r.Context()))
		all := strings.Join(r.names(), " ")
		for _, name := range []string{"request", "query", "*miss"} {
			assert.Equal(r, senders*rounds, strings.Count(all, name), name)
		}
		assert.EqualValues(r, 2*senders*rounds, r.metric("written"))
	})
}
