package main

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// startView runs view until the test ends, and returns what it has printed once it serves.
func startView(t *testing.T, stdin string, args ...string) (text string) {
	t.Setenv("TMPDIR", t.TempDir())
	printed, terminal := io.Pipe()
	go func() {
		testApp(stdin, terminal, terminal).run(t.Context(), append([]string{"view", "--no-open"}, args...))
		_ = terminal.Close()
	}()
	for lines := bufio.NewScanner(printed); !strings.Contains(text, "serving") && lines.Scan(); {
		text += lines.Text() + "\n"
	}
	t.Cleanup(func() { _, _ = io.Copy(io.Discard, printed) }) // The pipe ends when view has.
	return text
}

func TestViewComparesEqualNumbersOfRequests(t *testing.T) {
	requests := func(n int) (table string) {
		for i := 1; i <= n; i++ {
			table += fmt.Sprintf("trace %d\n1 0 shop - 0 %d order\n", i, i)
		}
		return protoOf(t, tracegen.Table(table))
	}
	inFolder(t, map[string]string{"before": requests(30), "after": requests(10)})
	text := startView(t, "", "--compare", "before", "after")
	link, err := url.Parse(regexp.MustCompile(`https:\S+/compare/\S+`).FindString(text))
	if err != nil || len(link.Query()["profiles[]"]) != 2 || !strings.Contains(text, "10 of 30 traces before") {
		t.Fatalf("it printed:\n%s", text)
	}
	for _, own := range link.Query()["profiles[]"] {
		parts := regexp.MustCompile(`/from-url/([^/]+)/calltree/\?thread=1&`).FindStringSubmatch(own)
		profile, _ := url.QueryUnescape(parts[1])
		if got := len(converted(t, profile)); got != 10 {
			t.Errorf("%s has %d spans", profile, got)
		}
	}
	spanmark(t, "", "view", "--compare", "before").want(t, 2, "name two inputs")
}

func TestViewOpensOnTheSlowestAndLinksToTheRest(t *testing.T) {
	var table strings.Builder
	for i := 1; i <= 120; i++ {
		fmt.Fprintf(&table, "trace %d\n1 0 shop - %d %d order\n", i, 1500*i, 1501*i)
	}
	input, err := new(ptrace.JSONMarshaler).MarshalTraces(tracegen.Table(table.String()))
	if err != nil {
		t.Fatal(err)
	}
	text := startView(t, string(input), "-")
	links := regexp.MustCompile(`/from-url/([^/]+)/`).FindAllStringSubmatch(text, -1)
	if len(links) != 2 || !strings.Contains(text, "99 of 120") || !strings.Contains(text, "--trace ID") {
		t.Fatalf("it printed:\n%s", text)
	}
	for i, want := range []int{99, 120} {
		profile, _ := url.QueryUnescape(links[i][1])
		if got := len(converted(t, profile)); got != want {
			t.Errorf("link %d has %d spans, want %d", i+1, got, want)
		}
	}
}
