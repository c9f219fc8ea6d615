package gecko_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/testkit/geckotest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func chart(p *geckotest.Profile, thread int) []geckotest.Row {
	return geckotest.Chart(p.Markers(p.Threads[thread], geckotest.MarkerChart))
}

// picture returns the lines of a thread's chart: headings, and rows with their markers.
func picture(p *geckotest.Profile, thread int) (lines []string) {
	heading := ""
	for _, row := range chart(p, thread) {
		if row.Heading != heading {
			heading = row.Heading
			lines = append(lines, heading)
		}
		line := "  " + row.Name + " |"
		for _, m := range row.Markers {
			line += fmt.Sprint(" ", m.Data["name"])
		}
		lines = append(lines, line)
	}
	return lines
}

// When "run" starts, the row of "auth" is free, and lies above that of its parent.
const twoBuilds = `
	trace 1
	1 0 cli - 0 100 build
	2 1 cli - 1  20 auth
	3 1 cli - 2  99 solve
	4 3 cli - 30 90 run | at 40 log
	trace 2
	1 0 cli - 5 1239 bake`

func TestEachTraceHasABand(t *testing.T) {
	first, second := tracegen.TraceID(2).String(), tracegen.TraceID(1).String()
	p := load(t, tracegen.Table(twoBuilds))
	want := []string{
		"01. 1.23s bake · " + first,
		"  1. 1.23s " + first[:8] + " bake | bake",
		"02. 100ms build · " + second,
		"  2. 100ms " + second[:8] + " build | build",
		"  2.2 auth | auth",
		"  2.3 solve | solve",
		"  2.4 run | run",
		"  2.events | log",
	}
	if diff := cmp.Diff(want, picture(p, 0)); diff != "" {
		t.Error(diff)
	}
	want = []string{
		want[0], "  1.000 bake | bake",
		want[2], "  2.000 build | build", "  2.001 auth | auth", "  2.001 solve | solve", "  2.002 run | run",
		"  2.events log | log",
	}
	if diff := cmp.Diff(want, picture(load(t, tracegen.Table(twoBuilds), gecko.AsLargeTraces()), 0)); diff != "" {
		t.Error(diff)
	}
}

