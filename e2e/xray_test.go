package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/xray"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/xraytest"
	"github.com/spanmark/spanmark/marker"
)

// xrayBuild compiles testdata/xray/shop.cc. Only the functions that ask for it
// are instrumented.
func xrayBuild(tb testing.TB, flags ...string) (binary string) {
	tb.Helper()
	binary = filepath.Join(tb.TempDir(), "shop")
	program.Run(tb, exec.Command(program.Find(tb, "clang++-14"), append(flags,
		"-std=c++17", "-O1", "-pthread",
		"-fxray-instrument", "-fxray-instruction-threshold=100000", "-fxray-ignore-loops",
		"-Wl,--wrap=open", "-o", binary, filepath.Join("testdata", "xray", "shop.cc"))...))
	return binary
}

// An xrayRun says how the program is to log.
type xrayRun struct {
	mode, config string
	// Each thread serves this many orders.
	threads, orders int
	// ticks makes the runtime count CPU ticks instead of reading the wall clock.
	ticks bool
}

func (r xrayRun) log(tb testing.TB, binary string) string {
	tb.Helper()
	options := "func_duration_threshold_us=0:" + r.config
	cmd := exec.Command(binary, "xray-"+r.mode, options, strconv.Itoa(r.threads), strconv.Itoa(r.orders))
	cmd.Dir, cmd.Env = tb.TempDir(), []string{}
	if r.ticks {
		cmd.Env = append(cmd.Env, "TSC_KHZ=2500000")
	}
	program.Run(tb, cmd)
	logs, err := filepath.Glob(filepath.Join(cmd.Dir, "xray-log.*"))
	if err != nil || len(logs) != 1 {
		tb.Fatalf("got logs %v: %v", logs, err)
	}
	return logs[0]
}

func llvmXRay(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.Command(program.Find(tb, "llvm-xray-14"), args...)
}

func xrayRead(t *testing.T, log, symbols string) []marker.Marker {
	t.Helper()
	f, err := os.Open(log)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	opt := format.DefaultOptions()
	opt.Symbols, opt.ModTime = symbols, time.Now()
	var got formattest.Sink
	if err := xray.Read(f, opt, &got); err != nil || len(got.Markers) == 0 {
		t.Fatalf("got %d markers: %v", len(got.Markers), err)
	}
	for _, w := range got.Warnings {
		if w.Damage {
			t.Errorf("warning: %v", w)
		}
	}
	return got.Markers
}

func TestXRayMatchesLLVM(t *testing.T) {
	binary := xrayBuild(t)
	instrumentationMap := filepath.Join(t.TempDir(), "shop.yaml")
	program.Run(t, llvmXRay(t, "extract", "--symbolize", "--output", instrumentationMap, binary))
	for name, tc := range map[string]struct {
		xrayRun
		// account says that llvm-xray account can read the log: it is whole, of
		// one thread, and has too few orders for one to throw.
		account bool
	}{
		"FDR":          {xrayRun{mode: "fdr", threads: 2, orders: 200}, false},
		"FDR in ticks": {xrayRun{mode: "fdr", threads: 1, orders: 7, ticks: true}, true},
		"wrapped ring": {
			xrayRun{mode: "fdr", threads: 2, orders: 200, config: "buffer_size=1024:buffer_max=8"},
			false,
		},
		"basic":          {xrayRun{mode: "basic", threads: 1, orders: 7}, true},
		"basic in ticks": {xrayRun{mode: "basic", threads: 2, orders: 200, ticks: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			log := tc.log(t, binary)
			convert := llvmXRay(t, "convert", "--symbolize", "--instr_map", binary, "--output-format=yaml", log)
			converted := program.Run(t, convert).Stdout
			for _, symbols := range []string{binary, instrumentationMap} {
				markers := xrayRead(t, log, symbols)
				xraytest.CheckRecords(t, strings.NewReader(converted), markers)
				flag := attribute.Bool(marker.KeyClockEstimated, true)
				estimated := slices.Contains(markers[0].Process.Attributes, flag)
				if runtime.GOARCH == "amd64" && estimated != tc.ticks {
					t.Errorf("clock flagged as estimated: %v", estimated)
				}
			}
			if tc.account {
				table := program.Run(t, llvmXRay(t, "account", "--instr_map", binary, "--format=csv", log)).Stdout
				xraytest.CheckAccount(t, strings.NewReader(table), xrayRead(t, log, binary))
			}
		})
	}
}

