package traceback_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// report has a message that looks like a stack, a path with a space and a colon, and a cut end.
const report = `panic: first
	goroutine 9 [running]:
	panic: second

goroutine 5 gp=0xc0 m=2 mp=0xc1 [running, locked to thread]:
main.serve.func1()
	C:/my code/main.go:11 +0x25
panic({0x4987a0?, 0x256f27ffa060?})
	/go/src/runtime/panic.go:860 +0x13a
strings.Repeat(...)
	/go/src/strings/strings.go:3
go.uber.org/zap.(*Tree[...]).Walk(0x1, {0x2, 0x3})
	/mod/zap/tree.go:4 +0x3b fp=0x1 sp=0x2 pc=0x3
...12 frames elided...
runtime.goexit({})
	/go/src/runtime/asm_amd64.s:1771 +0x1
created by main.main in goroutine 1
	C:/my code/main.go:9 +0x1b2

goroutine 1 [chan receive (nil chan), 3 minutes labels:{"a": "[b]"}]:
main.main()
	C:/my code/main.go:17 +0x296
main.cut(0x`

func TestAReportGivesItsCauseAndItsStacks(t *testing.T) {
	dump := traceback.Parse(strings.ReplaceAll(report, "\n", "\r\n"))
	died := traceback.Goroutine{ID: 5, Parent: 1, Status: "running", Stack: marker.Stack{
		{Function: "main.serve.func1", File: "C:/my code/main.go", Line: 11},
		{Function: "panic", File: "/go/src/runtime/panic.go", Line: 860},
		{Function: "strings.Repeat", File: "/go/src/strings/strings.go", Line: 3},
		{Function: "go.uber.org/zap.(*Tree[...]).Walk", File: "/mod/zap/tree.go", Line: 4},
	}}
	waiting := traceback.Goroutine{ID: 1, Status: "chan receive (nil chan)", Stack: marker.Stack{
		{Function: "main.main", File: "C:/my code/main.go", Line: 17},
	}}
	equal(t, "goroutines", dump.Goroutines, []traceback.Goroutine{died, waiting})
	message := "first\ngoroutine 9 [running]:\npanic: second"
	equal(t, "cause", dump.Cause(), traceback.Cause{Type: "panic", Message: message, Goroutine: &died})
	equal(t, "place", traceback.Place(traceback.OwnFrame(died.Stack)), "zap.(*Tree[...]).Walk, tree.go:4")
}

func TestAReportThatIsCutAnywhereKeepsWhatCameBefore(t *testing.T) {
	frames := 0
	for end := range len(report) {
		dump, n := traceback.Parse(report[:end]), 0
		for _, g := range dump.Goroutines {
			n += len(g.Stack)
		}
		if n < frames || dump.Cause().Type == "" {
			t.Fatalf("cut at %d, it has %d frames and the cause %v; before, it had %d", end, n, dump.Cause(), frames)
		}
		frames = n
	}
}

func TestGoroutinesInOnePlaceAreOneStandWithThoseThatTheyStarted(t *testing.T) {
	stop := make(chan struct{})
	var ended sync.WaitGroup
	defer ended.Wait()
	defer close(stop)
	ids := make(chan int64)
	wait := func() { <-stop }
	wanted := map[int64]bool{1 << 60: true}
	for range 3 {
		ended.Go(func() {
			ended.Go(wait)
			ended.Go(wait)
			ids <- proc.Goroutine()
			wait()
		})
		wanted[<-ids] = true
	}

	describe := func() (lines []string) {
		dump := traceback.Take()
		for _, s := range dump.Stands(wanted) {
			line := fmt.Sprint(len(s.IDs), " ", s.State, " ", s.Reason)
			for _, started := range s.Started {
				line += fmt.Sprint(", ", started.Count, " ", started.Reason)
			}
			lines = append(lines, line)
		}
		return lines
	}
	want := []string{"3 waiting chan receive, 2 chan receive", "1 exited "}
	for tries := 0; tries < 1000 && !cmp.Equal(describe(), want); tries++ {
		runtime.Gosched()
	}
	equal(t, "stands", describe(), want)
}
