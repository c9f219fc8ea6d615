package recording_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestMain(m *testing.M) {
	recordertest.RunIfChild(map[string]func(){"crash": crash})
	m.Run()
}

// crash leaves in a folder what version 2 added to the format: a kept trace, acknowledgements,
// a log line, the stacks of a hang, open spans in lent chunks, and the report of a panic.
func crash() {
	dir := os.Args[1]
	backend := new(recordertest.Backend)
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(4*ring.MinSize), bridge.WithCrashReport(),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))),
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}),
		bridge.WithOTLP(backend), bridge.WithSnapshotOnHang(time.Hour, dir))
	if err != nil {
		log.Fatal(err)
	}
	tracer := rec.TracerProvider().Tracer("library")
	ctx, kept := tracer.Start(context.Background(), "kept")
	slog.New(bridge.NewLogHandler(nil, nil)).InfoContext(ctx, "paid", "cents", 250)
	kept.End()
	rec.Keep(ctx)

	go func() {
		tracer.Start(context.Background(), "hung", trace.WithTimestamp(time.Now().Add(-2*time.Hour)))
		select {}
	}()
	for len(spantest.Named(backend.Spans(), "hang")) == 0 {
		_ = rec.ForceFlush(ctx)
	}
	_ = rec.ForceFlush(ctx)

	// These take more than the open region's 64 KiB.
	var open []trace.Span
	filler := trace.WithAttributes(attribute.String("filler", strings.Repeat("o", 900)))
	for range 100 {
		_, span := tracer.Start(context.Background(), "open", filler)
		open = append(open, span)
	}
	tracer.Start(context.Background(), "doomed")
	panic(fmt.Sprint(len(open), " are open"))
}

var crashReads = []string{
	"1 × doomed: running, exception(100 are open)",
	"1 × hang: waiting",
	"1 × hung: waiting",
	"1 × kept: call, log(250)",
	"100 × open: running",
}

func describeCrash(spans []spantest.Span) (lines []string) {
	counts := map[string]int{}
	for _, s := range spans {
		line := s.Name() + ": " + s.Attr(marker.KeyGoroutineState) + s.Attr(marker.KeyKeptReason)
		for _, e := range s.Events().All() {
			attrs := e.Attributes()
			if detail := spantest.Attr(attrs, "cents") + spantest.Attr(attrs, "exception.message"); detail != "" {
				line += fmt.Sprintf(", %s(%s)", e.Name(), detail)
			}
		}
		counts[line]++
	}
	for _, line := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprint(counts[line], " × ", line))
	}
	return lines
}

func TestWhatACrashLeavesReadsBackInEveryVersionThatHasIt(t *testing.T) {
	dir := t.TempDir()
	output, _ := recordertest.ChildCommand("crash", dir).CombinedOutput()
	paths, _ := filepath.Glob(filepath.Join(dir, "run-*"))
	if len(paths) != 1 {
		t.Fatalf("the child left %v:\n%s", paths, output)
	}
	data, err := os.ReadFile(paths[0])
	must(t, err)
	keepAsFixture(t, "crashed", data)

	for version := 2; version <= ring.Version; version++ {
		paths = append(paths, fmt.Sprintf("testdata/version%d-crashed.spanmark.gz", version))
	}
	for _, path := range paths {
		if diff := cmp.Diff(crashReads, describeCrash(inputtest.Spans(t, path))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}
