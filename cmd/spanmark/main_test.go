package main

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

type result struct {
	code           int
	stdout, stderr string
}

func testApp(stdin string, stdout, stderr io.Writer) *app {
	return &app{
		stdin: strings.NewReader(stdin), stdout: stdout, stderr: stderr, now: time.Now,
		getenv: func(string) string { return "" },
		browse: func(string) error { return errors.New("no browser") },
	}
}

// spanmark runs the command with the given standard input.
func spanmark(t *testing.T, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	code := testApp(stdin, &stdout, &stderr).run(t.Context(), args)
	return result{code, stdout.String(), stderr.String()}
}

// want checks the exit code, and that the messages hold each part.
func (r result) want(t *testing.T, code int, parts ...string) result {
	t.Helper()
	if r.code != code {
		t.Errorf("exit code %d, want %d; stderr: %s", r.code, code, r.stderr)
	}
	for _, part := range parts {
		if !strings.Contains(r.stderr, part) {
			t.Errorf("stderr lacks %q: %s", part, r.stderr)
		}
	}
	return r
}

// inFolder moves the test to a new folder with the given files.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
}

// line returns n spans of one trace as a line of OTLP JSON.
func line(t *testing.T, trace byte, n int, edit ...func(spantest.Span)) string {
	td := tracegen.Trace(tracegen.Chain(n)...)
	for _, s := range spantest.Spans(td) {
		s.SetTraceID([16]byte{trace})
		for _, change := range edit {
			change(s)
		}
	}
	b, err := new(ptrace.JSONMarshaler).MarshalTraces(td)
	if err != nil {
		t.Fatal(err)
	}
	return string(b) + "\n"
}

func parseLines(t *testing.T, text string) (all []ptrace.Traces) {
	for l := range strings.Lines(text) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(l))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, td)
	}
	return all
}

// converted returns the spans that convert gives for the arguments.
func converted(t *testing.T, args ...string) []spantest.Span {
	t.Helper()
	r := spanmark(t, "", append([]string{"convert", "--to", "otlp-json", "-o", "-"}, args...)...).want(t, 0)
	return spantest.Spans(parseLines(t, r.stdout)...)
}

