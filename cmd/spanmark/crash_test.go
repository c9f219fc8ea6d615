//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// The tests here let real processes die. A line that a report must name ends in a comment.

func TestMain(m *testing.M) {
	recordertest.RunIfChild(map[string]func(){"doomed": doomed})
	os.Exit(m.Run())
}

// doomed takes a folder and a way to die. It prints a line when it is ready for a signal.
func doomed() {
	dir, way := os.Args[1], os.Args[2]
	options := []bridge.Option{bridge.WithDir(dir), bridge.WithBufferSize(1 << 20), bridge.WithCrashReport()}
	switch way {
	case "hang":
		options = append(options, bridge.WithSnapshotOnHang(300*time.Millisecond, filepath.Join(dir, "..", "hangs")))
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { fmt.Println("hung") }))
	case "secret":
		options = append(options, bridge.WithRedaction("exception.message"))
	}
	rec, err := bridge.New(options...)
	if err != nil {
		panic(err)
	}
	tracer := rec.TracerProvider().Tracer("shop")
	if way == "sdk" {
		tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rec.SpanProcessor())).Tracer("shop")
	}
	queueUp(tracer)
	ctx, _ := tracer.Start(context.Background(), "checkout")
	die(ctx, tracer, way)
	time.Sleep(time.Minute)
}

func die(ctx context.Context, tracer trace.Tracer, way string) {
	var nothing *int
	switch way {
	case "panic", "secret":
		go func() {
			panic("the password is hunter2") // at: panic
		}()
	case "deferred", "sdk":
		go func() {
			_, span := tracer.Start(ctx, "charge")
			defer span.End()
			*nothing = 1 // at: deferred
		}()
	case "grandchild":
		go func() {
			go func() {
				_, span := tracer.Start(ctx, "innocent")
				span.RecordError(os.ErrClosed)
				span.End()
				panic(strings.Repeat("long ", 1<<20)) // at: grandchild
			}()
			select {}
		}()
	case "map":
		shared := map[int]int{}
		for range 2 {
			go func() {
				tracer.Start(ctx, "count")
				for i := 0; ; i++ {
					shared[i%64]++ // at: map
				}
			}()
		}
	case "overflow":
		debug.SetMaxStack(1 << 16)
		os.Exit(descend(0))
	case "wait":
		fmt.Println("ready")
	}
}

func descend(depth int) int { return descend(depth+1) + 1 } //nolint:staticcheck // at: overflow

// queueUp leaves one request that holds a lock, and sixty that wait for it.
func queueUp(tracer trace.Tracer) {
	var database sync.Mutex
	var started sync.WaitGroup
	request := func() {
		ctx, _ := tracer.Start(context.Background(), "GET /customer")
		tracer.Start(ctx, "SQL SELECT")
		started.Done()
		database.Lock() // at: waiter
		select {}       // at: holder
	}
	started.Add(61)
	for range 61 {
		go request()
	}
	started.Wait()
	for text := make([]byte, 1<<20); strings.Count(string(text), "[sync.Mutex.Lock]") < 60 ||
		!strings.Contains(string(text), "[select (no cases)]"); runtime.Stack(text, true) {
		time.Sleep(time.Millisecond)
	}
}

// lineOf returns the place of the line in this file that has a name.
func lineOf(t *testing.T, name string) string {
	source, err := os.ReadFile("crash_test.go")
	before, _, isThere := strings.Cut(string(source), "// at: "+name+"\n")
	if err != nil || !isThere {
		t.Fatalf("no line is named %s: %v", name, err)
	}
	return fmt.Sprint("crash_test.go:", 1+strings.Count(before, "\n"))
}

// recordingsOf returns the folder of a process that died. If there is a signal, the process
// gets it when it has printed a line.
func recordingsOf(t *testing.T, way string, signal os.Signal) string {
	dir := filepath.Join(t.TempDir(), "runs")
	child := recordertest.ChildCommand("doomed", dir, way)
	child.Env = append(child.Env, "GOMAXPROCS=2")
	output, err := child.StdoutPipe()
	if err = errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err == nil {
		_ = child.Process.Signal(signal)
	}
	if child.Wait() == nil {
		t.Fatal("the child ended well")
	}
	return dir
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), part) {
			t.Errorf("%q is missing in:\n%s", part, got)
		}
	}
}

// wantQueue checks that the waiters are one row of a report, and the holder another.
func wantQueue(t *testing.T, input string) {
	t.Helper()
	var r struct {
		Standstills []struct {
			Name, State string
			Count       int
			report.Place
		}
	}
	if err := json.Unmarshal([]byte(spanmark(t, "", "report", "--json", input).stdout), &r); err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, s := range r.Standstills {
		if s.Name == "SQL SELECT" {
			rows = append(rows, fmt.Sprintf("%d %s %s:%d", s.Count, s.State, filepath.Base(s.File), s.Line))
		}
	}
	slices.Sort(rows)
	want := []string{"1 select (no cases) " + lineOf(t, "holder"), "60 sync.Mutex.Lock " + lineOf(t, "waiter")}
	if !slices.Equal(rows, want) {
		t.Errorf("the queries stand at %q, want %q", rows, want)
	}
	text := spanmark(t, "", "report", input).stdout
	wantText(t, text, "60 × GET /customer › SQL SELECT", lineOf(t, "waiter"), lineOf(t, "holder"))
}

