package gecko_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/testkit/geckotest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

const ms = int64(time.Millisecond)

type times = map[string]time.Duration

type failer interface {
	Helper()
	Fatal(...any)
}

func write(t failer, td ptrace.Traces, options ...gecko.Option) []byte {
	t.Helper()
	b := gecko.NewBuilder(options...)
	b.Add(td)
	var out bytes.Buffer
	if n, err := b.WriteTo(&out); err != nil || n != int64(out.Len()) {
		t.Fatal(n, "bytes of", out.Len(), err)
	}
	return out.Bytes()
}

// load returns the profile of the traces, which is valid.
func load(t failer, td ptrace.Traces, options ...gecko.Option) *geckotest.Profile {
	t.Helper()
	p, err := geckotest.Load(write(t, td, options...))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func span(service, name string, id, parent uint64, start, end int64) tracegen.Span {
	return tracegen.Span{Service: service, Name: name, ID: id, Parent: parent, Start: start * ms, End: end * ms}
}

// checkout has two calls that overlap, of which one leads to another service.
func checkout() ptrace.Traces {
	return tracegen.Trace(
		span("bank", "select", 5, 4, 30, 50),
		span("bank", "pay", 4, 2, 22, 78),
		span("shop", "checkout", 1, 0, 0, 100),
		span("shop", "charge", 2, 1, 20, 80),
		span("shop", "stock", 3, 1, 40, 90),
	)
}

func selfTimesByThread(p *geckotest.Profile) map[string]times {
	got := map[string]times{}
	for _, thread := range p.Threads {
		got[thread.Name] = p.SelfTimes(thread)
	}
	return got
}

func TestTheProfileShowsTheCorrectedView(t *testing.T) {
	const ms = time.Millisecond
	td := tracegen.Table(`
		1 0 shop@a server     0 100 order
		2 1 shop@a consumer   3  50 consume
		3 1 shop@a client    10  90 call
		4 3 bank@b server   215 285 pay | at 220 locked
		5 1 shop@a internal   5 400 audit`)
	want := times{
		"shop!order":                        5 * ms,
		"shop!order > shop!audit":           15 * ms,
		"shop!order > shop!call":            10 * ms,
		"shop!order > shop!call > bank!pay": 70 * ms,
	}
	if diff := cmp.Diff(want, selfTimesByThread(load(t, td))["Critical path"]); diff != "" {
		t.Error(diff)
	}
	kept := selfTimesByThread(load(t, td, gecko.WithoutSkewCorrection()))["Critical path"]
	if got := kept["shop!order > shop!call"]; got != 80*ms {
		t.Errorf("without the correction, the call has %v", got)
	}
}

func TestEachThreadWeighsItsSpans(t *testing.T) {
	const ms = time.Millisecond
	want := map[string]times{
		"All spans": {
			"shop!checkout":                                        30 * ms,
			"shop!checkout > shop!stock":                           50 * ms,
			"shop!checkout > shop!charge":                          4 * ms,
			"shop!checkout > shop!charge > bank!pay":               36 * ms,
			"shop!checkout > shop!charge > bank!pay > bank!select": 20 * ms,
		},
		"Critical path": {
			"shop!checkout":                                        30 * ms,
			"shop!checkout > shop!stock":                           50 * ms,
			"shop!checkout > shop!charge":                          2 * ms,
			"shop!checkout > shop!charge > bank!pay":               8 * ms,
			"shop!checkout > shop!charge > bank!pay > bank!select": 10 * ms,
		},
		"shop": {
			"shop!checkout":                                30 * ms,
			"shop!checkout > shop!(waiting)":               10 * ms,
			"shop!checkout > shop!charge":                  4 * ms,
			"shop!checkout > shop!charge > shop!(waiting)": 56 * ms,
		},
		"shop #2": {"shop!checkout > shop!stock": 50 * ms},
		"bank":    {"bank!pay": 36 * ms, "bank!pay > bank!select": 20 * ms},
	}
	if diff := cmp.Diff(want, selfTimesByThread(load(t, checkout()))); diff != "" {
		t.Error(diff)
	}
}

func TestTheCapOnLanesLeavesTheOverviewWhole(t *testing.T) {
	td := tracegen.Trace(tracegen.Siblings(40)...)
	free, capped := load(t, td, gecko.WithMaxLanes(100)), load(t, td, gecko.WithMaxLanes(3))
	if len(free.Threads) != 2+39 || len(capped.Threads) != 2+3 || len(load(t, td).Threads) != 2+gecko.DefaultMaxLanes {
		t.Fatalf("%d threads without a cap and %d with", len(free.Threads), len(capped.Threads))
	}
	for i := range 2 {
		if diff := cmp.Diff(free.SelfTimes(free.Threads[i]), capped.SelfTimes(capped.Threads[i])); diff != "" {
			t.Error(diff)
		}
	}
	if n := capped.Threads[2].Markers.Length; n != 40 {
		t.Errorf("%d markers, want 40", n)
	}
}

func TestLanesNeverOverlapAndHoldAllSelfTime(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		spans := make([]tracegen.Span, rapid.IntRange(1, 12).Draw(t, "spans"))
		for i := range spans {
			moment := rapid.Int64Range(0, 30)
			spans[i] = tracegen.Span{
				Service: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "service"), Name: string(rune('A' + i)),
				ID:     uint64(i + 1),
				Parent: rapid.Uint64Range(0, uint64(i)).Draw(t, "parent"),
				Start:  moment.Draw(t, "start"),
				End:    moment.Draw(t, "end"),
			}
		}
		p := load(t, tracegen.Trace(spans...))
		want, got := times{}, times{}
		addByFunction(want, p.SelfTimes(p.Threads[0]))
		for _, lane := range p.Threads[2:] {
			addByFunction(got, p.SelfTimes(lane))
			var left time.Duration
			for i := range lane.Samples.Length {
				if left -= lane.Samples.Time("timeDeltas", i); left > 0 {
					t.Fatalf("sample %d of %s overlaps the one before", i, lane.Name)
				}
				left = lane.Samples.Time("weight", i)
			}
		}
		maps.DeleteFunc(got, func(name string, _ time.Duration) bool { return strings.HasSuffix(name, "(waiting)") })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func addByFunction(dst, byPath times) {
	for path, d := range byPath {
		names := strings.Split(path, " > ")
		dst[names[len(names)-1]] += d
	}
}

func TestMergedSamplesKeepEverySum(t *testing.T) {
	spans := tracegen.Random(500, 1)
	for i := range spans {
		spans[i].Service, spans[i].Name = "a", "op"
	}
	td := tracegen.Trace(spans...)
	detailed, merged := load(t, td), load(t, td, gecko.AsVeryLarge())
	if diff := cmp.Diff(selfTimesByThread(detailed), selfTimesByThread(merged)); diff != "" {
		t.Error(diff)
	}
	if before, after := detailed.Threads[0].Samples.Length, merged.Threads[0].Samples.Length; after >= before/2 {
		t.Errorf("%d samples became %d", before, after)
	}
}

func TestAZoomIntoASpanFindsItsWeight(t *testing.T) {
	p := load(t, tracegen.Trace(span("a", "long", 1, 0, 0, 1000)))
	samples := p.Threads[0].Samples
	var now, inside time.Duration
	for i := range samples.Length {
		if now += samples.Time("timeDeltas", i); now >= 400*time.Millisecond && now < 420*time.Millisecond {
			inside += samples.Time("weight", i)
		}
	}
	if (inside - 20*time.Millisecond).Abs() > time.Millisecond {
		t.Errorf("20 ms of the span weigh %v", inside)
	}
}

func TestStretchesAreClosedAndGapsHaveNoStack(t *testing.T) {
	p := load(t, tracegen.Trace(span("a", "first", 1, 0, 0, 1), span("a", "second", 2, 0, 3, 4)))
	samples := p.Threads[2].Samples
	var got []string
	now := -time.Duration(tracegen.Epoch % ms)
	for i := range samples.Length {
		if now += samples.Time("timeDeltas", i); samples.Time("weight", i) == 0 {
			got = append(got, now.String()+" "+p.Path(samples.Int("stack", i)))
		}
	}
	if diff := cmp.Diff([]string{"1ms a!first", "1ms ", "3ms ", "4ms a!second", "4ms "}, got); diff != "" {
		t.Error(diff)
	}
}

// inFlight returns the counter's value after each of its steps.
func inFlight(p *geckotest.Profile) (levels []int) {
	level, samples := 0, p.Counters[0].Samples
	for i := range samples.Length {
		level += samples.Int("count", i)
		levels = append(levels, level)
	}
	return slices.Compact(levels)
}

func TestSpansInFlight(t *testing.T) {
	if diff := cmp.Diff([]int{0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0}, inFlight(load(t, checkout()))); diff != "" {
		t.Error(diff)
	}
}

func TestADeepChainIsExactAndKeepsItsPeak(t *testing.T) {
	const n = 3000
	p := load(t, tracegen.Trace(tracegen.Chain(n)...), gecko.AsVeryLarge())
	weights, samples := make([]time.Duration, n), p.Threads[0].Samples
	for i := range samples.Length {
		if stack := samples.Int("stack", i); stack >= 0 {
			weights[stack] += samples.Time("weight", i)
		}
	}
	if lo, hi := slices.Min(weights), slices.Max(weights); lo != 2*time.Microsecond || hi != lo {
		t.Errorf("self times run from %v to %v, want 2µs", lo, hi)
	}
	levels := inFlight(p)
	if len(levels) > 14 || slices.Max(levels) != n || levels[len(levels)-1] != 0 {
		t.Errorf("%d steps reach %d and end at %d", len(levels), slices.Max(levels), levels[len(levels)-1])
	}
}
