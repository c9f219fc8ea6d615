package slowphaseprocessor

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

var errDown = errors.New("the backend is down")

func TestATraceIsJudgedWholeWhicheverPartComesFirst(t *testing.T) {
	orders := map[string][2]tracegen.Span{"root first": {request, query}, "root last": {query, request}}
	for name, order := range orders {
		t.Run(name, func(t *testing.T) {
			inBubble(t, defaults, func(r *rig) {
				r.send(trace(1, order[0]))
				pass(5 * time.Second)
				r.send(trace(1, order[1]))
				pass(5 * time.Second)
				assert.Empty(r, r.lines(""))
				assert.EqualValues(r, 2, r.sum("held"))
				pass(2 * time.Second)
				assert.ElementsMatch(r, []string{"request query 0.12", "query"}, r.lines(""))
				assert.Equal(r, map[string]int64{"budget=request,phase=query": 1}, r.series("verdicts"))
				assert.Equal(r, map[string]int64{"reason=complete": 1}, r.series("released"))
			})
		})
	}
}

func TestAVerdictAllowsForClockSkewAndConsumers(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		td := tracegen.Table(`
			1 0 web@a  server     0 150 request
			2 1 jobs@a consumer   1 149 consume
			3 1 web@a  client    10 140 call
			4 3 db@b   server   515 635 query`)
		want := spantest.Named(spantest.Spans(td), "query")[0].StartTimestamp()
		r.send(td)
		pass(settle)
		assert.Contains(r, r.lines(""), "request query 0.12")
		assert.Equal(r, want, spantest.Named(spantest.Spans(r.batches("")...), "query")[0].StartTimestamp())
	})
}

func TestPhasesWaitForASlowRoot(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.send(trace(1, query))
		pass(50 * time.Second)
		r.send(trace(1, request))
		pass(settle)
		assert.Equal(r, []string{"query", "request query 0.12"}, r.lines(""))
	})
}

func TestASpanWhosePhasesHaveLeftIsNotBlamedForThem(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		handler, deep := query, query
		handler.Name = "handler"
		deep.ID, deep.Parent = 3, 2
		r.send(trace(1, deep))
		pass(61 * time.Second)
		assert.Equal(r, []string{"query"}, r.lines(""))
		r.send(trace(1, handler, request))
		r.send(trace(2, request))
		pass(settle)
		assert.Equal(r, []string{"query", "handler", "request", "request unattributed 0.15"}, r.lines(""))
		assert.EqualValues(r, 1, r.sum("unjudged"))
		assert.Equal(r, map[string]int64{"reason=max_hold": 1, "reason=complete": 2}, r.series("released"))
	})
}

func TestASpanAfterItsRootHasLeftIsCountedLate(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.send(trace(1, request))
		pass(settle)
		r.send(trace(1, query))
		pass(settle)
		assert.Len(r, r.lines(""), 2)
		assert.EqualValues(r, 1, r.series("released")["reason=late"])
	})
}

func TestATraceThatNeverRestsLeavesAtMaxHold(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.send(trace(1, request))
		for i := range uint64(61) {
			r.send(trace(1, tracegen.Span{Name: "poll", ID: 2 + i, Parent: 1}))
			pass(time.Second)
		}
		assert.GreaterOrEqual(r, len(r.lines("")), 61)
	})
}

func TestHeldSpansComeOutUnchanged(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		in := []ptrace.Traces{tracegen.Hostile(rt), tracegen.Hostile(rt)}
		var out []ptrace.Traces
		inBubble(t, func(c *Config) { c.Budgets = nil }, func(r *rig) {
			r.send(in[0])
			r.send(in[1])
			require.NoError(r, r.Shutdown(r.Context()))
			out = r.batches("")
		})
		require.Equal(rt, in[0].SpanCount()+in[1].SpanCount(), len(spantest.Spans(out...)))
		require.Equal(rt, tracegen.Canonical(rt, in...), tracegen.Canonical(rt, out...))
	})
}

