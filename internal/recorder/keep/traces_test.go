package keep_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

func idOf(n int) (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[8:], uint64(n)+1)
	return id
}

func pageOf(from, to int) (page keep.Page) {
	for n := from; n < to; n++ {
		page.Notices = append(page.Notices, keep.Notice{TraceID: idOf(n), Time: int64(n)})
	}
	return page
}

func TestADecisionTakesEffectWithAdvance(t *testing.T) {
	traces := keep.NewTraces(keep.Policy{})
	first, second := traces.Ask(idOf(0), keep.Slow), traces.Ask(idOf(0), keep.Error)
	if first != keep.KeptNow || second != keep.KeptBefore {
		t.Errorf("the answers are %v and %v", first, second)
	}
	traces.Hear(pageOf(0, 2), 0)
	if traces.ReasonOf(idOf(0)) != keep.NotKept || traces.ReasonOf(idOf(1)) != keep.NotKept {
		t.Error("a trace is kept before Advance")
	}
	if fresh := traces.Advance(); len(fresh) != 2 {
		t.Errorf("%d traces are new, want 2", len(fresh))
	}
	for n, want := range []keep.Reason{keep.Slow, keep.Noticed, keep.NotKept} {
		if got := traces.ReasonOf(idOf(n)); got != want {
			t.Errorf("trace %d has the reason %q, want %q", n, got, want)
		}
	}
	if traces.Hear(pageOf(0, 2), 0) || len(traces.Advance()) > 0 || traces.Counts().Notices != 2 {
		t.Error("notices that came again count as new")
	}
}

func TestANoStaysANoAndCountsOnceButACallCanBeTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for reason, later := range map[keep.Reason]keep.Answer{keep.Slow: keep.TurnedDown, keep.Call: keep.KeptNow} {
			traces := keep.NewTraces(keep.Policy{})
			for n := range 11 {
				traces.Ask(idOf(n), reason)
				traces.Ask(idOf(n), reason)
			}
			if c := traces.Counts(); c.Kept[reason] != 10 || c.TurnedDown[reason] != 1 {
				t.Errorf("%v: the counts are %+v", reason, c)
			}
			time.Sleep(time.Minute)
			if got := traces.Ask(idOf(10), reason); got != later {
				t.Errorf("%v: the later answer is %v, want %v", reason, got, later)
			}
		}
	})
}

func TestLateAndMissedNoticesAreCounted(t *testing.T) {
	traces := keep.NewTraces(keep.Policy{})
	page := pageOf(0, 10)
	page.Missed = 100
	traces.Hear(page, 3)
	if c := traces.Counts(); c.Notices != 10 || c.LateNotices != 103 {
		t.Errorf("the counts are %+v", c)
	}
}

// Two processes get five times the notices that their rates allow, in different orders.
// By chance alone, a fifth of what one keeps would be whole.
func TestProcessesThatMustShedKeepTheSameTraces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds, warmUp, perTick = 120, 20, 125
		random := rand.New(rand.NewPCG(1, 2))
		processes := []*keep.Traces{keep.NewTraces(keep.Policy{}), keep.NewTraces(keep.Policy{})}
		keptBy := map[int]int{}
		for tick := range 4 * seconds {
			for _, traces := range processes {
				traces.Hear(pageOf(tick*perTick, (tick+1)*perTick), 0)
				traces.Advance()
				for _, i := range random.Perm(perTick) {
					if n := tick*perTick + i; traces.ReasonOf(idOf(n)) == keep.Noticed && tick >= 4*warmUp {
						keptBy[n]++
					}
				}
			}
			time.Sleep(time.Second / 4)
		}
		whole := 0
		for _, n := range keptBy {
			whole += n / 2
		}
		const allowed = keep.DefaultNoticedPerSecond * (seconds - warmUp)
		if whole < len(keptBy)*9/10 || whole < allowed*9/10 || whole > allowed*11/10 {
			t.Errorf("%d of %d kept traces are whole, and the rate allows %d", whole, len(keptBy), allowed)
		}
	})
}

func TestThePercentileKeepsTheTailOfEachKindAndFollowsAChange(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	percentiles := keep.NewPercentiles(keep.Policy{Percentile: 99})
	// With a standard deviation of 1 in the logarithm, the 99th percentile is 10.2 times the median.
	run := func(kind string, median time.Duration) (kept, early int) {
		for i := range 40_000 {
			factor := math.Exp(random.NormFloat64())
			isSlow := percentiles.Add(kind, time.Duration(float64(median)*factor))
			if isSlow && i >= 20_000 {
				kept++
				if factor < 8 {
					early++
				}
			}
		}
		return kept, early
	}
	for _, c := range []struct {
		kind   string
		median time.Duration
	}{{"export", time.Second}, {"ping", time.Millisecond}, {"export", 100 * time.Millisecond}, {"ping", time.Second}} {
		if kept, early := run(c.kind, c.median); kept < 140 || kept > 240 || early > 0 {
			t.Errorf("%v: kept %d of 20,000, and %d of them well under the percentile", c, kept, early)
		}
	}
	for range 1000 {
		if percentiles.Add("steady", time.Second) {
			t.Fatal("a request is slower than its equals")
		}
	}
}

func TestAKeptSpanLosesOnlyTheThresholdOfItsTraceState(t *testing.T) {
	for given, want := range map[string]string{
		"":                                "",
		"ot=th:8":                         "",
		"a=1,ot=th:8":                     "a=1",
		"ot=th:fd70a4;rv:0123456789abcd":  "ot=rv:0123456789abcd",
		"a=th:8,ot=rv:0123456789abcd,b=2": "a=th:8,ot=rv:0123456789abcd,b=2",
	} {
		span := wire.AppendText(wire.AppendText(nil, wire.SpanName, "work"), wire.SpanTraceState, given)
		decoded, err := wire.DecodeSpan(keep.AppendMarks(nil, span, keep.Rule))
		if got := decoded.Context().TraceState().String(); err != nil || got != want || decoded.Name != "work" {
			t.Errorf("%q became %q, want %q: %v", given, got, want, err)
		}
		attrs := decoded.Attributes
		if len(attrs) != 2 || !attrs[0].Value.AsBool() || attrs[1].Value.AsString() != "rule" {
			t.Errorf("the attributes are %v", attrs)
		}
	}
}
