package keepprocessor

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

func TestTheHeadSampleIsThatOfTheSDK(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, ratio := range []float64{0, 0.001, 0.01, 0.5, 1} {
		sampler, head := sdktrace.TraceIDRatioBased(ratio), newHeadSample(ratio)
		for range 20_000 {
			var id trace.TraceID
			le.PutUint64(id[:], random.Uint64())
			le.PutUint64(id[8:], random.Uint64())
			want := sampler.ShouldSample(sdktrace.SamplingParameters{TraceID: id}).Decision == sdktrace.RecordAndSample
			require.Equal(t, want, head.has(pcommon.TraceID(id)), "%v at %v", id, ratio)
		}
	}
}

func TestWhatIsDecidedPassesUntouchedAndTakesNoRing(t *testing.T) {
	inBubble(t, func(r *rig) {
		td := request(failedRoot(-1), span{trace: 1, attrs: keptByRecorder}, span{trace: 2, resource: followsNotices},
			span{name: "without a trace"})
		spantest.Spans(td)[3].SetTraceID(pcommon.TraceID{})
		require.NoError(r, r.offer("", td))
		pass(promptly)
		assert.Equal(r, encoded(td), encoded(r.got[""][0]))
		assert.Nil(r, r.keeper.hold)
		assert.Zero(r, testing.AllocsPerRun(10, func() { newTriage(td, 1<<63) }))
	}, onDisk(t))
}

func encoded(td ptrace.Traces) string {
	text, _ := new(ptrace.JSONMarshaler).MarshalTraces(td)
	return string(text)
}

func TestEachReasonKeepsTheEarlierAndTheLaterSpans(t *testing.T) {
	const remoteParent, localParent = 0x300, 0x100
	configure := func(c *Config) {
		c.Slow = time.Second
		c.Rules = []RuleConfig{{Name: "pay*"}}
	}
	for i, c := range []struct {
		reason string
		span
	}{
		{"error", span{failed: true, isRoot: true}},
		{"error", span{failed: true, flags: remoteParent}},
		{"error", span{failed: true, kind: ptrace.SpanKindServer}},
		{"error", span{failed: true, kind: ptrace.SpanKindConsumer}},
		{"slow", span{took: time.Second}},
		{"rule", span{name: "payment"}},
		{"hang", span{attrs: map[string]any{marker.KeyHungName: "GET"}}},
		{"unfinished", span{took: time.Hour, attrs: map[string]any{marker.KeyUnfinished: true}}},
		// A panic has ended the request's spans, and the crash has a span of its own under them.
		{"unfinished", span{failed: true, flags: localParent, attrs: map[string]any{marker.KeyCrash: true}}},
		// An interval that marker_map has given up on shows no death.
		{"", span{attrs: map[string]any{marker.KeyUnfinished: true, "marker.category": "db"}}},
		{"", span{failed: true, kind: ptrace.SpanKindClient, flags: localParent}},
		{"", span{isRoot: true, took: time.Second - 1, flags: 1}},
		{"", span{took: -time.Hour}},
	} {
		inBubble(t, func(r *rig) {
			c.trace = 1
			r.send(span{trace: 1, name: "~early"}, span{trace: 2, name: "other"})
			r.send(c.span)
			r.send(span{trace: 1, name: "~late"})
			pass(promptly)
			if c.reason == "" {
				assert.Empty(r, r.lines(""), "case %d", i)
				return
			}
			own := strings.TrimSpace(c.name + " " + c.reason)
			assert.Equal(r, []string{own, "~early " + c.reason, "~late " + c.reason}, r.lines(""), "case %d", i)
			assert.Equal(r, map[string]int64{"reason=" + c.reason: 1}, r.series("kept"))
		}, configure)
	}
}