func TestEveryOutputReadsBackTheSame(t *testing.T) {
	in := line(t, 1, 5) + line(t, 2, 3)
	inFolder(t, nil)
	for _, name := range []string{"p.json.gz", "p.json", "t.jsonl", "t.jsonl.gz", "t.binpb", "t.binpb.zst"} {
		if r := spanmark(t, in, "convert", "-", "-o", name).want(t, 0, "wrote 8 spans to "+name); r.stdout != "" {
			t.Errorf("stdout has %q", r.stdout)
		}
		back := spanmark(t, "", "convert", name, "--to", "otlp-json", "-o", "-").want(t, 0).stdout
		diff := cmp.Diff(tracegen.Canonical(t, parseLines(t, in)...), tracegen.Canonical(t, parseLines(t, back)...))
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadInputNamesFileAndCauseAndLeavesNoOutput(t *testing.T) {
	good := line(t, 1, 2000)
	files := map[string]string{
		"good":    good,
		"empty":   "",
		"cut":     good[:60],
		"unknown": "\x00\x01\x02",
		"deep":    `{"resourceSpans":` + strings.Repeat("[", 500),
		"old.out": "old",
	}
	var archive strings.Builder
	if err := tar.NewWriter(&archive).AddFS(fstest.MapFS{"good": {Data: []byte(good + good)}}); err != nil {
		t.Fatal(err)
	}
	files["archive"] = archive.String()
	inFolder(t, files)
	for name, cause := range map[string]string{
		"archive": "unpack it",
		"missing": "",
		"empty":   "it is empty",
		"cut":     "cut short",
		"unknown": "not a format",
		"deep":    "max-depth",
	} {
		for _, to := range []string{"gecko", "otlp-json", "otlp-proto"} {
			for _, out := range []string{"new.out", "old.out"} {
				spanmark(t, "", "convert", "good", name, "--to", to, "-o", out).want(t, 1, name+": ", cause)
			}
		}
		spanmark(t, "", "view", name).want(t, 1, name+": ", cause)
		spanmark(t, "", "inspect", name).want(t, 1, name+": ", cause)
	}
	entries, _ := os.ReadDir(".")
	if old, _ := os.ReadFile("old.out"); len(entries) != len(files) || string(old) != "old" {
		t.Errorf("the folder holds %v, and the old output %.20q", entries, old)
	}
}

// Sorting a profile's keys, as jq -S does, puts its counters before its meta.
func TestAProfileWithSortedKeysIsReadBackOrRefused(t *testing.T) {
	sorted := func(spans int) {
		inFolder(t, map[string]string{"in": line(t, 1, spans)})
		spanmark(t, "", "convert", "in", "-o", "profile.json").want(t, 0)
		var profile map[string]any
		text, err := os.ReadFile("profile.json")
		if err = errors.Join(err, json.Unmarshal(text, &profile)); err != nil {
			t.Fatal(err)
		}
		text, err = json.MarshalIndent(profile, "", "    ")
		if err = errors.Join(err, os.WriteFile("sorted.json", text, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	sorted(3)
	if got := converted(t, "sorted.json"); len(got) != 3 || got[0].TraceID() != [16]byte{1} {
		t.Errorf("got %d spans, want the 3 with their ids", len(got))
	}
	sorted(2000)
	spanmark(t, "", "convert", "sorted.json", "-o", "out").want(t, 1, "spanmark wrote this profile", "meta first")
}

func TestDamageIsAWarningUnlessStrict(t *testing.T) {
	inFolder(t, map[string]string{"t.jsonl": line(t, 1, 2) + line(t, 2, 2)[:50]})
	spanmark(t, "", "convert", "t.jsonl", "-o", "p.json.gz").
		want(t, 0, "warning: t.jsonl: byte ", "cut short", "wrote 2 spans")
	spanmark(t, "", "convert", "t.jsonl", "-o", "p.json.gz", "--strict").want(t, 1, "cut short", "--strict")
	spanmark(t, "", "inspect", "t.jsonl", "--strict").want(t, 1, "--strict")
}

func TestWrongUsage(t *testing.T) {
	inFolder(t, map[string]string{"in": line(t, 1, 1), "rules": "[]"})
	for args, cause := range map[string]string{
		"covert":                                 "convert",
		"convert -o out":                         "name an input",
		"convert in":                             "-o FILE",
		"convert in -o in":                       "both an input and the output",
		"convert . -o in":                        "both an input and the output",
		"convert in --rules rules -o rules":      "both an input and the output",
		"show in --min-duration 5":               "250ms",
		"show in --min-duration -5s":             "250ms",
		"view in --listen 8080":                  "127.0.0.1:8080",
		"convert - - -o out":                     "only once",
		"convert in -o out --to xml":             "otlp-json",
		"convert in -o out --nope":               "--nope",
		"convert in -o out --slowest 0":          "above zero",
		"convert in -o out --trace xyz":          "hex digits",
		"convert in -o out --since noon":         "2026-",
		"convert in -o out --max-bytes lots":     "64MiB",
		"send in --endpoint ftp://x.invalid":     "not a URL",
		"convert in -o out --max-lanes 1001":     "from 1 to 1000",
		"view in --max-lanes 0":                  "from 1 to 1000",
		"show in --width 39":                     "from 40 to 1000",
		"report in --width 1001":                 "from 40 to 1000",
		"report in --all --top 3":                "--all or --top",
		"instrument --threshold -1s -- go build": "250ms",
		"view in --viewer x":                     "viewer",
	} {
		spanmark(t, "", strings.Fields(args)...).want(t, 2, cause, "--help")
	}
}

func TestLimitsHaveFlags(t *testing.T) {
	start := func(s spantest.Span) { s.Attributes().PutStr("marker.phase", "start") }
	inFolder(t, map[string]string{"in": line(t, 1, 100, start)})
	for flag, value := range map[string]string{
		"max-bytes":          "1KiB",
		"max-record-bytes":   "100",
		"max-depth":          "3",
		"max-markers":        "5",
		"max-open-intervals": "5",
	} {
		spanmark(t, "", "convert", "in", "-o", "out", "--"+flag, value).want(t, 1, "in: ", "raise --"+flag)
	}
}

func TestFolderMergesAndSkipsWhatIsNoTrace(t *testing.T) {
	inFolder(t, map[string]string{
		"d/a":       line(t, 1, 2),
		"d/sub/b":   line(t, 1, 2) + line(t, 2, 3),
		"d/README":  "hello",
		"d/.hidden": line(t, 3, 1),
		"e/README":  "hello",
	})
	spanmark(t, "", "convert", "d", "-o", "out", "--strict").
		want(t, 0, "README: not a format", "dropped 2 repeated spans", "wrote 5 spans")
	spanmark(t, "", "convert", "e", "-o", "out").want(t, 1, "e: found no spans")
}

func TestMarkerFileGivenTwiceCountsOnce(t *testing.T) {
	profile := filepath.Join(testenv.Root(), "internal", "format", "firefox", "testdata", "shop.gecko.json")
	if once, twice := converted(t, profile), converted(t, profile, profile); len(once) == 0 || len(once) != len(twice) {
		t.Errorf("once it gives %d spans, and twice %d", len(once), len(twice))
	}
}

func TestFiltersRulesAndRedaction(t *testing.T) {
	failed := func(s spantest.Span) {
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Attributes().PutStr("user.id", "secret")
	}
	interval := func(s spantest.Span) { s.Attributes().PutStr("marker.phase", "interval") }
	inFolder(t, map[string]string{
		"in": line(t, 0xa0, 1) + line(t, 0xb0, 2, failed) + line(t, 0xc0, 3), "markers": line(t, 1, 2, interval),
		"rules.yaml": "rules:\n  - id: rename\n    name: renamed\n", "bad.yaml": "rules:\n  - title: x\n",
	})
	for args, want := range map[string]int{"": 6, "--trace a0 --trace B0": 3, "--errors": 2, "--slowest 1": 3} {
		if got := len(converted(t, strings.Fields("in "+args)...)); got != want {
			t.Errorf("%q gave %d spans, want %d", args, got, want)
		}
	}
	spanmark(t, "", "convert", "in", "-o", "out", "--service", "none").
		want(t, 1, "no trace matches", "the services are ")
	spanmark(t, "", "convert", "in", "-o", "out", "--trace", "d").want(t, 1, "no trace matches")

	r := spanmark(t, "", "convert", "in", "-o", "p.json", "--redact", "usr.*, user.*").want(t, 0, `"usr.*" hid nothing`)
	if strings.Count(r.stderr, "warning") != 1 {
		t.Errorf("got %s", r.stderr)
	}
	profile, _ := os.ReadFile("p.json")
	if bytes.Contains(profile, []byte("secret")) || !bytes.Contains(profile, []byte("REDACTED")) {
		t.Error("the profile is not redacted")
	}
	if got := spantest.Named(converted(t, "markers", "--rules", "rules.yaml"), "renamed"); len(got) != 2 {
		t.Errorf("the rule renamed %d spans, want 2", len(got))
	}
	spanmark(t, "", "convert", "in", "-o", "out", "--rules", "rules.yaml").want(t, 0, "--rules changed nothing")
	spanmark(t, "", "convert", "markers", "-o", "out", "--rules", "bad.yaml").want(t, 1, "bad.yaml: ", "title")
}

func TestACleanInputGetsNoWarning(t *testing.T) {
	inFolder(t, map[string]string{"in": line(t, 1, 3), "rules.yaml": "rules: [{drop: true}]"})
	for _, args := range [][]string{{"report"}, {"show"}, {"inspect"}, {"convert", "-o", "out"}} {
		if r := spanmark(t, "", append(args, "in")...).want(t, 0); strings.Contains(r.stderr, "warning") {
			t.Errorf("%s: %s", args[0], r.stderr)
		}
	}
	spanmark(t, "", "report", "in", "--rules", "rules.yaml").want(t, 0, "--rules changed nothing")
}

func TestInspect(t *testing.T) {
	const hostile = "\x1b[2J\u009b"
	in := line(t, 1, 3, func(s spantest.Span) { s.Resource.Resource().Attributes().PutStr("service.name", hostile) })
	const cut = `{"resourceSp`
	text := spanmark(t, in+cut, "inspect", "-").want(t, 0).stdout
	for _, part := range []string{"OTLP JSON", "3 spans in 1 trace", `\x1b[2J\u009b: 3 spans`, "line 2: skipped the"} {
		if !strings.Contains(text, part) {
			t.Errorf("the report lacks %q:\n%s", part, text)
		}
	}
	type report struct {
		Format       string
		Spans, Roots int
		Services     map[string]int
		Warnings     []struct{ Offset int }
	}
	var got report
	asJSON := spanmark(t, in+cut, "inspect", "--json", "-").want(t, 0).stdout
	if err := json.Unmarshal([]byte(asJSON), &got); err != nil {
		t.Fatal(err)
	}
	diff := cmp.Diff(report{"otlp-json", 3, 1, map[string]int{hostile: 3}, []struct{ Offset int }{{len(in)}}}, got)
	if diff != "" {
		t.Error(diff)
	}
	all := text + asJSON + spanmark(t, in, "convert", "-", "--to", "otlp-json", "-o", "-").stdout +
		spanmark(t, "", "inspect", hostile).stderr
	if strings.ContainsAny(all, "\x1b\u009b") {
		t.Errorf("a control character came out raw: %q", all)
	}
}

func TestSend(t *testing.T) {
	var spans atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if err != nil || r.URL.Path != "/v1/traces" {
			http.NotFound(w, r)
			return
		}
		spans.Add(int64(td.SpanCount()))
	}))
	defer server.Close()
	old := line(t, 1, 4, func(s spantest.Span) { s.SetStartTimestamp(1e18) })
	spanmark(t, old, "send", "-", "--endpoint", server.URL).want(t, 0, "sent 4 spans", "too old for Jaeger")
	spanmark(t, old, "send", "-", "missing", "--endpoint", server.URL).want(t, 1, "missing: ")
	spanmark(t, old, "send", "-", "--endpoint", server.URL+"/wrong").want(t, 1, "404")
	if spans.Load() != 4 {
		t.Errorf("%d spans arrived, want 4", spans.Load())
	}
}

func TestViewServesUntilInterrupted(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	links, stdout := io.Pipe()
	a, opened, code := testApp(line(t, 1, 3), stdout, io.Discard), make(chan string, 1), make(chan int, 1)
	a.browse = func(link string) error {
		opened <- link
		return nil
	}
	go func() {
		code <- a.run(ctx, []string{"view", "-"})
		_ = stdout.Close()
	}()
	link, err := bufio.NewReader(links).ReadString('\n')
	if err != nil || link != <-opened+"\n" {
		t.Fatalf("printed %q, %v; want the link that it opened", link, err)
	}
	_, escaped, _ := strings.Cut(link, "/from-url/")
	escaped, _, _ = strings.Cut(escaped, "/")
	profile, _ := url.QueryUnescape(escaped)
	if got := converted(t, profile); len(got) != 3 {
		t.Errorf("%s has %d spans, want 3", profile, len(got))
	}
	interrupt()
	if got := <-code; got != 0 {
		t.Errorf("exit code %d, want 0", got)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestQuietOnAClosedPipe(t *testing.T) {
	for _, args := range []string{"convert - -o -", "convert - -o - --to otlp-json", "inspect -"} {
		var stderr strings.Builder
		code := testApp(line(t, 1, 3), closedPipe{}, &stderr).run(t.Context(), strings.Fields(args))
		if code != 0 || stderr.Len() > 0 {
			t.Errorf("%s: exit code %d, stderr %q", args, code, stderr.String())
		}
	}
}

func TestInterruptLeavesNoOutput(t *testing.T) {
	inFolder(t, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	spans := line(t, 1, 5000)
	go func() {
		_, _ = io.WriteString(feed, spans)
		interrupt()
	}()
	a := testApp("", io.Discard, io.Discard)
	a.stdin = stdin
	code := a.run(ctx, []string{"convert", "-", "-o", "out.jsonl"})
	if left, _ := os.ReadDir("."); code != 130 || len(left) > 0 {
		t.Errorf("exit code %d, and it left %v", code, left)
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"--version":                  "spanmark version ",
		"--help":                     "Examples:",
		"convert --help":             "Filter flags:",
		"help send":                  "--endpoint URL",
		"completion bash":            "__start_spanmark",
		"__complete convert --to ot": "otlp-json\notlp-proto",
	} {
		if got := spanmark(t, "", strings.Fields(args)...).want(t, 0).stdout; !strings.Contains(got, want) {
			t.Errorf("%s printed no %q:\n%s", args, want, got)
		}
	}
}
