package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestViewOpensOnTheSlowestAndLinksToTheRest(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var table strings.Builder
	for i := 1; i <= 120; i++ {
		fmt.Fprintf(&table, "trace %d\n1 0 shop - %d %d order\n", i, 1500*i, 1501*i)
	}
	input, err := new(ptrace.JSONMarshaler).MarshalTraces(tracegen.Table(table.String()))
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, terminal := io.Pipe()
	go func() {
		testApp(string(input), terminal, terminal).run(ctx, []string{"view", "--no-open", "-"})
		_ = terminal.Close()
	}()
	var text string
	for lines := bufio.NewScanner(printed); !strings.Contains(text, "serving") && lines.Scan(); {
		text += lines.Text() + "\n"
	}
	rest := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, printed) // The pipe only ends.
		close(rest)
	}()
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
	interrupt()
	<-rest
}