func TestARuleNeedsAllItsConditions(t *testing.T) {
	meeting := span{service: "shop", name: "GET /cart", took: time.Second, failed: true,
		attrs: map[string]any{"status": 503}, resource: map[string]any{"tier": "gold"}}
	rules, err := parseRules([]RuleConfig{{
		Service: "shop", Name: []any{"GET *", "!GET /health"}, AtLeast: time.Second, Failed: true,
		Attributes: map[string]any{"status": []any{429, ">=500"}, "tier": "gold"},
	}})
	require.NoError(t, err)
	isMet := func(change func(*span)) bool {
		s := meeting
		change(&s)
		out := spantest.Spans(request(s))[0]
		return (&judge{rules: rules}).senderOf("", out.Resource.Resource()).hasRuleFor(out.Span)
	}
	for _, status := range []any{503, 429, "503", "429", 500.5} {
		assert.True(t, isMet(func(s *span) { s.attrs = map[string]any{"status": status} }), status)
	}
	for i, change := range []func(*span){
		func(s *span) { s.service = "shops" },
		func(s *span) { s.name = "GET /health" },
		func(s *span) { s.took-- },
		func(s *span) { s.failed = false },
		func(s *span) { s.attrs = map[string]any{"status": 404} },
		func(s *span) { s.attrs = map[string]any{"status": 503, "tier": "tin"} },
		func(s *span) { s.resource = nil },
	} {
		assert.False(t, isMet(change), "case %d", i)
	}
}

func TestThePercentileIsThatOfTheServiceAndName(t *testing.T) {
	inBubble(t, func(r *rig) {
		for n := range 200 {
			r.send(span{trace: n, service: "quick", name: "GET", isRoot: true, took: time.Millisecond},
				span{trace: n, service: "batch", name: "GET", isRoot: true, took: time.Minute})
		}
		r.send(span{trace: 200, service: "quick", name: "GET", isRoot: true, took: time.Second},
			span{trace: 201, service: "batch", name: "GET", isRoot: true, took: time.Second})
		r.expect("GET percentile")
		assert.Equal(r, "quick", r.spans("")[0].Service())
	}, func(c *Config) { c.Percentile = 99 })
}

func TestAStormOfErrorsCrowdsOutNoSlowTrace(t *testing.T) {
	inBubble(t, func(r *rig) {
		for n := range 25 {
			r.send(failedRoot(n))
		}
		r.send(span{trace: 100, name: "both", isRoot: true, failed: true, took: time.Second})
		pass(promptly)
		assert.Contains(r, r.lines(""), "both slow")
		assert.Equal(r, map[string]int64{"reason=error": 10, "reason=slow": 1}, r.series("kept"))
		assert.Equal(r, map[string]int64{"reason=error": 16}, r.series("turned_down"))
	}, func(c *Config) { c.Slow, c.PerSecond = time.Second, 1 })
}

func TestATraceThatItsRecorderKeptReleasesWhatIsHeld(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(span{trace: 1, name: "early"}, span{trace: 2, name: "other"})
		r.send(span{trace: 1, name: "go", attrs: keptByRecorder, resource: followsNotices})
		r.expect("early notice", "go call")
		r.send(span{trace: 1, name: "late"})
		r.expect("early notice", "go call", "late notice")
	})
}

func TestAKeptSpanChangesOnlyByItsMarksAndBringsItsSchemas(t *testing.T) {
	withEvent := func(trace int) ptrace.Traces {
		td := request(span{trace: trace, name: "work", attrs: map[string]any{"a": []any{1, "b"}}})
		rs := td.ResourceSpans().At(0)
		rs.SetSchemaUrl("https://example.com/resource")
		rs.ScopeSpans().At(0).SetSchemaUrl("https://example.com/scope")
		s := spantest.Spans(td)[0]
		s.TraceState().FromRaw("ot=th:0;rv:0123456789abcd,a=b")
		s.Events().AppendEmpty().Attributes().PutStr(marker.KeyType, "Query")
		schema := rs.ScopeSpans().AppendEmpty().Scope()
		schema.SetName("Query")
		schema.Attributes().PutStr(marker.KeySchema, `{"name":"Query"}`)
		return td
	}
	inBubble(t, func(r *rig) {
		mixed := withEvent(1)
		withEvent(-1).ResourceSpans().MoveAndAppendTo(mixed.ResourceSpans())
		require.NoError(r, r.offer("", mixed))
		r.restart()
		r.notice(1)
		pass(promptly)

		want := withEvent(1)
		s := spantest.Spans(want)[0]
		s.TraceState().FromRaw("ot=rv:0123456789abcd,a=b")
		s.Attributes().PutBool(marker.KeyKept, true)
		s.Attributes().PutStr(marker.KeyKeptReason, "notice")
		require.Len(r, r.got[""], 2)
		assert.Equal(r, encoded(withEvent(-1)), encoded(r.got[""][0]))
		assert.Equal(r, encoded(want), encoded(r.got[""][1]))
	}, onDisk(t))
}

