package waterfall

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/testkit/pagetest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func drawer(td ptrace.Traces, opt Options, budgets ...slowphase.Budget) func(*termpage.Page) error {
	var b spantree.Builder
	b.Add(td)
	tree := b.Build()
	verdicts := slowphase.New(slowphase.Settings{Budgets: budgets}).Judge(tree).Verdicts
	return func(p *termpage.Page) error { return Write(p, tree, verdicts, opt) }
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func span(name string, id, parent uint64, start, end int64) tracegen.Span {
	return tracegen.Span{Service: "s", Name: name, ID: id, Parent: parent, Start: start, End: end}
}

func TestGolden(t *testing.T) {
	budget := slowphase.Budget{Name: "POST *", Limit: 150 * time.Millisecond}
	pagetest.GoldenPages(t, "shop", drawer(tracegen.Shop(), Options{}, budget))
}

func TestBarsLieWhereTheSpansDoAndMarkTheCriticalPath(t *testing.T) {
	// Beside these names a page of 40 has 20 cells, of 5 ns each.
	text := pagetest.Write(t, 40, drawer(tracegen.Trace(
		span("request", 1, 0, 0, 100), span("slow", 2, 1, 20, 80),
		span("quick", 3, 1, 30, 50), span("blip", 4, 1, 91, 92),
	), Options{}))
	wantParts(t, text,
		"100ns  ████────────────████\n",
		" 60ns      ████████████\n",
		" 20ns        ────\n",
		"  1ns                    ▏\n")
}

func TestAFoldHidesNeitherAnOutlierNorAnotherService(t *testing.T) {
	spans := []tracegen.Span{span("request", 1, 0, 0, 1000), span("GET", 2, 1, 500, 1000), span("GET", 3, 1, 400, 410)}
	for i := range uint64(4) {
		spans = append(spans, span("GET", 10+i, 1, int64(i)*20, int64(i)*20+10))
	}
	spans = append(spans, tracegen.Span{Service: "users", Name: "lookup", ID: 4, Parent: 3, Start: 400, End: 410})
	text := pagetest.Write(t, 80, drawer(tracegen.Trace(spans...), Options{}))
	wantParts(t, strings.Join(strings.Fields(text), " "),
		"├ GET ×4 40ns", "├ GET 10ns", "users lookup 10ns", "└ GET 500ns")
}

var (
	rowPattern   = regexp.MustCompile(`(?m)^. .*\d[nµm]?s( |$)|^. .* 0( |$)`)
	countPattern = regexp.MustCompile(`×([\d,]+)|… ([\d,]+) more span`)
)

// spansShown adds up what the rows of one trace say that they stand for.
func spansShown(text string) (rows, spans int) {
	lines := strings.Split(text, "\n")
	for _, line := range lines[2:] {
		if !rowPattern.MatchString(line) {
			continue
		}
		n := 1
		if m := countPattern.FindStringSubmatch(line); m != nil {
			n, _ = strconv.Atoi(strings.ReplaceAll(m[1]+m[2], ",", ""))
		}
		rows, spans = rows+1, spans+n
	}
	return rows, spans
}

func TestAnyTraceIsShortAndAccountsForEverySpan(t *testing.T) {
	const n = 100_000
	distinct := func(spans []tracegen.Span) []tracegen.Span {
		for i := range spans {
			spans[i].Name = "op" + strconv.Itoa(i)
		}
		return spans
	}
	for name, c := range map[string]struct {
		spans []tracegen.Span
		rows  int
	}{
		"a recursion":       {tracegen.Chain(n), 1},
		"a chain":           {distinct(tracegen.Chain(n)), 40},
		"repeats":           {tracegen.Siblings(n), 2},
		"distinct siblings": {distinct(tracegen.Siblings(n)), 40},
		"a random tree":     {tracegen.Random(n/10, 1), 41},
	} {
		text := pagetest.Write(t, 160, drawer(tracegen.Trace(c.spans...), Options{Rows: 40}))
		if rows, spans := spansShown(text); rows > c.rows || rows < c.rows-2 || spans != len(c.spans) {
			t.Errorf("%s: %d rows stand for %d spans, want %d for %d:\n%s",
				name, rows, spans, c.rows, len(c.spans), text)
		}
	}
}

func TestUnfoldedEverySpanHasARow(t *testing.T) {
	for _, spans := range [][]tracegen.Span{tracegen.Chain(1500), tracegen.Siblings(1500)} {
		unfolded := pagetest.Write(t, 100, drawer(tracegen.Trace(spans...), Options{Unfold: true}))
		if rows, shown := spansShown(unfolded); rows != 1500 || shown != 1500 {
			t.Errorf("%d rows stand for %d spans, want 1500", rows, shown)
		}
	}
}

func TestABriefErrorOutweighsLongerSpans(t *testing.T) {
	spans := []tracegen.Span{span("request", 1, 0, 0, 1000), span("step", 2, 1, 0, 1), span("culprit", 3, 2, 0, 1)}
	for i := range uint64(50) {
		spans = append(spans, span("op"+strconv.FormatUint(i, 10), 10+i, 1, int64(i)*20, int64(i)*20+20))
	}
	td := tracegen.Trace(spans...)
	culprit := spantest.Named(spantest.Spans(td), "culprit")[0]
	culprit.Status().SetCode(ptrace.StatusCodeError)
	culprit.Events().AppendEmpty().Attributes().PutStr("exception.message", "disk full")
	text := pagetest.Write(t, 80, drawer(td, Options{Rows: 5}))
	wantParts(t, text, "✗ │ └ culprit", "failed: disk full", "49 more spans")
}

func TestHiddenSpansStillTellWhy(t *testing.T) {
	text := pagetest.Write(t, 100, drawer(tracegen.Table(`
		1 0 s - 0 100 request
		2 1 s - 0 100 outer
		3 2 s - 0 100 inner
		4 3 s - 0  90 query | db.query.text=SELECT 1
		5 3 s - 90 95 save  | failed disk full | file=a.txt`), Options{Rows: 2}))
	wantParts(t, text, "4 more spans", "1 failed: disk full · save, span", "file=a.txt", "db.query.text=SELECT 1")
}

func TestOnlyTheSlowestTracesAreDrawn(t *testing.T) {
	text := pagetest.Write(t, 120, drawer(tracegen.Shop(), Options{Traces: 2}))
	wantParts(t, text, "Trace a1", "Trace c3", "The slowest 2 of 3 traces")
	if strings.Contains(text, "Trace b2") {
		t.Errorf("the quickest trace is drawn:\n%s", text)
	}
}

func TestHostileTracesFitAnyPage(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		opt := Options{Rows: rapid.IntRange(0, 5).Draw(t, "rows"), Unfold: rapid.Bool().Draw(t, "unfold")}
		if rapid.Bool().Draw(t, "details") {
			opt.Details = func(spantree.Span) bool { return true }
		}
		width := rapid.IntRange(termpage.MinWidth, 200).Draw(t, "width")
		pagetest.Write(t, width, drawer(tracegen.Hostile(t), opt, slowphase.Budget{Name: "*", Limit: 1}))
	})
}

