package htmlpage

import (
	"fmt"
	"html"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/internal/testkit/pagetest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

var (
	usual = Options{Options: report.Options{Traces: 5}, Top: 20}

	tags     = regexp.MustCompile(`<[^>]*>`)
	tagNames = regexp.MustCompile(`<(\w+)`)
	hrefs    = regexp.MustCompile(`href="([^"]*)"`)
	traceIDs = regexp.MustCompile(` id="trace-(..)`)
	ownTags  = strings.Fields(`html head meta title style body header main nav section article footer h1 h2 h3 p
		span small a div dl dt dd details summary table thead tbody tr th td figure figcaption svg g path rect text`)
)

// write returns the page of some spans, after checking what holds for every page.
func write(t pagetest.Fataler, td ptrace.Traces, opt Options, budgets ...slowphase.Budget) string {
	t.Helper()
	var b spantree.Builder
	b.Add(td)
	tree := b.Build()
	opt.Links = new(explain.LinkIndex)
	opt.Links.Add(td)
	verdicts := slowphase.New(slowphase.Settings{Budgets: budgets}).Judge(tree).Verdicts
	var out strings.Builder
	if err := WriteReport(&out, tree, verdicts, opt); err != nil {
		t.Fatalf("%v", err)
	}
	page := out.String()
	if len(page) >= 2_000_000 {
		t.Fatalf("the page has %d bytes", len(page))
	}
	if line := strings.ReplaceAll(page, "\n", ""); termtext.Escape(line) != line {
		t.Fatalf("the page has a control character, or is no UTF-8")
	}
	for _, name := range matches(tagNames, page) {
		if !slices.Contains(ownTags, name) {
			t.Fatalf("the page has an element %q", name)
		}
	}
	for _, href := range slices.Compact(slices.Sorted(slices.Values(matches(hrefs, page)))) {
		if id, isLocal := strings.CutPrefix(href, "#"); !isLocal || !strings.Contains(page, ` id="`+id+`"`) {
			t.Fatalf("the link %q leads to no part of the page", href)
		}
	}
	return page
}

func matches(pattern *regexp.Regexp, page string) (found []string) {
	for _, m := range pattern.FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

var cellEnds = strings.NewReplacer("</td>", " ", "</th>", " ", "</dt>", " ", "</p>", " ")

// wantWords checks that the page shows each part, whatever the spaces between its words.
func wantWords(t *testing.T, page string, parts ...string) {
	t.Helper()
	_, body, _ := strings.Cut(page, "<body>")
	words := html.UnescapeString(tags.ReplaceAllString(cellEnds.Replace(body), ""))
	words = strings.Join(strings.Fields(words), " ")
	for _, part := range parts {
		if !strings.Contains(words, part) {
			t.Errorf("%q is missing from:\n%.6000s", part, words)
		}
	}
}

func TestThePageHasTheAnswerTheTablesAndTheWaterfalls(t *testing.T) {
	page := write(t, tracegen.Shop(), usual, slowphase.Budget{Name: "POST *", Limit: 45 * time.Millisecond})
	wantWords(t, page,
		"13 spans · 3 traces · 4 services · 2 errors · 2 unfinished",
		"1 of 3 requests failed. 1 of 3 requests did not finish. 40.0% of the time went to charge card in payments.",
		"charge card in payments failed once and made 1 request fail: card declined trace b2000000",
		"lock table in inventory was open for 110ms. trace c3000000",
		"The slowest request, POST /checkout in frontend, took 200ms, 60.0% of it in charge card. trace a1000000",
		"POST /checkout in frontend was over budget 2 times because of charge card.",
		"1 × export › lock table (inventory) · open for 110ms",
		"payments charge card 2 1 160ms 160ms 40.0ms 120ms 120ms 40.0%",
		"payments charge card 1 1 b2000000 card declined",
		"frontend POST /checkout charge card 2 160ms 200ms 45.0ms a1000000",
		"frontend POST /checkout2 requests · 1 failed", "P50 50.0ms · P95 200ms · max 200ms",
		"SELECT stock ×4", "over budget by 155ms: 120ms in charge card",
	)
	if diff := cmp.Diff([]string{"b2", "a1", "c3"}, matches(traceIDs, page)); diff != "" {
		t.Errorf("the waterfalls are not the failed and then the slowest (-want +got):\n%s", diff)
	}
}

func TestTheHeadlineSaysHowBadItWas(t *testing.T) {
	for spans, want := range map[string]string{
		"1 0 s - 0 10 a":                                "100% of the time went to a. No span failed.",
		"1 0 s - 0 10 a | failed":                       "The request failed.",
		"1 0 s server 0 10 a\n2 1 s - 1 2 b | failed":   "1 span failed, but no request did.",
		"1 0 s - 0 10 a | spanmark.unfinished=true":     "The request did not finish.",
		"1 0 s - 0 10 a | failed | spanmark.crash=true": "The program crashed. The request failed.",
		"1 0 s - 0 9 t | spanmark.synthetic=true\n" +
			"2 1 s - 1 2 b | failed": "1 span failed. 100% of the time went to b.",
	} {
		wantWords(t, write(t, tracegen.Table(spans), usual), want)
	}
}

func TestBarsLieWhereTheSpansDoAndMarkTheCriticalPath(t *testing.T) {
	// A bar has 500 cells, so a millisecond has five.
	page := write(t, tracegen.Table(`
		1 0 s server 0 100 request
		2 1 s - 20 80 slow
		3 1 s - 30 50 quick | failed`), usual)
	_, waterfall, _ := strings.Cut(page, "<article")
	bars := matches(regexp.MustCompile(`<path (class="(?:crit|wait)[^/]*)/>`), waterfall)
	want := []string{
		`class="crit" d="M0 12h100M400 12h100"`, `class="wait" d="M100 12h300"`,
		`class="crit" d="M100 12h300"`,
		`class="wait failed" d="M150 12h100"`,
	}
	if diff := cmp.Diff(want, bars); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEveryTraceInATableAndTheFailedOnesHaveAWaterfall(t *testing.T) {
	var spans strings.Builder
	for i := 1; i <= 20; i++ {
		fmt.Fprintf(&spans, "trace %d\n1 0 s server 0 %d request", i, 10*i)
		switch i {
		case 1:
			spans.WriteString("\n2 1 s - 1 2 retry | failed busy")
		case 2, 3, 4:
			spans.WriteString(" | failed down")
		}
		spans.WriteString("\n")
	}
	opt := usual
	opt.Traces = 2
	page := write(t, tracegen.Table(spans.String()), opt)
	// The two slowest that failed, the examples of both errors, and the two slowest.
	if diff := cmp.Diff([]string{"04", "03", "02", "14", "13", "01"}, matches(traceIDs, page)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if cells, linked := strings.Count(page, `"TRACE">`), strings.Count(page, `"TRACE"><a `); cells != 4 || linked != 4 {
		t.Errorf("%d of %d trace ids are links, want 4 of 4", linked, cells)
	}
	wantWords(t, page, "Waterfalls 6 of 20, failed requests first")
}

func TestAFoldedRowOpensToItsFailedSpanFirst(t *testing.T) {
	spans := "1 0 s server 0 2000 request\n2 1 s - 0 1 query | failed | row=odd one\n"
	for i := 1; i <= 100; i++ {
		spans += fmt.Sprintf("%d 1 s - %d %d query | row=%d\n", i+2, 10*i, 10*i+5, i)
	}
	page := write(t, tracegen.Table(spans), usual)
	wantWords(t, page, "query ×101501ms✗ query 1.00ms at +0", "row odd one", "No room here for 76 more spans")
}

func TestAHistogramCountsEachRequestOnceInItsPlace(t *testing.T) {
	latency := report.Latency{Samples: slices.Repeat([]report.Sample{{Duration: time.Millisecond}}, 1000)}
	latency.Samples = append(latency.Samples,
		report.Sample{Duration: 11 * time.Millisecond, Failed: true},
		report.Sample{Duration: 900 * time.Millisecond, Unfinished: true})
	view := linker(nil).histogram(latency, newLogAxis(latency.Samples), "request")
	// Three powers of ten have ten buckets each.
	wantColumns := []column{
		{0, "1.00ms to 1.26ms: 1,000 requests", []box{{"fine", 0, 60}}},
		{100, "10.0ms to 12.6ms: 1 request", []box{{"failed", 58, 2}}},
		{290, "794ms to 1.00s: 1 request", []box{{"unfinished", 58, 2}}},
	}
	wantTicks := []axisTick{{0, "1ms"}, {100, "10ms"}, {200, "100ms"}, {300, "1s"}}
	if diff := cmp.Diff(wantColumns, view.Columns) + cmp.Diff(wantTicks, view.Ticks); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAHistogramTakesNoTimeAndTheLongest(t *testing.T) {
	for _, times := range [][]time.Duration{{0}, {0, 0, 5}, {1, math.MaxInt64}, {math.MaxInt64}} {
		var latency report.Latency
		for _, d := range times {
			latency.Samples = append(latency.Samples, report.Sample{Duration: d})
		}
		view := linker(nil).histogram(latency, newLogAxis(latency.Samples), "request")
		distinct := len(slices.Compact(slices.Clone(times)))
		if len(view.Columns) != distinct || len(view.Ticks) < 2 || len(view.Ticks) > 7 {
			t.Errorf("%v: got the columns %v and the ticks %v", times, view.Columns, view.Ticks)
		}
	}
}

func TestAValueKeepsItsLinesAndSpellsOutControlCharacters(t *testing.T) {
	if got, want := block("a\r\n\tb\u202e\x00\xff\rc", 100), "a\n    b"+`\u202e\x00\xff\rc`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := block(strings.Repeat("é", 50), 10), "ééé [… 92 bytes left out …] é"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnySpansMakeASoundPage(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		opt := Options{Options: report.Options{FailedFirst: rapid.Bool().Draw(t, "failed first")}, Title: "<b>\x1b"}
		write(t, tracegen.Hostile(t), opt, slowphase.Budget{Name: "*", Limit: 1})
	})
}
