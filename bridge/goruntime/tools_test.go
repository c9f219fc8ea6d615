//go:build !spanmark_off

package goruntime

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	rtrace "runtime/trace"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/testkit/maptest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// goTool runs one on a file with some content.
func goTool(t *testing.T, content []byte, args ...string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", append(append([]string{"tool"}, args...), path)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// timeUnder returns the cumulative time that go tool pprof gives a function of this package.
func timeUnder(t *testing.T, profile []byte, function string) time.Duration {
	t.Helper()
	top := goTool(t, profile, "pprof", "-top", "-unit=ns", "-nodefraction=0", "-symbolize=none")
	for line := range strings.Lines(string(top)) {
		if words := strings.Fields(line); len(words) >= 6 && strings.HasSuffix(words[5], "goruntime."+function) {
			total, err := time.ParseDuration(words[3])
			if err != nil {
				t.Fatal(err)
			}
			return total
		}
	}
	t.Fatalf("go tool pprof has no %s:\n%s", function, top)
	return 0
}

func startOwnTrace(t *testing.T) (stop func() []byte) {
	var own bytes.Buffer
	if err := rtrace.Start(&own); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(rtrace.Stop)
	return func() []byte {
		rtrace.Stop()
		return own.Bytes()
	}
}

func isWithin(got, want time.Duration, part float64) bool {
	return want > 0 && float64((got-want).Abs()) <= part*float64(want)
}

//go:noinline
func waitInManyWays(mu *sync.Mutex, ticks <-chan int, connection net.Conn) {
	for range ticks {
		passThrough(mu)
		_, _ = connection.Read(make([]byte, 1))
	}
}

// Most of these waits are short, and every tenth is long.
func TestWaitsAddUpToThoseOfGoToolTrace(t *testing.T) {
	p := startProgram(t, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = near.Close() }()
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = far.Close() }()

	stopTrace := startOwnTrace(t)
	var mu sync.Mutex
	ticks := make(chan int)
	go func() {
		defer close(ticks)
		for i := range 200 {
			rest := func() { time.Sleep(time.Duration(1+40*(i%10/9)) * 100 * time.Microsecond) }
			rest()
			mu.Lock()
			ticks <- i
			rest()
			mu.Unlock()
			rest()
			_, _ = far.Write([]byte{1})
		}
	}()
	p.kept("request", func(ctx context.Context) {
		defer rtrace.StartRegion(ctx, "region").End()
		waitInManyWays(&mu, ticks, near)
	})
	own := stopTrace()

	live, file := p.exported(), spanList{t, maptest.Map(t, "gotrace", gotrace.Read, bytes.NewReader(own), false).Spans}
	for kind, reasons := range map[string][]string{"sync": {"lock", "channel"}, "net": {"network"}} {
		want := timeUnder(t, goTool(t, own, "trace", "-pprof="+kind), "waitInManyWays")
		inProcess, inFile := live.waited(live.one("request"), reasons...), file.waited(file.one("region"), reasons...)
		if !isWithin(inProcess, want, 0.01) || !isWithin(inFile, want, 0.01) {
			t.Errorf("%s: %v in the process, %v in the file, and %v in go tool trace", kind, inProcess, inFile, want)
		}
	}

	// The process's own parser and the library that reads the file see the same waits.
	inProcess, inFile := live.waits(live.one("request"), blocking...), file.waits(file.one("region"), blocking...)
	if len(inProcess) != len(inFile) || len(inFile) < 30 {
		t.Fatalf("%d long waits in the process, and %d in the file", len(inProcess), len(inFile))
	}
	for i, want := range inFile {
		got := inProcess[i]
		isSame := got.Name() == want.Name() && isWithin(durationOf(got), durationOf(want), 0.01)
		for _, key := range []string{marker.KeyStack, marker.KeyEndedByStack, marker.KeyThreadID} {
			isSame = isSame && got.Attr(key) == want.Attr(key)
		}
		if !isSame {
			t.Errorf("wait %d: %v %v, and in the file %v %v",
				i, durationOf(got), got.Attributes().AsRaw(), durationOf(want), want.Attributes().AsRaw())
		}
	}
	for _, reason := range []string{"processor", "syscall"} {
		got, want := live.waited(live.one("request"), reason), file.waited(file.one("region"), reason)
		if (got - want).Abs() > want/100+20*time.Microsecond {
			t.Errorf("%s: %v in the process, and %v in the file", reason, got, want)
		}
	}
}

