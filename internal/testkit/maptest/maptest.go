// Package maptest helps to test a reader of markers together with its default rules.
package maptest

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/mapper/rules/defaults"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// A Result is what an input maps to.
type Result struct {
	Spans []spantest.Span

	tb      testing.TB
	batches []ptrace.Traces
	stats   mapper.Stats
}

type sink struct {
	tb   testing.TB
	file *pdatamap.File
}

func (s sink) Traces(td ptrace.Traces) error { return s.file.AddTraces(td) }
func (s sink) Marker(m *marker.Marker) error { return s.file.Add(m) }
func (s sink) Warn(w format.Warning)         { s.tb.Errorf("warning: %v", w) }

// Map reads an intact input and maps it by the source's default rules.
func Map(
	tb testing.TB, source string, read func(io.Reader, format.Options, format.Sink) error, r io.Reader, keepAll bool,
) Result {
	tb.Helper()
	rules, err := defaults.For(source, keepAll)
	if err != nil {
		tb.Fatal(err)
	}
	var batches []ptrace.Traces
	opt := pdatamap.FileOptions{FileOptions: mapper.FileOptions{Rules: rules}}
	file := pdatamap.NewFile(opt, otlpdata.Decoding(func(td ptrace.Traces) error {
		batches = append(batches, td)
		return nil
	}))
	if err := read(r, format.DefaultOptions(), sink{tb, file}); err != nil {
		tb.Fatal(err)
	}
	if err := file.Finish(); err != nil {
		tb.Fatal(err)
	}
	return Result{Spans: spantest.Spans(batches...), tb: tb, batches: batches, stats: file.Stats()}
}

// One returns the only span with the given name.
func (r Result) One(name string) spantest.Span {
	r.tb.Helper()
	found := spantest.Named(r.Spans, name)
	if len(found) != 1 {
		r.tb.Fatalf("%d spans are named %q, want 1", len(found), name)
	}
	return found[0]
}

// Children returns a span's children in the order in which they start.
func (r Result) Children(parent spantest.Span) []spantest.Span {
	var children []spantest.Span
	for _, s := range r.Spans {
		if s.TraceID() == parent.TraceID() && s.ParentSpanID() == parent.SpanID() {
			children = append(children, s)
		}
	}
	slices.SortStableFunc(children, func(a, b spantest.Span) int {
		return cmp.Compare(a.StartTimestamp(), b.StartTimestamp())
	})
	return children
}

// Outline returns the names in a span's tree, indented by depth. Events have a star.
func (r Result) Outline(s spantest.Span) []string {
	lines := []string{s.Name()}
	for _, e := range s.Events().All() {
		lines = append(lines, "  * "+e.Name())
	}
	for _, child := range r.Children(s) {
		for _, line := range r.Outline(child) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// Dropped returns how many markers each rule dropped, of the rules that dropped any.
func (r Result) Dropped() map[string]int {
	dropped := map[string]int{}
	for _, rule := range r.stats.Rules {
		if rule.Dropped > 0 {
			dropped[rule.ID] = int(rule.Dropped)
		}
	}
	return dropped
}

// JSON returns all spans as OTLP JSON.
func (r Result) JSON() string {
	r.tb.Helper()
	var text strings.Builder
	for _, td := range r.batches {
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(td)
		if err != nil {
			r.tb.Fatal(err)
		}
		text.Write(line)
		text.WriteByte('\n')
	}
	return text.String()
}