func TestTheSchemaOfEventsStaysWithThem(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		td := trace(1, request)
		scope := td.ResourceSpans().At(0).ScopeSpans().AppendEmpty().Scope()
		scope.SetName("cache")
		scope.Attributes().PutStr("marker.schema", "{}")
		r.send(td)
		pass(settle)
		assert.Equal(r, "cache", r.batches("")[0].ResourceSpans().At(0).ScopeSpans().At(0).Scope().Name())
	})
}

func TestAResourceIsHeldOnceForAllItsTraces(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		td := trace(1, tracegen.Siblings(1000)...)
		td.ResourceSpans().At(0).Resource().Attributes().PutStr("large", strings.Repeat("x", 100_000))
		for i, s := range spantest.Spans(td) {
			s.SetTraceID([16]byte{byte(i), byte(i >> 8), 1})
		}
		r.send(td)
		assert.Less(r, r.sum("held_size"), int64(1<<20))
	})
}

func TestALargeTraceIsJudgedWholeAndLeavesInBatchesThatGRPCTakes(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		spans := tracegen.Chain(100_000)
		spans[0].Name = "request"
		r.send(trace(1, spans...))
		pass(settle)
		lines := r.lines("")
		assert.Len(r, lines, 100_000)
		assert.Equal(r, "request step 0.199998", lines[0])
		for _, td := range r.batches("") {
			assert.Less(r, new(ptrace.ProtoMarshaler).TracesSize(td), 4<<20)
		}
	})
}

func TestAtTheCapTracesLeaveEarlyAndNoneIsLost(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxHeldMiB = 1 }, func(r *rig) {
		for i := range 500 {
			r.send(padded(i, 10_000))
			assert.LessOrEqual(r, r.sum("held_size"), int64(1<<20))
			pass(0)
		}
		assert.Greater(r, r.series("released")["reason=memory"], int64(400))
		pass(settle)
		assert.Len(r, r.lines(""), 500)
	})
}

func TestARequestLargerThanTheCapGetsInOnItsRetry(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxHeldMiB = 1 }, func(r *rig) {
		r.send(trace(1, query))
		require.ErrorIs(r, r.offer("", padded(2, 2<<20)), errFull)
		pass(0)
		r.send(padded(2, 2<<20))
		pass(0)
		assert.Len(r, r.lines(""), 2)
	})
}

func TestAnOutageIsRetriedAndPushesBackOnItsTenantAlone(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxHeldMiB, c.MetadataKeys = 1, []string{"x-tenant"} }, func(r *rig) {
		r.answerBy(func(_ context.Context, tenant string) error { return map[string]error{"down": errDown}[tenant] })
		require.NoError(r, r.offer("down", trace(0, request, query)))
		taken := 2
		for i := 1; i <= 200; i++ {
			if err := r.offer("down", padded(i, 10_000)); err == nil {
				taken++
			} else {
				assert.False(r, consumererror.IsPermanent(err))
			}
			pass(0)
		}
		assert.EqualValues(r, 202-taken, r.sum("refused"))
		assert.Less(r, taken, 100)
		require.NoError(r, r.offer("up", padded(1, 10_000)))
		pass(time.Minute)
		assert.Len(r, r.lines("up"), 1)

		r.failWith(nil)
		pass(settle)
		assert.Len(r, r.lines("down"), taken)
		assert.Equal(r, "request query 0.12", r.lines("down")[0])
		assert.Equal(r, map[string]int64{"budget=request,phase=query": 1}, r.series("verdicts"))
	})
}

func TestWhatIsRefusedForGoodIsCountedLost(t *testing.T) {
	inBubble(t, func(c *Config) { c.RetryFor = 5 * time.Minute }, func(r *rig) {
		r.failWith(consumererror.NewPermanent(errDown))
		r.send(trace(1, request, query))
		pass(settle)
		assert.EqualValues(r, 2, r.sum("lost"))
		r.failWith(errDown)
		r.send(trace(2, request))
		pass(5 * time.Minute)
		assert.EqualValues(r, 2, r.sum("lost"))
		pass(15 * time.Second)
		assert.EqualValues(r, 3, r.sum("lost"))
	})
}

