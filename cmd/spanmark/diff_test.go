package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func protoOf(t *testing.T, td ptrace.Traces) string {
	b, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// withWorkloads moves the test to a folder with the files "before", which is healthy, and "after".
func withWorkloads(t *testing.T, seed uint64, requests int, cause tracegen.Cause) {
	inFolder(t, map[string]string{
		"before": protoOf(t, tracegen.Workload(2*seed, requests, tracegen.NoCause)),
		"after":  protoOf(t, tracegen.Workload(2*seed+1, requests, cause)),
	})
}

type diffJSON struct {
	Answer   string
	Findings []struct {
		Sentence string
		Traits   []struct{ Key, Value string }
		Before   string `json:"before_trace_id"`
		After    string `json:"after_trace_id"`
	}
	Suspects []struct {
		Service  string
		Sure     bool
		Evidence []struct{ Sentence string }
	}
	Kinds []struct {
		Name    string
		Typical time.Duration `json:"typical_ns"`
		Tail    time.Duration `json:"tail_ns"`
		Paths   []struct {
			Typical time.Duration `json:"typical_ns"`
			Tail    time.Duration `json:"tail_ns"`
		}
	}
}

func decoded[T any](t *testing.T, r result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		t.Fatalf("%v: %s", err, r.stderr)
	}
	return value
}

func TestDiffNamesAPlantedCauseFirst(t *testing.T) {
	for _, c := range []struct {
		cause            tracegen.Cause
		finding, suspect string
		inAnswer         string
	}{
		{tracegen.LoopInTail, "catalog SELECT products is called more often in", "catalog", "p99 went from"},
		{tracegen.SlowTenant, "catalog SELECT products is slower in", "catalog", "tenant=t3"},
		{tracegen.SlowHost, "catalog GET /products is slower", "catalog", "host.name=catalog-2"},
		{tracegen.NewCall, "cart → coupons GET /coupons is new", "cart", "is slower"},
		{tracegen.SlowEdge, "The edge front → catalog GET /products is slower", "catalog", "p50 went from"},
		{tracegen.ChangedMix, "POST /checkout is", "", "The mix of requests changed"},
		{tracegen.FailingTenant, "cart SELECT carts fails in", "cart", "tenant=t3"},
		{tracegen.GoneCall, "cart → catalog GET /products is gone", "cart", "is faster"},
	} {
		for seed := range uint64(3) {
			withWorkloads(t, seed, 2500, c.cause)
			d := decoded[diffJSON](t, spanmark(t, "", "diff", "--json", "before", "after").want(t, 0))
			if len(d.Findings) == 0 || !strings.HasPrefix(d.Findings[0].Sentence, c.finding) ||
				!strings.Contains(d.Answer, c.inAnswer) {
				t.Errorf("seed %d: want %q and %q: %s", seed, c.finding, c.inAnswer, d.Answer)
				continue
			}
			var suspect string
			if len(d.Suspects) > 0 && d.Suspects[0].Sure {
				suspect = d.Suspects[0].Service
			}
			if suspect != c.suspect {
				t.Errorf("seed %d: the suspects are %+v, want %q first: %s", seed, d.Suspects, c.suspect, d.Answer)
			}
			if seed == 0 {
				spanmark(t, "", "show", "--trace", d.Findings[0].Before, "before").want(t, 0)
				spanmark(t, "", "show", "--trace", d.Findings[0].After, "after").want(t, 0)
			}
		}
	}
}

func TestUnchangedWorkloadsSeldomHaveAFinding(t *testing.T) {
	const pairs = 100
	var alarms int
	for seed := range uint64(pairs) {
		withWorkloads(t, 100+seed, 200+int(seed)*4, tracegen.NoCause)
		r := spanmark(t, "", "diff", "--json", "--fail-on", "p95>1%", "--fail-on", "p99>1%", "before", "after")
		if len(decoded[diffJSON](t, r).Findings) > 0 {
			alarms++
		} else {
			r.want(t, 0)
		}
	}
	if t.Logf("%d of %d pairs have a finding", alarms, pairs); alarms > 5 {
		t.Fail()
	}
}

func TestTheChangeOfAKindIsDividedAmongItsPaths(t *testing.T) {
	// The time of the call lies between the two services, and the callee is no slower.
	request := func(n, edge int) string {
		return fmt.Sprintf("trace %d\n1 0 front server 0 %d GET /\n2 1 front client 10 %d GET\n"+
			"3 2 db server 20 50 query\n", n, 100+edge, 60+edge)
	}
	var before, after string
	for n := 1; n <= 40; n++ {
		before += request(n, 0)
		after += request(n, 30+470*(n/39))
	}
	inFolder(t, map[string]string{"a": protoOf(t, tracegen.Table(before)), "b": protoOf(t, tracegen.Table(after))})
	d := decoded[diffJSON](t, spanmark(t, "", "diff", "--json", "a", "b").want(t, 0))
	const typical, tail = 30 * time.Millisecond, 500 * time.Millisecond
	kind := d.Kinds[0]
	if len(kind.Paths) != 1 || kind.Typical != typical || kind.Tail != tail || kind.Paths[0].Tail != tail {
		t.Errorf("got %+v", kind)
	}
	const sentence = "The edge front → db query is slower: 50.0ms, up from 20.0ms."
	if len(d.Findings) != 1 || d.Findings[0].Sentence != sentence {
		t.Errorf("got %+v", d.Findings)
	}
}

