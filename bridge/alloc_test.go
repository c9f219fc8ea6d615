package bridge_test

import (
	"context"
	"testing"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/marker"
)

type layer int

func TestAllocations(t *testing.T) {
	if proc.Race {
		t.Skip("the race detector makes sync.Pool drop values at random")
	}
	for _, options := range [][]bridge.Option{nil, {bridge.WithDir(t.TempDir())}} {
		rec := newRecorder(t, options...)
		tracer := rec.TracerProvider().Tracer("test")
		ctx, _ := tracer.Start(t.Context(), "parent")
		deep, now, stack, text := context.WithValue(ctx, layer(0), 0), time.Now(), bridge.CaptureStack(), t.Name()
		all, sub := bridge.Define[every]("every", marker.Other), marker.IO.Sub("disk")
		for name, c := range map[string]struct {
			want float64
			run  func()
		}{
			"no payload": {0, func() { tick.Instant(ctx, struct{}{}) }},
			"payload":    {0, func() { query.Instant(deep, queryFields{text, "t", 1, 2}) }},
			"every kind": {0, func() { all.Instant(ctx, every{When: now, Raw: []byte("raw")}) }},
			"untyped":    {0, func() { bridge.Mark(t.Context(), text) }},
			"text":       {0, func() { bridge.Text(ctx, "note", text) }},
			"interval":   {0, func() { defer query.Begin(ctx, queryFields{Text: text}).End() }},
			"end with": {0, func() {
				query.Begin(ctx, queryFields{}, bridge.Named(text)).EndWith(queryFields{Text: text})
			}},
			"stack here": {0, func() { tick.Instant(ctx, struct{}{}, bridge.StackHere()) }},
			"all options": {0, func() {
				query.Mark(ctx, queryFields{}, bridge.To(rec), bridge.In(sub), bridge.Named(text), bridge.Since(now),
					bridge.Key(text), bridge.Window(text), bridge.OnTrack(text),
					bridge.OnThread(bridge.CurrentThread()), bridge.WithStack(stack))
			}},
			"child span": {2, func() { _, span := tracer.Start(ctx, "child"); span.AddEvent("event"); span.End() }},
			"root span":  {2, func() { _, span := tracer.Start(t.Context(), "root"); span.End() }},
		} {
			if got := testing.AllocsPerRun(1000, c.run); got != c.want {
				t.Errorf("%s: %v allocations, want %v", name, got, c.want)
			}
		}
		equal(t, "markers recorded", rec.Stats().Markers.Recorded, 9*1001)
	}
}
