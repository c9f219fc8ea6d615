package main

import (
	"os"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

func fileText(t *testing.T, name string) string {
	t.Helper()
	b, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// printedReport returns what report prints for in.jsonl.
func printedReport(t *testing.T, flags ...string) string {
	t.Helper()
	return spanmark(t, "", append([]string{"report", "in.jsonl"}, flags...)...).want(t, 0).stdout
}

func TestTheNameOfAReportChoosesItsFormat(t *testing.T) {
	inFolder(t, map[string]string{"in.jsonl": line(t, 1, 3)})
	text, object, page := printedReport(t), printedReport(t, "--json"), printedReport(t, "--html")
	if !strings.HasPrefix(page, "<!doctype html>") || printedReport(t, "-o", "-") != text {
		t.Errorf("--html gave %.40q, or -o - did not give the text", page)
	}
	for args, want := range map[string]string{
		"r.html": page, "R.HTM": page, "r.json": object, "r.txt": text, "r.log": text, "r": text, "r-1.2": text,
		"r.page --html": page, "j.txt --json": object, "j.json --json": object,
		"w.txt --width 50": printedReport(t, "--width", "50"),
	} {
		words := strings.Fields(args)
		printed := printedReport(t, append([]string{"-o"}, words...)...)
		if got := fileText(t, words[0]); got != want || printed != "" {
			t.Errorf("-o %s wrote %.40q, and printed %.40q", args, got, printed)
		}
	}
}

func TestAReportThatIsRefusedOrFailsLeavesTheFilesAlone(t *testing.T) {
	spans := line(t, 1, 3)
	files := map[string]string{"in.json": spans, "spans.html": spans, "old.html": "old"}
	inFolder(t, files)
	for args, message := range map[string]string{
		"in.json -o x.svg":                     "as a .svg file; end the name in .html, .json or .txt",
		"in.json -o x.html.gz":                 "as a .gz file",
		"in.json -o x.html --json":             "--json does not go with a name that ends in .html",
		"in.json -o x.json --html":             "--html does not go with a name that ends in .json",
		"in.json --json --html":                "give --html or --json",
		"in.json --output=":                    "the name of the output is empty",
		"in.json -o ./in.json":                 "is both an input and the output",
		". -o spans.html":                      "is both an input and the output",
		"in.json -o old.html --rules old.html": "is both an input and the output",
	} {
		spanmark(t, "", append([]string{"report"}, strings.Fields(args)...)...).want(t, exitUsage, message)
	}
	spanmark(t, "", "report", "in.json", "--errors", "-o", "old.html").want(t, exitFailure, "no trace matches")
	spanmark(t, "", "report", "in.json", "-o", "gone/r.html").want(t, exitFailure, "r.html")
	spanmark(t, "", "convert", "in.json", "-o", "x.html").want(t, exitUsage, "use spanmark report -o")

	stdin, err := os.Open("in.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stdin.Close() }()
	var out strings.Builder
	redirected := testApp("", &out, &out)
	redirected.stdin = stdin
	if code := redirected.run(t.Context(), []string{"report", "-", "-o", "in.json"}); code != exitUsage {
		t.Errorf("exit code %d for an output that is standard input: %s", code, &out)
	}

	for name, want := range files {
		if fileText(t, name) != want {
			t.Errorf("%s has changed", name)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != len(files) {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestAPageInTheFolderOfItsInputsCanBeWrittenAgain(t *testing.T) {
	inFolder(t, map[string]string{"in.jsonl": line(t, 1, 3)})
	for range 2 {
		spanmark(t, "", "report", ".", "--strict", "-o", "r.html").want(t, 0, "wrote the report to r.html")
	}
	if page := fileText(t, "r.html"); !strings.Contains(page, "3 spans") || strings.Contains(page, "damaged") {
		t.Errorf("the second page is not that of the three spans")
	}
}

func TestAPageHasNoRedactedValue(t *testing.T) {
	const secret = "alice-4711"
	edit := func(s spantest.Span) {
		s.Attributes().PutStr("user.id", secret)
		s.SetName("GET /users/" + secret)
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Status().SetMessage("no user " + secret)
		s.Events().AppendEmpty().SetName("looked for " + secret)
		s.Links().AppendEmpty().SetTraceID([16]byte{2})
	}
	inFolder(t, map[string]string{secret + ".jsonl": line(t, 1, 3, edit) + line(t, 2, 1, edit)})
	args := []string{
		"report", secret + ".jsonl", "--html", "--by", "user.id", "--where", "user.id=" + secret, "--trace", "01",
	}
	if page := spanmark(t, "", args...).want(t, 0).stdout; !strings.Contains(page, secret) {
		t.Fatal("the value is missing without --redact")
	}
	page := spanmark(t, "", append(args, "--redact", "user.id")...).want(t, 0).stdout
	if strings.Contains(page, "alice") || !strings.Contains(page, "GET /users/REDACTED") {
		t.Errorf("the page shows the value, or not that it is hidden")
	}
}

func TestAPageObeysTheFlagsAndTellsOfFiltersAndDamage(t *testing.T) {
	var spans string
	for trace := range byte(8) {
		spans += line(t, trace+1, int(trace)+2)
	}
	inFolder(t, map[string]string{"in.jsonl": spans, "cut.jsonl": spans[:len(spans)-50]})
	for args, want := range map[string]struct {
		waterfalls int
		words      string
	}{
		"":                  {5, "5 of 8, the slowest first"},
		"--top 2":           {2, "2 of 8, the slowest first"},
		"--all":             {8, "8 traces"},
		"--slowest 7":       {7, "Only the traces chosen by --slowest are counted."},
		"--trace 01":        {1, "Only the traces chosen by --trace are counted."},
		"--budget *=1ns":    {6, "Over budget"}, // Its table names the quickest trace too.
		"--by service.name": {5, "WITH BELOW"},
		"cut.jsonl":         {5, "A part of the input was damaged"},
	} {
		page := printedReport(t, append(strings.Fields(args), "--html")...)
		if got := strings.Count(page, "<article"); got != want.waterfalls || !strings.Contains(page, want.words) {
			t.Errorf("%q: got %d waterfalls, want %d and %q", args, got, want.waterfalls, want.words)
		}
	}
}
