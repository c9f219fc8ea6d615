package bridge_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// children are the programs that tests run in a process of their own, by name.
var children = map[string]func(){"busy": busyChild, "panic": panickingChild}

func TestMain(m *testing.M) {
	recordertest.RunIfChild(children)
	otel.SetErrorHandler(&handled)
	// The official HTTP client leaves its idle connections open.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// unsampledRemote is a parent in another process that was not sampled.
var unsampledRemote = trace.NewSpanContext(trace.SpanContextConfig{
	TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, Remote: true,
})

// handled has what was given to otel.Handle.
var handled recordertest.ErrorLog

type queryFields struct {
	Text  string `marker:"db.query.text,label"`
	Table string `marker:"db.collection.name"`
	Rows  int    `marker:"db.response.returned_rows"`
	Bytes int64  `marker:"db.response.size,bytes"`
}

var (
	query = bridge.Define[queryFields]("query", marker.Database)
	tick  = bridge.Define[struct{}]("tick", marker.Other)
)

// newRecorder returns a small recorder that is the default one until the test ends.
func newRecorder(tb testing.TB, options ...bridge.Option) *bridge.Recorder {
	tb.Helper()
	handled.Take()
	rec, err := bridge.New(append([]bridge.Option{bridge.WithBufferSize(1 << 20)}, options...)...)
	if err != nil {
		tb.Fatal(err)
	}
	bridge.SetDefault(rec)
	tb.Cleanup(func() { _ = rec.Shutdown(context.WithoutCancel(tb.Context())) })
	return rec
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func snapshot(tb testing.TB, rec *bridge.Recorder) []spantest.Span {
	tb.Helper()
	return inputtest.Written(tb, rec.Snapshot)
}

func one(tb testing.TB, spans []spantest.Span, name string) spantest.Span {
	tb.Helper()
	found := spantest.Named(spans, name)
	if len(found) != 1 {
		tb.Fatalf("%d spans named %q in %q, want 1", len(found), name, outline(spans))
	}
	return found[0]
}

// outline gives each span as the path to it, with its events, in sorted order.
// Synthetic spans are left out of the paths.
func outline(spans []spantest.Span) []string {
	byID := map[pcommon.SpanID]spantest.Span{}
	for _, s := range spans {
		byID[s.SpanID()] = s
	}
	var lines []string
	for _, s := range spans {
		var path []string
		for at, ok := s, true; ok; at, ok = byID[at.ParentSpanID()] {
			if at.Attr(marker.KeySynthetic) == "" {
				path = slices.Insert(path, 0, at.Name())
			}
		}
		line := strings.Join(path, " > ")
		if s.Attr(marker.KeyUnfinished) != "" {
			line += " (unfinished)"
		}
		for _, e := range s.Events().All() {
			line += " +" + e.Name()
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}