func TestTheGateOfDiff(t *testing.T) {
	withWorkloads(t, 1, 2500, tracegen.LoopInTail)
	for condition, want := range map[string]struct {
		code int
		says string
	}{
		"p99>10%":                 {1, "GET /item in front: p99 went from"},
		"front GET /item:p99>9ms": {1, "the gate fails on 1 figure"},
		"p50>10%":                 {0, ""},
		"GET /i*:p99>10s":         {0, ""},
		"errors>0%":               {0, ""},
		"GET /iten:p99>10%":       {1, `matches no kind of request that both inputs have; there are "GET /item"`},
		"p90>10%":                 {2, "want p50, p95, p99 or errors"},
		"p95":                     {2, "the shell needs the quotes"},
		"p95>10":                  {2, "'p95>10%'"},
		"p95>NaN%":                {2, "'p95>10%'"},
	} {
		spanmark(t, "", "diff", "--fail-on", condition, "before", "after").want(t, want.code, want.says)
	}
	spanmark(t, "", "diff", "--fail-on", "p99>10%", "after", "before").want(t, 0)

	withWorkloads(t, 1, 1000, tracegen.FailingTenant)
	spanmark(t, "", "diff", "--fail-on", "errors>1%", "-o", "d.html", "before", "after").want(t, 1, "went from 0%")
	if page, _ := os.ReadFile("d.html"); !strings.Contains(string(page), "SELECT") {
		t.Error("a gate that fails has kept the page from being written")
	}
	withWorkloads(t, 1, 4, tracegen.SlowEdge)
	spanmark(t, "", "diff", "--fail-on", "p95>10%", "before", "after").want(t, 1, "too few requests")
}

func TestTheGateOfReport(t *testing.T) {
	withWorkloads(t, 1, 1000, tracegen.FailingTenant)
	for condition, code := range map[string]int{
		"over-budget>0": 1, "over-budget>90%": 0, "POST *:over-budget>0": 1, "errors>1%": 1, "GET /item:errors>0": 0,
		"POST /checkout:p50>20ms": 1, "p99>10s": 0, "p99>10%": 2, "GET /x:p50>1s": 1, "GET /x:over-budget>0": 1,
	} {
		spanmark(t, "", "report", "--budget", "POST /checkout=80ms", "--fail-on", condition, "after").want(t, code)
	}
	spanmark(t, "", "report", "--budget", "x=1s", "--fail-on", "over-budget>0", "after").want(t, 1, "to no span")
	spanmark(t, "", "report", "--fail-on", "over-budget>0", "after").want(t, 1, "there is no --budget")
}

type apartJSON struct {
	Contrasts []struct {
		Name, Group string
		Traits      []struct {
			Key, Value string
			Path       []struct{ Name string }
			AtLeast    int `json:"at_least"`
		}
	}
	Repeats []struct {
		Kind string
		Path []struct{ Name string }
		Most int           `json:"most_calls"`
		Cost time.Duration `json:"cost_ns"`
	}
}

// traits returns those of one group of a kind, as text.
func (r apartJSON) traits(kind, group string) (traits []string) {
	for _, c := range r.Contrasts {
		for _, trait := range c.Traits {
			switch {
			case c.Name != kind || c.Group != group:
			case trait.Path == nil:
				traits = append(traits, trait.Key+"="+trait.Value)
			default:
				traits = append(traits, fmt.Sprint(trait.AtLeast, " × ", trait.Path[len(trait.Path)-1].Name))
			}
		}
	}
	return traits
}