func TestConcurrentCallsEachLieOverTheirOwnChildren(t *testing.T) {
	p := load(t, tracegen.Table(`
		1 0 cli    - 0 100 bake
		2 1 cli    - 1  99 watch
		3 1 cli    - 2  99 solve
		4 2 daemon - 3  98 watching
		5 3 daemon - 4  98 solving
		6 5 daemon - 9  90 run`))
	want := []string{
		"  1.2 watch | watch", "  1.3 watching | watching",
		"  1.4 solve | solve", "  1.5 solving | solving", "  1.6 run | run",
	}
	if diff := cmp.Diff(want, picture(p, 0)[2:]); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyItsDescendantsLieBetweenASpanAndItsChild(t *testing.T) {
	type drawn struct {
		geckotest.Marker
		row int
	}
	tracegen.Check(t, func(t *rapid.T) {
		spans := make([]tracegen.Span, rapid.IntRange(1, 25).Draw(t, "spans"))
		for i := range spans {
			parent := rapid.Uint64Range(0, uint64(i)).Draw(t, "parent")
			start := rapid.Int64Range(0, 30).Draw(t, "start")
			spans[i] = span("a", "work", uint64(i+1), parent, start, start+rapid.Int64Range(1, 30).Draw(t, "length"))
		}
		byID := map[any]drawn{}
		for i, row := range chart(load(t, tracegen.Trace(spans...)), 0) {
			for _, m := range row.Markers {
				byID[m.Data["spanId"]] = drawn{m, i}
			}
		}
		descends := func(id, ancestor any) bool {
			for id != nil && id != ancestor {
				id = byID[id].Data["parentId"]
			}
			return id == ancestor
		}
		for childID, child := range byID {
			parentID := child.Data["parentId"]
			for id, other := range byID {
				between := byID[parentID].row < other.row && other.row < child.row
				if between && other.Start < child.End && child.Start < other.End && !descends(id, parentID) {
					t.Fatalf("%v lies between %v and its child %v", id, parentID, childID)
				}
			}
		}
	})
}

func TestTheTableHasEachRealNameOnce(t *testing.T) {
	p := load(t, tracegen.Table(twoBuilds))
	var got []string
	for _, m := range p.Markers(p.Threads[0], geckotest.MarkerTable) {
		got = append(got, p.Shared.StringArray[int(m.Data["service"].(float64))]+" "+m.Name)
	}
	want := []string{"cli build", "cli auth", "cli solve", "cli run", "cli log", "cli bake"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheCriticalPathHasOnlyWhatWasWaitedFor(t *testing.T) {
	p := load(t, tracegen.Table(`
		1 0 shop - 0 100 order
		2 1 shop - 10 90 slow
		3 1 shop - 20 30 beside
		4 2 shop - 10 90 query`))
	if diff := cmp.Diff([]string{"  1.2 slow | slow", "  1.3 query | query"}, picture(p, 1)[2:]); diff != "" {
		t.Error(diff)
	}
}

func TestNoChildIsAboveItsParentAtAnyZoom(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		moment := rapid.Int64Range(0, 30)
		spans := make([]tracegen.Span, rapid.IntRange(1, 25).Draw(t, "spans"))
		for i := range spans {
			parent := rapid.Uint64Range(0, uint64(i)).Draw(t, "parent")
			name := rapid.SampledFrom([]string{"a", "Z", "", " ", "界"}).Draw(t, "name")
			spans[i] = span("a", name, uint64(i+1), parent, moment.Draw(t, "start"), moment.Draw(t, "end"))
		}
		td := tracegen.Trace(spans...)
		from := time.Duration(moment.Draw(t, "zoom") * ms)
		for _, p := range []*geckotest.Profile{load(t, td), load(t, td, gecko.AsLargeTraces())} {
			all := p.Markers(p.Threads[0], geckotest.MarkerChart)
			if len(all) != len(spans) {
				t.Fatalf("the chart has %d of %d spans", len(all), len(spans))
			}
			zoomed := slices.DeleteFunc(slices.Clone(all), func(m geckotest.Marker) bool { return m.End < from })
			for _, rows := range [][]geckotest.Row{geckotest.Chart(all), geckotest.Chart(zoomed), chart(p, 1)} {
				if err := geckotest.CheckBands(rows); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func TestABandHasMoreThan300Rows(t *testing.T) {
	if rows := chart(load(t, tracegen.Trace(tracegen.Siblings(400)...)), 0); len(rows) != 400 {
		t.Errorf("400 overlapping spans have %d rows", len(rows))
	}
}

// requests returns n traces that start gap milliseconds apart. Trace i takes 10+i ms,
// and has a child and an event. The first ones fail.
func requests(n, failed int, gap int64) ptrace.Traces {
	all := ptrace.NewTraces()
	for i := range n {
		start := int64(i) * gap
		td := tracegen.Trace(
			span("shop", "r"+strconv.Itoa(i), 1, 0, start, start+10+int64(i)),
			span("db", "query", 2, 1, start+1, start+5))
		for _, s := range spantest.Spans(td) {
			s.SetTraceID([16]byte{1, byte(i >> 8), byte(i)})
			if s.Name() == "query" {
				s.Events().AppendEmpty().SetTimestamp(s.EndTimestamp())
			} else if i < failed {
				s.Status().SetCode(ptrace.StatusCodeError)
			}
		}
		td.ResourceSpans().MoveAndAppendTo(all.ResourceSpans())
	}
	return all
}

func TestTheSlowestAndTheFailedTakeTurns(t *testing.T) {
	p := load(t, requests(1000, 2, 1))
	headings := geckotest.Headings(chart(p, 0))
	if len(headings) != 101 {
		t.Fatalf("%d headings, want 99 bands and two for the rest", len(headings))
	}
	for i, want := range map[int]string{
		0: "01. 1.01s r999 ·", 1: "02. 11ms r1 · failed", 2: "03. 1.01s r998 ·", 3: "04. 10ms r0 · failed",
		4: "05. 1.01s r997 ·", 5: "06. 1.01s r996 ·", 98: "99. 913ms r903 ·", 99: "Other traces", 100: "Their events",
	} {
		if !strings.HasPrefix(headings[i], want) {
			t.Errorf("heading %d is %q, want %q", i, headings[i], want)
		}
	}
	for _, tab := range []string{geckotest.MarkerChart, geckotest.MarkerTable} {
		byTrace := map[any]int{}
		for _, m := range p.Markers(p.Threads[0], tab) {
			byTrace[m.Data["traceId"]]++
		}
		for id, n := range byTrace {
			if n != 3 || len(byTrace) != 1000 {
				t.Fatalf("%s has %d traces, and %d markers of %v", tab, len(byTrace), n, id)
			}
		}
	}
}

func TestEachTrackHasMarkersOrSaysWhereTheyAre(t *testing.T) {
	hasNote := func(rows []geckotest.Row) bool { return rows[0].Heading == "(Note)" }
	for n, wantNote := range map[int]bool{5: false, 120: true} {
		p := load(t, requests(n, 0, 1))
		for i, thread := range p.Threads {
			if rows := chart(p, i); len(rows) == 0 || hasNote(rows) != (wantNote && i > 0) {
				t.Errorf("of %d traces, %s has %v", n, thread.Name, geckotest.Headings(rows))
			}
		}
	}
}

func TestALargeTraceIsWrittenOnceAndItsNamesAreBounded(t *testing.T) {
	const n = 21_000
	spans := []tracegen.Span{span("a", "root", 1, 0, 0, n)}
	for i := range int64(n) {
		spans = append(spans, span("a", "GET /"+strconv.FormatInt(i, 10), uint64(i+2), 1, i, i+1))
	}
	p := load(t, tracegen.Trace(spans...), gecko.AsVeryLarge())
	var counts []int
	for _, thread := range p.Threads {
		counts = append(counts, thread.Markers.Length)
	}
	if rows := chart(p, 0); !slices.Equal(counts, []int{n + 1, 1, 1}) || len(rows) != 20_001 {
		t.Errorf("the threads have %v markers, and the chart %d rows", counts, len(rows))
	}
}

func writeSlowest(t *testing.T, td ptrace.Traces) (profile []byte, shown, total int) {
	t.Helper()
	b := gecko.NewBuilder(gecko.WithTitle("shop"))
	b.Add(td)
	var out bytes.Buffer
	shown, total, err := b.WriteSlowestTo(&out)
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), shown, total
}

func TestSlowTracesThatAreFarApartStartTogether(t *testing.T) {
	td := requests(20, 0, 9000)
	zipped, shown, total := writeSlowest(t, td)
	p, err := geckotest.Load(zipped)
	if err != nil || shown != 20 || total != 20 {
		t.Fatalf("%d of %d traces: %v", shown, total, err)
	}
	if width := p.Meta.ProfilingEndTime - p.Meta.ProfilingStartTime; width < 29 || width > 29.1 {
		t.Errorf("the profile is %v ms wide, and its slowest trace 29", width)
	}
	rows := chart(p, 0)
	if event := rows[2].Markers[0].Start - rows[0].Markers[0].Start; event != 5*time.Millisecond {
		t.Errorf("the event comes %v after its trace's start", event)
	}
	started := time.Unix(0, tracegen.Epoch+19*9000*ms).UTC().Format("15:04:05.000")
	if !strings.Contains(rows[0].Heading, started) || p.Meta.Product != "shop: 20 traces, moved to start together" {
		t.Errorf("%q in %q does not tell of the move from %s", rows[0].Heading, p.Meta.Product, started)
	}
	unmoved := selfTimesByThread(load(t, td))["Critical path"]
	if diff := cmp.Diff(unmoved, selfTimesByThread(p)["Critical path"]); diff != "" {
		t.Error(diff)
	}
}

func TestMovedTracesDoNotPassForConcurrentLoad(t *testing.T) {
	zipped, _, _ := writeSlowest(t, requests(20, 0, 9000))
	p, err := geckotest.Load(zipped)
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Counters) > 0 {
		t.Error("the profile counts spans in flight")
	}
	for _, i := range p.Meta.InitialVisibleThreads {
		if name := p.Threads[i].Name; strings.Contains(name, "#") {
			t.Errorf("the lane %q shows", name)
		}
	}
}

func TestWhatCanBeReadIsNotMoved(t *testing.T) {
	threads := requests(5, 0, 9000)
	for _, s := range spantest.Spans(threads) {
		s.Attributes().PutBool("spanmark.synthetic", s.ParentSpanID().IsEmpty())
	}
	for name, td := range map[string]ptrace.Traces{
		"no trace": ptrace.NewTraces(), "one trace": checkout(),
		"close together": requests(150, 0, 1), "threads": threads,
	} {
		if profile, shown, _ := writeSlowest(t, td); shown != 0 || len(profile) != 0 {
			t.Errorf("%s: %d traces are shown in %d bytes", name, shown, len(profile))
		}
	}
}