//go:noinline
func hotLoop() { spin(500) }

//go:noinline
func mildLoop() { spin(150) }

func TestAHotLoopIsChargedToItsRequestOnly(t *testing.T) {
	p := startProgram(t, nil, WithCPUSamples())
	stopTrace := startOwnTrace(t)
	var profile bytes.Buffer
	p.monitor.profiler.lend(func() {
		if err := pprof.StartCPUProfile(&profile); err != nil {
			t.Fatal(err)
		}
		defer pprof.StopCPUProfile()
		var requests sync.WaitGroup
		for name, loop := range map[string]func(){"hot": hotLoop, "mild": mildLoop} {
			requests.Go(func() {
				p.kept(name, func(ctx context.Context) { rtrace.WithRegion(ctx, name, loop) })
			})
		}
		requests.Go(func() { spin(100) })
		requests.Wait()
	})
	file := spanList{t, maptest.Map(t, "gotrace", gotrace.Read, bytes.NewReader(stopTrace()), false).Spans}

	want := timeUnder(t, profile.Bytes(), "hotLoop")
	for where, spans := range map[string]spanList{"the process": p.exported(), "the file": file} {
		hot, mild := spans.one("hot"), spans.one("mild")
		if got := sampled(hot, "hotLoop"); !isWithin(got, want, 0.1) {
			t.Errorf("in %s, the hot loop has %v, and in go tool pprof %v", where, got, want)
		}
		if sampled(mild, "hotLoop") > 0 || sampled(hot, "mildLoop") > 0 || sampled(mild, "mildLoop") == 0 {
			t.Errorf("in %s, a request has the other's samples, or lacks its own", where)
		}
		if events := hot.Events().Len(); events > int(want/(20*time.Millisecond)) {
			t.Errorf("in %s, the samples of %v are %d events", where, want, events)
		}
	}
	var outside time.Duration
	for _, s := range spantest.Named(file.all, "outside tasks and regions") {
		outside += sampled(s, "goruntime.spin")
	}
	if outside == 0 {
		t.Error("the file has lost the samples that lie in no region")
	}
}

func TestThePprofHandlerWorksThroughShareProfiler(t *testing.T) {
	p := startProgram(t, nil, WithCPUSamples())
	get := func(handler http.Handler) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/debug/pprof/profile?seconds=1", nil))
		return answer
	}
	plain := http.HandlerFunc(httppprof.Profile)
	if answer := get(plain); !strings.Contains(answer.Body.String(), "already in use") {
		t.Errorf("without sharing, the answer is %d", answer.Code)
	}
	if answer := get(p.monitor.ShareProfiler(plain)); answer.Code != http.StatusOK {
		t.Errorf("the answer is %d %s", answer.Code, answer.Body)
	}
	p.kept("afterwards", func(context.Context) { mildLoop() })
	if sampled(p.exported().one("afterwards"), "mildLoop") == 0 {
		t.Error("no samples are taken after the profile")
	}
	p.monitor.Stop()
	if answer := get(plain); answer.Code != http.StatusOK {
		t.Errorf("after Stop, the answer is %d %s", answer.Code, answer.Body)
	}
}

func TestAProfilerThatIsTakenIsReportedAndLeftAlone(t *testing.T) {
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		t.Fatal(err)
	}
	defer pprof.StopCPUProfile()
	m := Start(recordingtest.NewRecorder(t), WithCPUSamples())
	m.Stop()
	if err := m.Err(); err == nil || !strings.Contains(err.Error(), "one CPU profiler") {
		t.Errorf("got %v", err)
	}
	if pprof.StartCPUProfile(io.Discard) == nil {
		t.Error("Stop has ended the program's own profile")
	}
}
