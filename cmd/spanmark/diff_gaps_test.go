package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// A plainRequest is a root that makes one query. The times are milliseconds.
type plainRequest struct {
	name       string
	own, query int
}

// withPlainRequests moves the test to a folder with the files "before" and "after", of one service.
func withPlainRequests(t *testing.T, count int, request func(n int, isAfter bool) plainRequest) {
	files := map[string]string{}
	for _, file := range []string{"before", "after"} {
		all := ptrace.NewTraces()
		for n := 1; n <= count; n++ {
			r := request(n, file == "after")
			table := fmt.Sprintf("1 0 app server 0 %d %s\n2 1 app client 0 %d query", r.own+r.query, r.name, r.query)
			spans := tracegen.Table(table).ResourceSpans()
			for _, resource := range spans.All() {
				resource.ScopeSpans().At(0).Spans().At(0).SetTraceID(pcommon.TraceID{byte(n >> 8), byte(n)})
			}
			spans.MoveAndAppendTo(all.ResourceSpans())
		}
		files[file] = protoOf(t, all)
	}
	inFolder(t, files)
}

func TestTheGateDoesNotPassWhatItCouldNotCompare(t *testing.T) {
	for _, c := range []struct{ before, after, answer, refusal string }{
		{"GET /a", "GET /b", "GET /b may be GET /a renamed: its p50 is 510ms, against 20.0ms.", `"GET /a" is gone`},
		{"GET /1ID", "GET /2ID", "Most requests are of kinds too rare to compare: 150 before", "keep ids out"},
	} {
		withPlainRequests(t, 200, func(n int, isAfter bool) plainRequest {
			switch {
			case n%4 == 0:
				return plainRequest{"GET /same", 10, 10}
			case isAfter:
				return plainRequest{strings.ReplaceAll(c.after, "ID", fmt.Sprint(n)), 10, 500}
			}
			return plainRequest{strings.ReplaceAll(c.before, "ID", fmt.Sprint(n)), 10, 10}
		})
		r := spanmark(t, "", "diff", "--json", "--fail-on", "p95>10%", "before", "after").want(t, 1, c.refusal)
		if answer := decoded[diffJSON](t, r).Answer; !strings.Contains(answer, c.answer) {
			t.Errorf("got %q, want %q", answer, c.answer)
		}
		spanmark(t, "", "diff", "--fail-on", "GET /same:p95>10%", "before", "after").want(t, 0)
	}
}

func TestInputsWithNoKindInCommonGetNoAllClear(t *testing.T) {
	withPlainRequests(t, 50, func(_ int, isAfter bool) plainRequest {
		return plainRequest{fmt.Sprint("GET /", isAfter), 10, 10}
	})
	d := decoded[diffJSON](t, spanmark(t, "", "diff", "--json", "before", "after").want(t, 0))
	if d.Answer != "The two inputs have no kind of request in common." {
		t.Error(d.Answer)
	}
}

func TestSixteenSlowRequestsAreFoundAmongAnyNumber(t *testing.T) {
	for _, count := range []int{100, 800, 5000} {
		random := rand.New(rand.NewPCG(1, 2))
		withPlainRequests(t, count, func(n int, isAfter bool) plainRequest {
			r := plainRequest{"GET /", 400 + random.IntN(50), 10 + random.IntN(10)}
			if isAfter && n <= 16 {
				r.query += 300
			}
			return r
		})
		d := decoded[diffJSON](t, spanmark(t, "", "diff", "--json", "before", "after").want(t, 0))
		// The service as a whole is hardly slower, and is to blame all the same.
		if !strings.Contains(d.Answer, "app query is slower") || !strings.HasSuffix(d.Answer, "suspect is app.") {
			t.Errorf("among %d: %s", count, d.Answer)
		}
	}
}

func TestASlowdownOfAllRequestsIsNotToldAsOneOfAFew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	withPlainRequests(t, 2000, func(_ int, isAfter bool) plainRequest {
		query := 100 * math.Exp(0.8*random.NormFloat64())
		if isAfter {
			query *= 1.3
		}
		return plainRequest{"GET /", 1, 1 + int(query)}
	})
	d := decoded[diffJSON](t, spanmark(t, "", "diff", "--json", "before", "after").want(t, 0))
	if !strings.Contains(d.Answer, "app query is slower: 1") {
		t.Error(d.Answer)
	}
}

// Only the real standard output of a process raises SIGPIPE, so the test runs itself as the command.
func TestAGateDecidesTheExitCodeThoughThePipeIsClosed(t *testing.T) {
	const variable = "GATE_TEST_CONDITION"
	if condition := os.Getenv(variable); condition != "" {
		os.Args = []string{"spanmark", "diff", "--fail-on", condition, "before", "after"}
		main()
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	withWorkloads(t, 1, 300, tracegen.SlowEdge)
	for condition, want := range map[string]int{"p50>1%": 1, "p50>10s": 0} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_ = reader.Close()
		child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		child.Env, child.Stdout = append(os.Environ(), variable+"="+condition), writer
		err = child.Run()
		_ = writer.Close()
		if got := child.ProcessState.ExitCode(); got != want {
			t.Errorf("%s: exit code %d, want %d: %v", condition, got, want, err)
		}
	}
}