func TestAReportNamesTheLineThatCrashed(t *testing.T) {
	for way, want := range map[string]struct{ message, span string }{
		"panic":      {"panic: the password is hunter2", "checkout ·"},
		"deferred":   {"panic: runtime error: invalid memory address or nil pointer dereference", "checkout › crash"},
		"grandchild": {"panic: long long long long", "checkout ·"},
		"map":        {"fatal error: concurrent map writes", "checkout › count"},
		"overflow":   {"fatal error: stack overflow", "checkout ·"},
	} {
		t.Run(way, func(t *testing.T) {
			dir := recordingsOf(t, way, nil)
			got := spanmark(t, "", "report", dir).want(t, 0, "the process crashed at", want.message)
			_, crashes, _ := strings.Cut(got.stdout, "Crashes")
			crashes, _, _ = strings.Cut(crashes, "Unfinished spans")
			wantText(t, crashes, want.message, want.span, lineOf(t, way))
			if size := len(got.stdout + got.stderr); size > 10_000 {
				t.Errorf("the report has %d bytes", size)
			}
			wantQueue(t, dir)
			wantText(t, spanmark(t, "", "inspect", dir).stdout, want.message, lineOf(t, way))
			_, message, _ := strings.Cut(want.message, ": ")
			wantText(t, spanmark(t, "", "show", "--errors", dir).stdout, message[:14])
		})
	}
}

func TestSIGQUITLeavesTheStacksOfADeadlock(t *testing.T) {
	dir := recordingsOf(t, "wait", syscall.SIGQUIT)
	wantText(t, spanmark(t, "", "report", dir).want(t, 0, "the process crashed at").stdout, "SIGQUIT: quit")
	wantQueue(t, dir)
}

func TestTheStacksOfAHangAreInItsSnapshotAndOutlastAKill(t *testing.T) {
	dir := recordingsOf(t, "hang", syscall.SIGKILL)
	spanmark(t, "", "report", dir).want(t, 0, "the process was killed")
	wantQueue(t, dir)
	wantQueue(t, filepath.Join(dir, "..", "hangs"))
	wantText(t, spanmark(t, "", "show", "--slowest", "62", dir).stdout, lineOf(t, "waiter"), lineOf(t, "holder"))
}

func TestAKillLeavesTheOpenSpans(t *testing.T) {
	got := spanmark(t, "", "report", recordingsOf(t, "wait", syscall.SIGKILL)).want(t, 0, "the process was killed")
	wantText(t, got.stdout, "61 × GET /customer › SQL SELECT", "1 × checkout")
}

func TestARedactedMessageOfAPanicIsNotShown(t *testing.T) {
	dir := recordingsOf(t, "secret", nil)
	for _, args := range [][]string{{"report"}, {"inspect", "--records"}, {"convert", "--to", "otlp-json", "-o", "-"}} {
		got := spanmark(t, "", append(args, dir)...).want(t, 0)
		if all := got.stdout + got.stderr; strings.Contains(all, "hunter2") {
			t.Errorf("%s shows the message: %s", args[0], all)
		}
	}
	wantText(t, spanmark(t, "", "report", dir).stdout, "panic: REDACTED", lineOf(t, "panic"))
}

func TestARunThatLivesOrWasShutDownIsNotSaidToBeKilled(t *testing.T) {
	dir := t.TempDir()
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	rec.TracerProvider().Tracer("shop").Start(t.Context(), "checkout")
	for range 2 {
		if got := spanmark(t, "", "report", dir).want(t, 0); strings.Contains(got.stderr, "killed") {
			t.Error(got.stderr)
		}
		_ = rec.Shutdown(t.Context())
	}
}

// sentCrashes starts another run in a folder, and describes the crashes that it sends.
func sentCrashes(t *testing.T, dir string) (crashes []string) {
	backend := new(recordertest.Backend)
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(1<<20), bridge.WithOTLP(backend))
	if err != nil || rec.Shutdown(t.Context()) != nil {
		t.Fatal("the next run failed:", err)
	}
	for _, s := range backend.Spans() {
		if s.Attr(marker.KeyCrash) == "true" && s.Status().Code() == ptrace.StatusCodeError {
			exception := s.Events().At(s.Events().Len() - 1).Attributes()
			crashes = append(crashes, fmt.Sprintf("%s: %.13s", s.Name(), spantest.Attr(exception, "exception.message")))
		}
	}
	return crashes
}

func TestTheNextRunSendsACrashOnce(t *testing.T) {
	for way, want := range map[string]string{
		"panic": "checkout: the password ", "deferred": "crash: runtime error", "sdk": "crash: REDACTED",
	} {
		dir := recordingsOf(t, way, nil)
		if first, second := sentCrashes(t, dir), sentCrashes(t, dir); fmt.Sprint(first, second) != "["+want+"] []" {
			t.Errorf("%s: the next runs sent %q and %q, want %q once", way, first, second, want)
		}
	}
}

func TestIdleRunsBesideACrashAreNotMentioned(t *testing.T) {
	dir := recordingsOf(t, "panic", nil)
	for range 3 {
		rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
		if err != nil || rec.Shutdown(t.Context()) != nil {
			t.Fatal("a later run failed:", err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "run-*"))
	for _, inputs := range [][]string{{dir}, files} {
		got := spanmark(t, "", append([]string{"report"}, inputs...)...).want(t, 0)
		wantText(t, got.stdout, lineOf(t, "panic"))
		if strings.Count(got.stderr, "\n") != 1 {
			t.Errorf("want only the crash to be told: %s", got.stderr)
		}
	}
}
