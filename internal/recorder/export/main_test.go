package export_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

type (
	server = recordertest.Server
	reply  = recordertest.Reply
)

func TestMain(m *testing.M) {
	otel.SetErrorHandler(&handled)
	os.Exit(m.Run())
}

// handled has what was given to otel.Handle.
var handled recordertest.ErrorLog

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// start returns a recorder with default settings, but for the options.
func start(t *testing.T, options ...bridge.Option) *bridge.Recorder {
	rec, err := bridge.New(options...)
	must(t, err)
	bridge.SetDefault(rec)
	t.Cleanup(func() { _ = rec.Shutdown(context.WithoutCancel(t.Context())) })
	return rec
}

// newRecorder returns a recorder that exports only when it must.
func newRecorder(t *testing.T, options ...bridge.Option) *bridge.Recorder {
	return start(t, append(options, bridge.WithExportInterval(time.Hour))...)
}

// spansOf makes spans of about so many bytes.
func spansOf(rec *bridge.Recorder, name string, spans, size int) {
	tracer := rec.TracerProvider().Tracer("test")
	padding := trace.WithAttributes(attribute.String("padding", strings.Repeat("x", max(size-80, 0))))
	for range spans {
		_, span := tracer.Start(context.Background(), name, padding)
		span.End()
	}
}

// load makes small spans at a rate, for a time.
func load(rec *bridge.Recorder, perSecond int, d time.Duration) {
	for range d / (100 * time.Millisecond) {
		spansOf(rec, "load", perSecond/10, 150)
		pass(100 * time.Millisecond)
	}
}

// pass lets time pass in a synctest bubble.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// hasOnce checks that a server has stored so many spans, and none twice.
func hasOnce(t *testing.T, s *server, want int) {
	t.Helper()
	spans, ids := s.Spans(), map[string]bool{}
	for _, span := range spans {
		ids[span.SpanID().String()] = true
	}
	if len(spans) != want || len(ids) != want {
		t.Errorf("the server has %d spans with %d ids, want %d", len(spans), len(ids), want)
	}
}

func names(spans []spantest.Span) map[string]int {
	counts := map[string]int{}
	for _, s := range spans {
		counts[s.Name()]++
	}
	return counts
}

// afterKill returns a copy of a folder, which is what a kill would leave of it now.
func afterKill(t *testing.T, dir string) string {
	synctest.Wait()
	left := filepath.Join(t.TempDir(), "left")
	must(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

// summaries returns what inspect says of each file in a folder.
func summaries(t *testing.T, dir string) (all []recording.Summary) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for _, path := range paths {
		f, err := os.Open(path)
		must(t, err)
		runs, err := recording.Summarize(f, format.Limits{})
		must(t, err)
		must(t, f.Close())
		all = append(all, runs...)
	}
	return all
}
