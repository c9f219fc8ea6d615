// Package recordingtest reads recordings back in tests, as the command does.
package recordingtest

import (
	"context"
	"path/filepath"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/spantest"
)

// NewRecorder returns a recorder that lasts until the test ends.
func NewRecorder(tb testing.TB, options ...bridge.Option) *bridge.Recorder {
	tb.Helper()
	r, err := bridge.New(options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := r.Shutdown(context.WithoutCancel(tb.Context())); err != nil {
			tb.Error(err)
		}
	})
	return r
}

// Snapshot takes a snapshot, and returns its spans.
func Snapshot(tb testing.TB, r *bridge.Recorder) []spantest.Span {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "snapshot.spanmark")
	if err := atomicfile.Write(path, 0o600, r.Snapshot); err != nil {
		tb.Fatal(err)
	}
	return Read(tb, path)
}

// Read returns the spans of an intact file.
func Read(tb testing.TB, path string) (spans []spantest.Span) {
	tb.Helper()
	summary, err := input.NewReader(input.Options{Options: format.DefaultOptions()}).Read(tb.Context(), path, func(td ptrace.Traces) error {
		spans = append(spans, spantest.Spans(td)...)
		return nil
	})
	if err != nil || summary.Damaged {
		tb.Fatalf("reading %s: %v %v", path, err, summary.Warnings)
	}
	return spans
}

// Events returns the events of the spans that have the given name.
func Events(spans []spantest.Span, name string) (events []ptrace.SpanEvent) {
	for _, s := range spans {
		for _, e := range s.Events().All() {
			if e.Name() == name {
				events = append(events, e)
			}
		}
	}
	return events
}

// Calls returns the latest count of calls that package functrace recorded, by
// "caller > function".
func Calls(spans []spantest.Span) map[string]string {
	calls, latest := map[string]string{}, map[string]ptrace.SpanEvent{}
	for _, e := range Events(spans, "function totals") {
		key := spantest.Attr(e.Attributes(), "function.caller") + " > " + spantest.Attr(e.Attributes(), "code.function.name")
		if have, ok := latest[key]; !ok || e.Timestamp() >= have.Timestamp() {
			latest[key], calls[key] = e, spantest.Attr(e.Attributes(), "function.calls")
		}
	}
	return calls
}