func TestXRayTypedEventsMatchLLVM(t *testing.T) {
	binary := xrayBuild(t, "-DTYPED")
	// With more orders the runtime cuts a record in two, and llvm-xray reads nothing.
	log := xrayRun{mode: "fdr", threads: 2, orders: 1}.log(t, binary)
	converted := program.Run(t, llvmXRay(t, "convert", "--output-format=yaml", log)).Stdout
	xraytest.CheckRecords(t, strings.NewReader(converted), xrayRead(t, log, ""))

	log = xrayRun{mode: "fdr", threads: 1, orders: 4}.log(t, binary)
	audits := slices.DeleteFunc(xrayRead(t, log, binary), func(m marker.Marker) bool {
		return m.Name != "shop::audit()"
	})
	if len(audits) != 3 {
		t.Errorf("got %d calls of audit, want all but the last, which the runtime does not write", len(audits))
	}
}

func TestXRayInJaegerAndProfiler(t *testing.T) {
	binary := xrayBuild(t)
	log := xrayRun{mode: "fdr", threads: 2, orders: 8}.log(t, binary)
	traces, profile := sendAndLoad(t, log, "--symbols", binary, "--keep-all")

	spans, names := jaeger.Spans(traces...), map[string]string{}
	for _, s := range spans {
		names[s.SpanID] = s.OperationName
	}
	callers := map[string]int{}
	for _, s := range spans {
		if s.Tags.Get(marker.KeyType) == "function" && s.OperationName != "shop::serve(long)" {
			callers[names[s.Parent()]+" > "+s.OperationName]++
		}
	}
	want := map[string]int{
		"shop::serve(long) > shop::order(long)":             16,
		"shop::order(long) > shop::price(int)":              16,
		"shop::price(int) > shop::price(int)":               16 * 14,
		"shop::order(long) > shop::reserve(long)":           16,
		"shop::reserve(long) > shop::work(int)":             16,
		"shop::order(long) > shop::pay(long)":               16,
		"shop::order(long) > long shop::charge<long>(long)": 16,
		"long shop::charge<long>(long) > shop::work(int)":   16,
		"shop::order(long) > shop::announce()":              16,
		"shop::announce() > shop::work(int)":                16,
		"shop::order(long) > shop::tryRestock(long)":        2,
		"shop::tryRestock(long) > shop::restock(long)":      2,
		"shop::restock(long) > shop::lookUp(long)":          2,
	}
	if diff := cmp.Diff(want, callers); diff != "" {
		t.Errorf("calls in Jaeger (-want +got):\n%s", diff)
	}
	if _, events := profile.Markers("--search", "order placed"); len(events) != 16 || events[0].Service != "shop" {
		t.Errorf("the profile finds %d custom events by their text, want 16 of the service shop", len(events))
	}

	long := 0
	for _, s := range convertToSpans(t, log, "--symbols", binary, "--keep-all") {
		if s.Attr(marker.KeyType) == "function" && s.EndTimestamp()-s.StartTimestamp() >= 1000 {
			long++
		}
	}
	kept := convertToSpans(t, log, "--symbols", binary)
	got := countMarkerTypes(kept)
	if got["function"] != long || got["xray.event"] != 16 ||
		len(spantest.Named(kept, "shop::serve(long)")) != 2 {
		t.Errorf("the default rules keep %v, want the %d calls of 1µs or more and 16 events", got, long)
	}
}
