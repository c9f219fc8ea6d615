package bridge_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// These tests have more spans open than the open region has cells for.

// startRequests starts spans of about 500 bytes. Each has a body that follows from its number.
func startRequests(rec *bridge.Recorder, name string, count int) (spans []trace.Span) {
	tracer := rec.TracerProvider().Tracer("test")
	for n := range count {
		attrs := trace.WithAttributes(attribute.Int("n", n), attribute.String("body", bodyOf(n)))
		_, span := tracer.Start(context.Background(), name, attrs)
		spans = append(spans, span)
	}
	return spans
}

func bodyOf(n int) string { return strings.Repeat(strconv.Itoa(n%10), 380) }

func endAll(spans []trace.Span) {
	for _, span := range spans {
		span.End()
	}
}

func TestOneRequestThatHangsAmidThousandsIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		bufferSize int
		isMapped   bool
	}{
		"the default on the heap": {16 << 20, false},
		"the default in a file":   {16 << 20, true},
		"too small, on the heap":  {256 << 10, false},
		"too small, in a file":    {256 << 10, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, hangs := t.TempDir(), t.TempDir()
				watch := bridge.WithSnapshotOnHang(3*time.Second, hangs)
				options := []bridge.Option{bridge.WithBufferSize(c.bufferSize), watch}
				if c.isMapped {
					options = append(options, bridge.WithDir(dir))
				}
				rec := newRecorder(t, options...)
				inFlight := startRequests(rec, "healthy", 3000)
				hung := startRequests(rec, "hung", 1)
				for range 4 {
					time.Sleep(1100 * time.Millisecond)
					next := startRequests(rec, "healthy", 3000)
					endAll(inFlight)
					inFlight = next
				}

				one(t, inputtest.Spans(t, hangs), "hung")
				if c.isMapped {
					one(t, inputtest.Spans(t, dir), "hung")
				}
				endAll(hung)
			})
		})
	}
}

func TestTheDefaultHeapBufferShows20000SpansThatWereDropped(t *testing.T) {
	rec := newRecorder(t, bridge.WithBufferSize(16<<20))
	startRequests(rec, "dropped", 20_000)
	runtime.GC()
	equal(t, "spans in a snapshot", len(snapshot(t, rec)), 20_000)
	equal(t, "hidden", rec.Stats().Hidden, 0)
}

func TestAHiddenSpansInstantsStayItsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		dir := t.TempDir()
		rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithDir(dir), bridge.WithBufferSize(256<<10))
		older := startRequests(rec, "other", 1000)
		time.Sleep(time.Millisecond)
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "hidden")
		bridge.Mark(ctx, "before")
		time.Sleep(time.Millisecond)
		interval := bridge.Begin(ctx, "interval")
		time.Sleep(time.Millisecond)
		newer := startRequests(rec, "other", 1000)
		bridge.Mark(ctx, "within")
		time.Sleep(10 * time.Minute)
		must(t, rec.ForceFlush(ctx))
		equal(t, "in the file", len(spantest.Named(inputtest.Spans(t, dir), "hidden")), 0)

		interval.End()
		span.End()
		must(t, rec.ForceFlush(ctx))
		equal(t, "exported", outline(b.Spans()), []string{"hidden +before", "hidden > interval +within"})
		equal(t, "the interval is incomplete", one(t, b.Spans(), "interval").Attr(marker.KeyIncomplete), "")
		runtime.KeepAlive(older)
		runtime.KeepAlive(newer)
	})
}

func init() { children["crowded"] = crowdedChild }

// crowdedChild has the open region borrow chunks, and the ring recall them, again and again.
func crowdedChild() {
	slow := &recordertest.Backend{Before: func(context.Context) error { time.Sleep(time.Millisecond); return nil }}
	rec, err := bridge.New(bridge.WithDir(os.Args[1]), bridge.WithBufferSize(256<<10), bridge.WithOTLP(slow))
	if err != nil {
		panic(err)
	}
	startRequests(rec, "oldest", 1)
	fmt.Print("!")
	for stop := time.Now().Add(time.Minute); time.Now().Before(stop); {
		endAll(startRequests(rec, "request", 600))
		_ = rec.ForceFlush(context.Background()) // The backend refuses nothing.
	}
	os.Exit(1)
}

// killAfter starts a child, and kills it some time after it has written its first byte.
func killAfter(t *testing.T, child *exec.Cmd, delay time.Duration) {
	ready, err := child.StdoutPipe()
	must(t, errors.Join(err, child.Start()))
	_, err = io.ReadFull(ready, make([]byte, 1))
	time.Sleep(delay)
	must(t, errors.Join(err, child.Process.Kill()))
	_ = child.Wait() // It reports the kill.
}

func TestAKillWhileChunksAreLentAndRecalledTearsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	mostOpen := 0
	for kill := 0; kill < 40 && !t.Failed(); kill++ {
		dir := t.TempDir()
		killAfter(t, recordertest.ChildCommand("crowded", dir), time.Duration(random.Int64N(30_000))*time.Microsecond)

		data, err := os.ReadFile(onlyFile(t, dir))
		must(t, err)
		var sink formattest.Sink
		must(t, recording.Read(bytes.NewReader(data), format.DefaultOptions(), &sink))
		if i := slices.IndexFunc(sink.Warnings, func(w format.Warning) bool { return w.Damage }); i >= 0 {
			t.Fatal(sink.Warnings[i])
		}
		spans := spantest.Spans(sink.Batches...)
		one(t, spans, "oldest")
		open := 0
		for _, s := range spans {
			n, err := strconv.Atoi(s.Attr("n"))
			must(t, err)
			equal(t, "a body", s.Attr("body"), bodyOf(n))
			if s.Attr(marker.KeyUnfinished) != "" {
				open++
			}
		}
		mostOpen = max(mostOpen, open)
	}
	if withoutLoans := 256 << 10 / 8 / 400; mostOpen <= withoutLoans {
		t.Errorf("no file showed over %d open spans, so no kill met a loan", mostOpen)
	}
}
