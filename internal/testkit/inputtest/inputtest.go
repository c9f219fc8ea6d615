// Package inputtest reads a test's output as the spanmark command would.
package inputtest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// Spans returns the spans of a file, a folder or a URL, with its markers mapped.
// Damage fails the test.
func Spans(tb testing.TB, name string) []spantest.Span {
	tb.Helper()
	return Read(tb, name, input.Options{Options: format.DefaultOptions()})
}

// Written is [Spans] for what a function writes.
func Written(tb testing.TB, write func(io.Writer) error) []spantest.Span {
	tb.Helper()
	var file bytes.Buffer
	if err := write(&file); err != nil {
		tb.Fatal(err)
	}
	return Read(tb, "-", input.Options{Options: format.DefaultOptions(), Stdin: &file})
}

// Read is [Spans] with options.
func Read(tb testing.TB, name string, opt input.Options) []spantest.Span {
	tb.Helper()
	entries, err := input.Expand([]string{name})
	if err != nil {
		tb.Fatal(err)
	}
	var spans []spantest.Span
	reader := input.NewReader(opt)
	for _, entry := range entries {
		summary, err := reader.Read(tb.Context(), entry.Name, otlpdata.Decoding(func(td ptrace.Traces) error {
			spans = append(spans, spantest.Spans(td)...)
			return nil
		}))
		if err != nil && !errors.Is(err, input.ErrNoSpans) || summary.Damaged {
			tb.Fatalf("reading %s: %v %v", entry.Name, err, summary.Warnings)
		}
	}
	return spans
}
