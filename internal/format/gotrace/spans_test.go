package gotrace_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/testkit/maptest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func mapTrace(t *testing.T, data []byte, keepAll bool) maptest.Result {
	t.Helper()
	return maptest.Map(t, "gotrace", gotrace.Read, bytes.NewReader(data), keepAll)
}

func TestTaskIsOneTraceAcrossGoroutines(t *testing.T) {
	r := mapTrace(t, recorded(t).data, false)
	request := r.One("request")
	// The collector may run at any time, and a busy machine makes goroutines wait.
	got := slices.DeleteFunc(r.Outline(request), func(line string) bool {
		return strings.Contains(line, "GC ") || strings.Contains(line, " wait")
	})
	want := []string{
		"request",
		"  handle",
		"    * user",
		"    inspect",
		"      stop-the-world (read mem stats)",
		"    query",
		"      fetch",
		"        * log",
	}
	if diff := cmp.Diff(want, got); diff != "" || !request.ParentSpanID().IsEmpty() {
		t.Errorf("parent %v, tree (-want +got):\n%s", request.ParentSpanID(), diff)
	}
	handle := r.One("handle")
	if message := spantest.Attr(handle.Events().At(0).Attributes(), "go.log.message"); message != "ada" {
		t.Errorf("got log message %q", message)
	}
	if stack := handle.Attr(marker.KeyStack); !strings.Contains(stack, "gotrace_test.go:") {
		t.Errorf("got stack %q", stack)
	}
	if handle.Attr(marker.KeyThreadID) == r.One("fetch").Attr(marker.KeyThreadID) {
		t.Error("two goroutines have one thread id")
	}
}

func TestWhatTheTraceDidNotSeeIsMarked(t *testing.T) {
	r := mapTrace(t, recorded(t).data, false)
	for _, name := range []string{"never ends", "hangs"} {
		if r.One(name).Attr(marker.KeyUnfinished) != "true" {
			t.Errorf("%s is not marked as unfinished", name)
		}
	}
	late := r.One("late work")
	i := slices.IndexFunc(r.Spans, func(s spantest.Span) bool { return s.SpanID() == late.ParentSpanID() })
	if i < 0 || r.Spans[i].Attr(marker.KeyStartUnknown) != "true" || r.Spans[i].Attr(marker.KeyUnfinished) != "" {
		t.Error("the task that began before the trace is not the region's parent, " +
			"with an unknown start and a known end")
	}
}

func TestCaptureMapsToWholeRequests(t *testing.T) {
	r := mapTrace(t, capture(t), false)
	traces := map[[16]byte]bool{}
	for _, request := range spantest.Named(r.Spans, "request") {
		traces[request.TraceID()] = true
		outline := strings.Join(r.Outline(request), "\n") + "\n"
		for _, name := range []string{"query", "handle", "alloc", "wait"} {
			if strings.Count(outline, " "+name+"\n") != 1 {
				t.Errorf("want one %s in\n%s", name, outline)
			}
		}
	}
	if len(traces) != 9 || r.One("never-ended").Attr(marker.KeyUnfinished) != "true" ||
		r.One("crosses-generation").Attr(marker.KeyUnfinished) != "" {
		t.Errorf("got %d traces of requests, want 9, and only never-ended unfinished", len(traces))
	}
	if diff := cmp.Diff(map[string]int{"single sweeps": 806}, r.Dropped()); diff != "" {
		t.Errorf("dropped (-want +got):\n%s", diff)
	}
	if n := len(spantest.Named(mapTrace(t, capture(t), true).Spans, "GC incremental sweep")); n != 806 {
		t.Errorf("keeping all gives %d sweeps, want 806", n)
	}
}
