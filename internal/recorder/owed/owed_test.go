package owed_test

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// newMapped returns a recorder that exports only when it must, and its file.
func newMapped(t *testing.T) (rec *bridge.Recorder, path string) {
	dir := t.TempDir()
	rec, err := bridge.New(
		bridge.WithDir(dir),
		bridge.WithBufferSize(ring.MinSize),
		bridge.WithExportInterval(time.Hour),
		bridge.WithSpanExporter(tracetest.NewNoopExporter()),
	)
	must(t, err)
	t.Cleanup(func() { must(t, rec.Shutdown(context.WithoutCancel(t.Context()))) })
	files, err := input.Expand([]string{dir})
	must(t, err)
	return rec, files[0].Name
}

func owed(t *testing.T, path string, rules rules.List) []spantest.Span {
	opt := input.Options{Options: format.DefaultOptions(), Rules: rules}
	opt.Owed = new(input.OwedOptions)
	return inputtest.Read(t, path, opt)
}

func TestARuleThatDropsAllFieldsRepeatsNoSpan(t *testing.T) {
	rec, path := newMapped(t)
	bridge.Begin(t.Context(), "delivered").End()
	must(t, rec.ForceFlush(t.Context()))
	bridge.Begin(t.Context(), "hung")

	rules, err := ruleyaml.Parse([]byte("[{drop_fields: '*'}]"))
	must(t, err)
	spans := owed(t, path, rules)
	if len(spans) != 1 || spans[0].Name() != "hung" || spans[0].Attr(marker.KeyUnfinished) != "true" {
		t.Errorf("recovered %d spans, want only the one that hung, flagged", len(spans))
	}
}

// A start outlives its end in the chunk of a P that has gone quiet. Here it does
// so by being written later.
func TestADeliveredStartWhoseEndIsOverwrittenIsNobodysParent(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	rec, path := newMapped(t)
	ctx, began := t.Context(), time.Now().Add(-time.Second)
	fill := func() {
		for range 10 {
			bridge.Text(ctx, "filler", strings.Repeat("x", 400), bridge.OnTrack("other"))
		}
		must(t, rec.ForceFlush(ctx))
	}
	holds := func(text string) bool {
		data, err := os.ReadFile(path)
		must(t, err)
		return bytes.Contains(data, []byte(text))
	}
	bridge.Mark(ctx, "pair", bridge.AsEnd(), bridge.Window("the end"))
	for range 5 {
		fill()
	}
	bridge.Mark(ctx, "pair", bridge.AsStart(), bridge.At(began), bridge.Window("the start"))
	for holds("the end") {
		fill()
	}
	if !holds("the start") {
		t.Fatal("the start is overwritten too")
	}
	bridge.Begin(ctx, "hung")

	spans := owed(t, path, nil)
	if len(spans) != 1 || spans[0].Name() != "hung" {
		t.Fatalf("recovered %d spans, want only the one that hung", len(spans))
	}
	if parent := spans[0].ParentSpanID(); !parent.IsEmpty() {
		t.Errorf("its parent is %v, which had ended before it began", parent)
	}
}

func TestADeliveredEndWhoseStartIsOverwrittenIsNobodysParent(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	rec, path := newMapped(t)
	ctx := t.Context()
	bridge.Mark(ctx, "pair", bridge.AsStart())
	for range 100 {
		for range 10 {
			bridge.Text(ctx, "filler", strings.Repeat("x", 400), bridge.OnTrack("other"))
		}
		must(t, rec.ForceFlush(ctx))
	}
	inside := time.Now()
	bridge.Mark(ctx, "pair", bridge.AsEnd(), bridge.At(inside.Add(time.Millisecond)))
	must(t, rec.ForceFlush(ctx))
	bridge.Mark(ctx, "unsent", bridge.Between(inside, inside.Add(time.Microsecond)))

	spans := owed(t, path, nil)
	if len(spans) != 1 || spans[0].Name() != "unsent" {
		t.Fatalf("recovered %d spans, want only the one that was not sent", len(spans))
	}
	if parent := spans[0].ParentSpanID(); !parent.IsEmpty() {
		t.Errorf("its parent is %v, which no backend has", parent)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