func TestWaitsAndSamplesFitANarrowPage(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		_, table := tracegen.Insides(t)
		opt := Options{Unfold: rapid.Bool().Draw(t, "unfold")}
		if text := pagetest.Write(t, 40, drawer(tracegen.Table(table), opt)); strings.Contains(text, "CPU sample") {
			t.Fatalf("a sample is shown as a clue:\n%s", text)
		}
	})
}

func TestTheCutPartsOfAWaitAreToldAsOne(t *testing.T) {
	const wait = " waiting for sync.Mutex | " + tracegen.Wait
	const parts = "1 0 shop server 0 600 GET /item" +
		"\n2 1 shop - 0 400" + wait + " | wait.ongoing=true" +
		"\n3 1 shop - 400 405" + wait + " | wait.ongoing=true"
	const released = wait + ` | wait.ended_by.stacktrace=main.load\n\tload.go:7`
	for want, rest := range map[string]string{
		"405ms waiting for sync.Mutex, still waiting\n":                      "",
		"500ms waiting for sync.Mutex, released by main.load\n":              "\n4 1 shop - 405 500" + released,
		"495ms waiting for sync.Mutex, 2 times, the longest still waiting\n": "\n4 1 shop - 410 500" + released,
	} {
		wantParts(t, pagetest.Write(t, 120, drawer(tracegen.Table(parts+rest), Options{})), want)
	}
}