func TestShutdownJudgesAndDeliversWhatIsHeld(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.failWith(errDown)
		r.send(trace(1, request, query))
		pass(time.Minute)
		r.send(trace(2, request))
		time.AfterFunc(time.Second, func() { r.failWith(nil) })
		start := time.Now()
		require.NoError(r, r.Shutdown(r.Context()))
		assert.Less(r, time.Since(start), 2*time.Second)
		assert.Equal(r, []string{"request query 0.12", "query", "request unattributed 0.15"}, r.lines(""))
		assert.EqualError(r, r.offer("", trace(3, request)), "slow_phase is shutting down")
	})
}

func TestShutdownGivesUpOnAHungConsumerAndSaysWhatIsLost(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.answerBy(func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		})
		r.send(trace(1, request, query))
		start := time.Now()
		assert.ErrorContains(r, r.Shutdown(r.Context()), "lost 2 spans")
		assert.Equal(r, 20*time.Second, time.Since(start))
	})
}

func TestTenantsShareNeitherTracesNorMetadata(t *testing.T) {
	inBubble(t, func(c *Config) { c.MetadataKeys, c.MetadataCardinalityLimit = []string{"x-tenant"}, 2 }, func(r *rig) {
		require.NoError(r, r.offer("a", trace(1, request)))
		require.NoError(r, r.offer("b", trace(1, query)))
		require.EqualError(r, r.offer("c", trace(1, request)), "slow_phase is at metadata_cardinality_limit")
		pass(61 * time.Second)
		assert.Equal(r, []string{"request unattributed 0.15"}, r.lines("a"))
		assert.Equal(r, []string{"query"}, r.lines("b"))
		require.NoError(r, r.offer("c", trace(1, request)))
		pass(settle)
		assert.Equal(r, []string{"request unattributed 0.15"}, r.lines("c"))
	})
}

func TestTheVerdictsMetricHasBoundedSeries(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxPhases, c.Budgets[0].Service = 2, "web" }, func(r *rig) {
		for i := range 100 {
			phase := query
			phase.Name = "query" + strconv.Itoa(i%50)
			r.send(trace(i, request, phase))
		}
		pass(settle)
		assert.Equal(r, map[string]int64{
			"budget=web: request,phase=query0":  2,
			"budget=web: request,phase=query1":  2,
			"budget=web: request,phase=(other)": 96,
		}, r.series("verdicts"))
		assert.Contains(r, r.lines(""), "request query49 0.12")
	})
}

func TestConcurrentSendersLoseNothing(t *testing.T) {
	inBubble(t, func(c *Config) { c.MaxHeldMiB, c.MetadataKeys = 1, []string{"x-tenant"} }, func(r *rig) {
		var senders sync.WaitGroup
		for sender := range 8 {
			senders.Go(func() {
				for i := range 200 {
					for r.offer(strconv.Itoa(sender%2), padded(sender<<16|i, 5000)) != nil {
						time.Sleep(time.Millisecond)
					}
				}
			})
		}
		senders.Wait()
		require.NoError(r, r.Shutdown(r.Context()))
		assert.Len(r, r.lines("0"), 800)
		assert.Len(r, r.lines("1"), 800)
	})
}

func TestClockSkewIsCorrectedForTheVerdictUnlessThatIsTurnedOff(t *testing.T) {
	const skewed = `
		1 0 web@north server   0 150 request
		2 1 web@north client   5 145 call
		3 2 db@south  server 510 640 query`
	for off, want := range map[bool]string{false: "request query 0.13", true: "request call 0.14"} {
		inBubble(t, func(c *Config) { c.NoSkewCorrection = off }, func(r *rig) {
			r.send(tracegen.Table(skewed))
			pass(settle)
			assert.Contains(r, r.lines(""), want)
		})
	}
}
