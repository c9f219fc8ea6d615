// Package recordingtest reads recordings back in tests, as the command does.
package recordingtest

import (
	"context"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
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
	spans := inputtest.Written(tb, r.Snapshot)
	if len(spans) == 0 {
		tb.Fatal("the snapshot has no spans")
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
		caller := spantest.Attr(e.Attributes(), "function.caller")
		key := caller + " > " + spantest.Attr(e.Attributes(), "code.function.name")
		if have, ok := latest[key]; !ok || e.Timestamp() >= have.Timestamp() {
			latest[key], calls[key] = e, spantest.Attr(e.Attributes(), "function.calls")
		}
	}
	return calls
}
