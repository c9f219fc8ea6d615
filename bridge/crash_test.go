package bridge_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edsrzf/mmap-go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

const writers = 2

func filler(n int) string { return strings.Repeat(strconv.Itoa(n%10), n%300) }

func childRecorder() (context.Context, trace.Tracer) {
	rec, err := bridge.New(bridge.WithDir(os.Args[1]), bridge.WithBufferSize(256<<10))
	if err != nil {
		panic(err)
	}
	tracer := rec.TracerProvider().Tracer("child")
	ctx, _ := tracer.Start(context.Background(), "root", trace.WithAttributes(attribute.String("user", "ada")))
	return ctx, tracer
}

// busyChild records until it is killed. After each round's calls have returned,
// it stores the round's number in a file that it shares with the test.
func busyChild() {
	ctx, tracer := childRecorder()
	f, _ := os.OpenFile(os.Args[2], os.O_RDWR, 0)
	returned, err := mmap.Map(f, mmap.RDWR, 0)
	if err != nil {
		panic(err)
	}
	for w := range writers {
		go func() {
			for n := 1; ; n++ {
				which := trace.WithAttributes(attribute.Int("writer", w), attribute.Int("n", n))
				_, span := tracer.Start(ctx, "work", which)
				span.SetAttributes(attribute.String("filler", filler(n)))
				query.Instant(ctx, queryFields{Text: filler(n), Rows: n, Bytes: int64(w)})
				span.End()
				binary.LittleEndian.PutUint64(returned[8*w:], uint64(n))
			}
		}()
	}
	fmt.Print("!")
	for n, stop := 0, time.Now().Add(time.Minute); time.Now().Before(stop); n++ {
		// The root's record is rewritten again and again.
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("state", filler(n)))
		runtime.Gosched()
	}
	os.Exit(1)
}

func TestAKillAtAnyMomentLosesAndTearsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 9))
	wrapped := 0
	for kill := 0; kill < 100 && !t.Failed(); kill++ {
		dir, progress := t.TempDir(), filepath.Join(t.TempDir(), "progress")
		must(t, os.WriteFile(progress, make([]byte, 8*writers), 0o600))
		cmd := recordertest.ChildCommand("busy", dir, progress)
		ready, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		_, err = io.ReadFull(ready, make([]byte, 1))
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		must(t, errors.Join(err, cmd.Process.Kill()))
		_ = cmd.Wait() // It reports the kill.

		returned, err := os.ReadFile(progress)
		must(t, err)
		if checkKilled(t, onlyFile(t, dir), returned) {
			wrapped++
		}
		must(t, os.RemoveAll(dir))
	}
	t.Logf("the ring had wrapped before %d of the kills", wrapped)
}

func onlyFile(t *testing.T, dir string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.spanmark"))
	if len(paths) != 1 {
		t.Fatalf("%s has the recordings %q, want one", dir, paths)
	}
	return paths[0]
}

// A round is one turn of a busyChild's writer.
type round struct{ writer, n int }

// readRounds fails on anything torn in a busyChild's recording. It returns when
// each ended span started, and which rounds have their marker.
func readRounds(t *testing.T, data []byte) (started map[round]int64, marked map[round]bool) {
	var sink formattest.Sink
	must(t, recording.Read(bytes.NewReader(data), format.DefaultOptions(), &sink))
	if i := slices.IndexFunc(sink.Warnings, func(w format.Warning) bool { return w.Damage }); i >= 0 {
		t.Fatal(sink.Warnings[i])
	}
	spans := spantest.Spans(sink.Batches...)
	root := one(t, spans, "root")
	state := root.Attr("state") // It is one digit, repeated.
	torn := strings.Trim(state, state[:min(len(state), 1)]) != ""
	if torn || root.Attr("user") != "ada" || root.Attr(marker.KeyUnfinished) != "true" {
		t.Errorf("the root has %v", root.Attributes().AsRaw())
	}

	started, marked = map[round]int64{}, map[round]bool{}
	for _, s := range spantest.Named(spans, "work") {
		w, _ := strconv.Atoi(s.Attr("writer"))
		n, _ := strconv.Atoi(s.Attr("n"))
		if s.Attr(marker.KeyUnfinished) != "" && s.Attr("filler") == "" {
			continue
		}
		if n == 0 || s.Attr("filler") != filler(n) || s.ParentSpanID() != root.SpanID() {
			t.Fatalf("a torn span: %v", s.Attributes().AsRaw())
		}
		if s.Attr(marker.KeyUnfinished) == "" {
			started[round{w, n}] = int64(s.StartTimestamp())
		}
	}
	for _, m := range sink.Markers {
		n := int(m.Fields[2].Value.AsInt64())
		if m.Fields[0].Value.AsString() != filler(n) || m.Parent != trace.SpanID(root.SpanID()) {
			t.Fatalf("a torn marker: %v", m)
		}
		marked[round{int(m.Fields[3].Value.AsInt64()), n}] = true
	}
	return started, marked
}