func TestALargeResourceIsHeldAndSentOnceForManyRequests(t *testing.T) {
	inBubble(t, func(r *rig) {
		large := map[string]any{"text": strings.Repeat("x", 50<<10)}
		for n := range 2000 {
			r.send(span{trace: 1, name: fmt.Sprint(n), resource: large})
		}
		r.notice(1)
		pass(promptly)
		assert.Len(r, r.spans(""), 2000)
		require.Len(r, r.got[""], 1)
		assert.Equal(r, 1, r.got[""][0].ResourceSpans().Len())
	})
}

func TestResourcesThatAreGoneAreForgotten(t *testing.T) {
	inBubble(t, func(r *rig) {
		for n := range 5000 {
			r.send(span{trace: n, service: fmt.Sprint(n, strings.Repeat("x", 2000))})
		}
		size := 0
		for text := range r.keeper.hold.texts.byText {
			size += len(text)
		}
		assert.Less(r, size, 3<<20/2)
		r.wrap()
		r.wrap()
		assert.Len(r, r.keeper.hold.texts.byID, 2, "the resource and the scope of wrap")
	})
}

func TestASpanThatIsTooLargeToHoldIsCountedUnlessItIsKept(t *testing.T) {
	inBubble(t, func(r *rig) {
		large := map[string]any{"text": strings.Repeat("x", 200<<10)}
		r.send(span{trace: 1, name: "large", attrs: large}, failedRoot(1), span{trace: 2, attrs: large})
		r.expect("large error", "root error")
		assert.Equal(r, map[string]int64{"cause=too_large": 1}, r.series("lost"))
	})
}

func TestARequestLargerThanTheRingLosesNothingOfAKeptTrace(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(span{trace: 1, name: "early"})
		var spans []span
		for n := range 80 {
			spans = append(spans, span{trace: 1 + n%2, name: fmt.Sprint(n, strings.Repeat("x", 100<<10))})
		}
		r.send(append(spans, failedRoot(1))...)
		pass(promptly)
		assert.Len(r, r.spans(""), 42)
		for _, batch := range r.got[""] {
			assert.Less(r, new(ptrace.ProtoMarshaler).TracesSize(batch), 2<<20)
		}
	})
}

func TestTheHorizonTellsWhichNoticesAreLate(t *testing.T) {
	inBubble(t, func(r *rig) {
		horizon := func() float64 {
			m, err := r.telemetry.GetMetric("otelcol_processor_keep_horizon")
			require.NoError(r, err)
			return m.Data.(metricdata.Gauge[float64]).DataPoints[0].Value
		}
		r.send(span{trace: 1})
		late := pageOf(1)
		pass(time.Minute)
		assert.InDelta(r, 60, horizon(), 0.001)
		r.wrap()
		pass(7 * time.Second)
		assert.InDelta(r, 7, horizon(), 0.001)
		r.hear(late)
		r.notice(2)
		r.expect()
		assert.EqualValues(r, 2, r.sum("notices"))
		assert.EqualValues(r, 1, r.sum("late_notices"))
	})
}

func TestARequestThatNestsTooDeepIsRefusedAndHarmsNoOthers(t *testing.T) {
	inBubble(t, func(r *rig) {
		assert.True(r, consumererror.IsPermanent(r.offer("", tracegen.TooDeep(request(span{trace: 1})))))
		r.send(failedRoot(1))
		r.expect("root error")
	})
}