func TestReportSaysWhatSetsRequestsApart(t *testing.T) {
	for cause, want := range map[tracegen.Cause][3]string{
		tracegen.SlowTenant:    {"GET /item", "slowest", "tenant=t3"},
		tracegen.SlowHost:      {"GET /item", "slowest", "host.name=catalog-2"},
		tracegen.LoopInTail:    {"GET /item", "slowest", "40 × SELECT products"},
		tracegen.FailingTenant: {"GET /cart", "failed", "tenant=t3"},
	} {
		withWorkloads(t, 1, 2500, cause)
		r := decoded[apartJSON](t, spanmark(t, "", "report", "--json", "after").want(t, 0))
		traits := r.traits(want[0], want[1])
		isNoExplanation := regexp.MustCompile(`\.id|error`).MatchString
		if len(traits) == 0 || traits[0] != want[2] || slices.ContainsFunc(traits, isNoExplanation) {
			t.Errorf("the %s of %s have %q, want %q first", want[1], want[0], traits, want[2])
		}
		hasAttribute := func(trait string) bool { return strings.Contains(trait, "=") }
		healthy := decoded[apartJSON](t, spanmark(t, "", "report", "--json", "before").want(t, 0))
		if traits := healthy.traits(want[0], want[1]); slices.ContainsFunc(traits, hasAttribute) {
			t.Errorf("with no cause, the %s have %q", want[1], traits)
		}
	}
}

func TestReportNamesLoopsAndRetriesWithTheirCost(t *testing.T) {
	table := "1 0 shop server 0 1000 GET /\n2 1 shop client 0 10 charge | failed\n" +
		"3 1 shop client 20 30 charge | failed\n4 1 shop client 70 80 charge\n"
	for i := range 6 {
		table += fmt.Sprintf("%d 1 shop client %d %d SELECT\n", 10+i, 100+20*i, 110+20*i)
		table += fmt.Sprintf("%d 1 shop client %d %d side by side\n", 20+i, 300+i, 400+i)
	}
	inFolder(t, map[string]string{"a": protoOf(t, tracegen.Table(table))})
	var got []string
	for _, r := range decoded[apartJSON](t, spanmark(t, "", "report", "--json", "a").want(t, 0)).Repeats {
		got = append(got, fmt.Sprint(r.Kind, " ", r.Path[1].Name, " ", r.Most, " ", r.Cost))
	}
	if want := []string{"retry charge 3 70ms", "n+1 SELECT 6 50ms"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDiffTakesFiltersAndRedaction(t *testing.T) {
	withWorkloads(t, 1, 2500, tracegen.SlowTenant)
	for _, format := range []string{"--json", "--html", "--all"} {
		r := spanmark(t, "", "diff", format, "--redact", "tenant", "before", "after").want(t, 0)
		if regexp.MustCompile(`\bt3\b`).MatchString(r.stdout) || !strings.Contains(r.stdout, "SELECT") {
			t.Errorf("%s shows the tenant, or not the query", format)
		}
	}
	r := spanmark(t, "", "diff", "--where", "tenant=t4", "before", "after").want(t, 0)
	if !strings.HasPrefix(r.stdout, "No kind of request changed") {
		t.Errorf("for another tenant: %s", r.stdout)
	}
	spanmark(t, "", "diff", "--service", "none", "before", "after").want(t, 1, "before: no trace matches")
	spanmark(t, "", "diff", "before").want(t, 2, "name two inputs")
	spanmark(t, "", "diff", "-", "-").want(t, 2, "only once")
	spanmark(t, "", "diff", "-o", "after", "before", "after").want(t, 2)
}

func TestDiffSendsAHeaderToOneOriginOnly(t *testing.T) {
	var withHeader atomic.Int64
	serve := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			withHeader.Add(int64(len(r.Header.Values("Token"))))
			_, _ = w.Write([]byte(line(t, 1, 2)))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	spanmark(t, "", "diff", "-H", "Token: secret", serve(), serve()).want(t, 2, "one origin only")
	spanmark(t, line(t, 1, 2), "diff", "-H", "Token: secret", "-", serve()).want(t, 0)
	if got := withHeader.Load(); got != 1 {
		t.Errorf("the header was sent %d times", got)
	}
}

func TestDiffBlamesTheServiceOfARealFault(t *testing.T) {
	truth := testenv.Shared(t, "faults/truth.csv")
	file, err := os.Open(truth)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var slow, slowFirst, logic, logicAmongThree int
	for _, row := range rows[1:] {
		before, after := filepath.Join(filepath.Dir(truth), row[0]), filepath.Join(filepath.Dir(truth), row[1])
		var suspects []string
		for _, s := range decoded[diffJSON](t, spanmark(t, "", "diff", "--json", before, after).want(t, 0)).Suspects {
			suspects = append(suspects, s.Service)
		}
		rank := slices.Index(suspects, row[3])
		t.Logf("%s in %s: rank %d of %q", row[2], row[3], rank+1, suspects)
		if row[2] == "return" || row[2] == "exception" {
			logic++
			logicAmongThree += map[bool]int{true: 1}[rank >= 0 && rank < 3]
		} else {
			slow++
			slowFirst += map[bool]int{true: 1}[rank == 0]
		}
	}
	t.Logf("first in %d of %d delay and CPU faults; among the first three in %d of %d faults of logic",
		slowFirst, slow, logicAmongThree, logic)
	if slow != 30 || slowFirst < 26 {
		t.Fail()
	}
}
