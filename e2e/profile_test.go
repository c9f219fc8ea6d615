package e2e

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/profilercli"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

const hotRODCapture = "otel/hotrod.otlp.jsonl"

// readOTLPLines decodes a file with pdata alone.
func readOTLPLines(tb testing.TB, path string) (batches []ptrace.Traces) {
	tb.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil {
			tb.Fatal(err)
		}
		batches = append(batches, td)
	}
	return batches
}

// writeOTLPFrames writes a file as the Collector's file exporter does.
func writeOTLPFrames(tb testing.TB, batches iter.Seq[ptrace.Traces]) string {
	tb.Helper()
	f, err := os.Create(filepath.Join(tb.TempDir(), "traces.binpb"))
	if err != nil {
		tb.Fatal(err)
	}
	for td := range batches {
		data, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
		if err == nil {
			_, err = f.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	if err := f.Close(); err != nil {
		tb.Fatal(err)
	}
	return f.Name()
}

func convertToProfile(t *testing.T, input string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.json.gz")
	program.Spanmark(t, "convert", input, "-o", path)
	return path
}

// selfTimesByPath works out self times without spanmark's span tree, by
// counting the running children between any two of their starts and ends. It
// also returns the sum of the roots' durations.
func selfTimesByPath(spans []spantest.Span) (self map[string]time.Duration, roots time.Duration) {
	type edge struct {
		at     pcommon.Timestamp
		change int
	}
	byID, edges := map[pcommon.SpanID]spantest.Span{}, map[pcommon.SpanID][]edge{}
	for _, s := range spans {
		byID[s.SpanID()] = s
		parent := s.ParentSpanID()
		edges[parent] = append(edges[parent], edge{s.StartTimestamp(), 1}, edge{s.EndTimestamp(), -1})
	}
	self = map[string]time.Duration{}
	for _, s := range spans {
		path := s.Service() + "!" + s.Name()
		for above, ok := byID[s.ParentSpanID()]; ok; above, ok = byID[above.ParentSpanID()] {
			path = above.Service() + "!" + above.Name() + " > " + path
		}
		if s.ParentSpanID().IsEmpty() {
			roots += time.Duration(s.EndTimestamp() - s.StartTimestamp())
		}
		inside := slices.Concat(edges[s.SpanID()], []edge{{s.EndTimestamp(), 0}})
		slices.SortFunc(inside, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
		now, running := s.StartTimestamp(), 0
		for _, e := range inside {
			next := max(now, min(e.at, s.EndTimestamp()))
			if running == 0 && next > now {
				self[path] += time.Duration(next - now)
			}
			now, running = next, running+e.change
		}
	}
	return self, roots
}

func checkCallTrees(t *testing.T, viewer *profilercli.Session, spans []spantest.Span) {
	t.Helper()
	want, roots := selfTimesByPath(spans)
	got := viewer.SelfTimes("All spans")
	if len(got) != len(want) {
		t.Errorf("%d paths have self time, want %d", len(got), len(want))
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if got[path] != want[path] {
			t.Fatalf("%s has %v to itself, want %v", path, got[path], want[path])
		}
	}
	var critical time.Duration
	for _, d := range viewer.SelfTimes("Critical path") {
		critical += d
	}
	if critical != roots {
		t.Errorf("the critical path takes %v, and the roots %v", critical, roots)
	}
}

func TestProfileOfHotROD(t *testing.T) {
	input := testenv.Shared(t, hotRODCapture)
	capture := readOTLPLines(t, input)
	profile := convertToProfile(t, input)
	viewer := profilercli.Load(t, profile)

	if spans, events := viewer.Markers(); len(spans) != 202 || len(events) != 266 {
		t.Errorf("%d spans and %d events, want 202 and 266", len(spans), len(events))
	}
	want := []string{"customer", "driver", "frontend", "mysql", "redis-manual", "route"}
	if got := viewer.Services(); !slices.Equal(got, want) {
		t.Errorf("services %v, want %v", got, want)
	}
	checkCallTrees(t, viewer, spantest.Spans(capture...))
	if found, _ := viewer.Markers("--search", "SELECT * FROM customer"); len(found) != 6 {
		t.Errorf("a search for an attribute's text finds %d spans, want 6", len(found))
	}

	back := filepath.Join(t.TempDir(), "back.jsonl")
	program.Spanmark(t, "convert", "--strict", profile, "-o", back)
	if !slices.Equal(tracegen.Canonical(t, capture...), tracegen.Canonical(t, readOTLPLines(t, back)...)) {
		t.Error("the profile reads back as other traces")
	}
}

func TestProfileCorrectsClockSkew(t *testing.T) {
	skewed := tracegen.Table(`
		1 0 shop@a client   0 100 call
		2 1 bank@b server 210 290 pay | at 220 locked`)
	input := writeOTLPFrames(t, slices.Values([]ptrace.Traces{skewed}))
	critical := profilercli.Load(t, convertToProfile(t, input)).SelfTimes("Critical path")
	want := map[string]time.Duration{"shop!call": 20 * time.Millisecond, "shop!call > bank!pay": 80 * time.Millisecond}
	if !maps.Equal(critical, want) {
		t.Errorf("the critical path is %v, want %v", critical, want)
	}
}

func TestProfileOfOneTraceWith100000Spans(t *testing.T) {
	td := tracegen.Trace(tracegen.Random(100_000, 1)...)
	viewer := profilercli.Load(t, convertToProfile(t, writeOTLPFrames(t, slices.Values([]ptrace.Traces{td}))))
	if markers := viewer.Threads()[0].MarkerCount; markers != 100_000 {
		t.Errorf("%d markers", markers)
	}
	checkCallTrees(t, viewer, spantest.Spans(td))
}

func TestProfileShowsTypedAndUnfinishedSpans(t *testing.T) {
	td := tracegen.Trace(tracegen.Span{Service: "db", Name: "query", ID: 1, End: 5e6})
	s := spantest.Spans(td)[0]
	// The viewer has ideas of its own about a type called Network.
	s.Scope.Scope().Attributes().PutStr(marker.KeySchema,
		`{"type":"Network","fields":[{"key":"db.query.text","inLabel":true},`+
			`{"key":"pool.wait","label":"Wait","format":"duration"}]}`)
	s.Attributes().PutStr("db.query.text", "SELECT 1")
	s.Attributes().PutInt("pool.wait", 1_500_000)
	s.Attributes().PutBool(marker.KeyUnfinished, true)
	s.Attributes().PutStr(marker.KeyStack, "main.load\n\t/src/load.go:42")

	profile := convertToProfile(t, writeOTLPFrames(t, slices.Values([]ptrace.Traces{td})))
	spans, _ := profilercli.Load(t, profile).Markers()
	if len(spans) != 1 {
		t.Fatalf("%d spans", len(spans))
	}
	got := spans[0]
	wait := got.Fields[2]
	if got.Label != "db: query SELECT 1 (unfinished)" || !got.HasStack ||
		wait.Label != "Wait" || wait.FormattedValue != "1.500ms" {
		t.Errorf("%+v", got)
	}
}