// checkKilled wants each writer's rounds without a gap, from one that started
// after the horizon to the last that had returned.
func checkKilled(t *testing.T, path string, returned []byte) (wrapped bool) {
	data, err := os.ReadFile(path)
	must(t, err)
	started, marked := readRounds(t, data)

	runs, _, err := ring.Scan(data)
	must(t, err)
	status := runs[0].Status
	for w := range writers {
		last := int(binary.LittleEndian.Uint64(returned[8*w:]))
		first := last + 1
		for r, start := range started {
			if r.writer == w && start > status.Horizon {
				first = min(first, r.n)
			}
		}
		if status.Horizon == 0 {
			first = 1
		}
		for n := first; n <= last; n++ {
			if r := (round{w, n}); started[r] == 0 || !marked[r] {
				t.Fatalf("writer %d: round %d of %d to %d is missing; %+v", w, n, first, last, status)
			}
		}
	}
	// What is before the horizon is counted.
	total := binary.LittleEndian.Uint64(returned) + binary.LittleEndian.Uint64(returned[8:])
	if missing := int(total) - len(started) - int(status.Overwritten(0).Spans+status.Dropped.Spans); missing > 0 {
		t.Fatalf("%d of %d spans are neither there nor counted; %+v", missing, total, status)
	}
	return status.Horizon != 0
}

func panickingChild() {
	ctx, _ := childRecorder()
	pool := bridge.NewEntity("pool", "primary")
	checkout.Begin(ctx, checkoutFields{pool}, bridge.StackHere())
	panic("on purpose")
}

func TestAfterAPanicTheFileAloneExplainsItself(t *testing.T) {
	dir := t.TempDir()
	cmd := recordertest.ChildCommand("panic", dir)
	cmd.Env = append(cmd.Env, "OTEL_SERVICE_NAME=doomed")
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "on purpose") {
		t.Fatalf("the child printed %s", out)
	}
	spans := inputtest.Spans(t, dir)
	equal(t, "spans", outline(spans), []string{"root (unfinished)", "root > checkout (unfinished)"})
	s := one(t, spans, "checkout")
	function, _, _ := strings.Cut(s.Attr(marker.KeyStack), "\n")
	equal(t, "its details", []string{s.Service(), s.Attr("pool.name"), s.Attr(marker.KeyCategory), function},
		[]string{"doomed", "primary", "Database", "github.com/spanmark/spanmark/bridge_test.panickingChild"})
}

func TestAFileIsPrivateAndLiveUntilShutdown(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	rec := newRecorder(t, bridge.WithDir(dir))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "late")
	path := onlyFile(t, dir)
	info, err := os.Stat(path)
	must(t, err)
	equal(t, "size", info.Size(), 1<<20)
	if runtime.GOOS != "windows" {
		equal(t, "mode", info.Mode(), 0o600)
	}
	for _, want := range []bool{true, false} {
		live, err := recording.Live(path)
		must(t, errors.Join(err, rec.Shutdown(t.Context())))
		equal(t, "live", live, want)
	}
	runtime.GC()
	span.End()
	equal(t, "spans", outline(inputtest.Spans(t, dir)), []string{"late"})
}
