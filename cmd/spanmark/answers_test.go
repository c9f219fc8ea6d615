package main

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func shopJSON(t *testing.T) string {
	b, err := new(ptrace.JSONMarshaler).MarshalTraces(tracegen.Shop())
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func reportOf(t *testing.T, stdin string, args ...string) (r report.Report) {
	t.Helper()
	err := json.Unmarshal([]byte(spanmark(t, stdin, append([]string{"report", "--json"}, args...)...).
		want(t, 0).stdout), &r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestABudgetPutsVerdictsOnTheOutputAndReportReadsThem(t *testing.T) {
	judged := spanmark(t, shopJSON(t), "convert", "-", "-o", "-", "--to", "otlp-json", "--budget", "POST *=100ms",
		"--budget", "typo=1s").
		want(t, 0, `the budget for "typo" applies to no span`).stdout
	spans := spantest.Spans(parseLines(t, judged)...)
	var got []string
	for _, s := range spans {
		if phase := s.Attr("spanmark.slow_phase"); phase != "" {
			got = append(got, s.Name(), phase, s.Attr("spanmark.slow_phase.duration"))
		}
	}
	if diff := cmp.Diff([]string{"POST /checkout", "charge card", "0.12"}, got); diff != "" || len(spans) != 13 {
		t.Errorf("%d spans, want 13 (-want +got):\n%s", len(spans), diff)
	}
	phases := reportOf(t, judged, "-").SlowPhases
	if len(phases) != 1 || phases[0].Phase != "charge card" || phases[0].Time != 120*time.Millisecond {
		t.Errorf("report has %+v", phases)
	}
	phases = reportOf(t, judged, "-", "--budget", "POST *=100ms", "--phase-by", "service.name", "--phase-exclude",
		"payments").SlowPhases
	if len(phases) != 1 || phases[0].Phase != "inventory" {
		t.Errorf("by service, report has %+v", phases)
	}
}

func TestBadBudgetsAreWrongUsage(t *testing.T) {
	for _, command := range []string{"convert", "send", "view", "report", "show"} {
		spanmark(t, "", command, "-", "--budget", "GET=250").want(t, 2, "--budget", "250ms")
	}
	spanmark(t, "", "convert", "-", "-o", "-", "--redact", "db.*", "--phase-by", "db.query.text").
		want(t, 2, "what --redact hides")
}

func TestShowAndReportChooseTraces(t *testing.T) {
	var input string
	for i := range 8 {
		input += line(t, byte(i+1), i+1)
	}
	for flags, want := range map[string]int{"": 5, "--slowest 7": 7, "--trace 03": 1, "--all": 8} {
		args := append(strings.Fields(flags), "-")
		drawn := strings.Count(spanmark(t, input, append([]string{"show"}, args...)...).want(t, 0).stdout, "Trace ")
		if listed := len(reportOf(t, input, args...).SlowestTraces); drawn != want || listed != want {
			t.Errorf("with %q show draws %d traces and report lists %d, want %d", flags, drawn, listed, want)
		}
	}
}

func TestAnswersFitCOLUMNSAndEscapeControlCharacters(t *testing.T) {
	input := line(t, 1, 2, func(s spantest.Span) { s.SetName("\x1b[2J\u009b\r" + strings.Repeat("x", 200)) })
	for _, args := range [][]string{{"show", "-"}, {"report", "-"}, {"report", "--json", "-"}} {
		var stdout, stderr strings.Builder
		a := testApp(input, &stdout, &stderr)
		a.getenv = func(key string) string { return map[string]string{"COLUMNS": "60"}[key] }
		code := a.run(t.Context(), args)
		if code != 0 || strings.ContainsAny(stdout.String(), "\x1b\u009b\r") ||
			!strings.Contains(stdout.String(), "[2J") {
			t.Errorf("%v: exit code %d, output %q", args, code, stdout.String())
		}
		for l := range strings.SplitSeq(stdout.String(), "\n") {
			if len(args) == 2 && utf8.RuneCountInString(l) > 60 {
				t.Errorf("%v: too wide: %s", args, l)
			}
		}
	}
}

func TestTheFunctionTableAgreesWithLLVM(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "xray/fdr.account.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	functions := map[string]report.Function{}
	log, program := testenv.Shared(t, "xray/fdr.xray"), testenv.Shared(t, "xray/clang14.elf")
	for _, f := range reportOf(t, "", log, "--symbols", program).Functions {
		functions[f.Name.Name] = f
	}
	for _, row := range rows[1:] {
		name, f := row[9], functions[row[9]]
		sum, _ := strconv.ParseFloat(row[7], 64)
		total := time.Duration(math.Round(sum * 1e9))
		if name == "demo::fib(int)" {
			total = f.Self // It calls only itself, and LLVM adds up every level.
		}
		if strconv.Itoa(f.Calls) != row[1] || f.Total != total {
			t.Errorf("%s: %d calls in %v, want %s in %v", name, f.Calls, f.Total, row[1], total)
		}
	}
}

func TestThreeLoadersOfOneClassStayApart(t *testing.T) {
	classes := map[string]int{}
	for _, l := range reportOf(t, "", testenv.Shared(t, "jfr/jdk17-multichunk.jfr")).ClassLoaders {
		if l.Type == "java.net.URLClassLoader" {
			classes[l.Name] += l.Classes
		}
	}
	if diff := cmp.Diff(map[string]int{"plugin-a": 1, "plugin-b": 1, "": 1}, classes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
