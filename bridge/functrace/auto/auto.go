// Package auto is what "spanmark instrument" makes a program import. It is not
// for code that people write: it links only with that command's flags. Its
// names are exported for the code that the command writes, in any release.
//
// It starts a recorder whose buffer is a file in $SPANMARK_DIR, or else in
// spanmark-recordings, and has package functrace write to it.
// $SPANMARK_THRESHOLD overrides the threshold that the program was built with.
// In a test binary, each test is a span of that recorder: see [Test].
package auto

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/bridge/functrace/internal/panicwatch"
)

// The linker sets these.
var dir, threshold string

const (
	flushPeriod = time.Second
	// dirBudget leaves room for a test run of many packages, each a process.
	dirBudget = 4 << 30
)

func init() {
	if text := cmp.Or(os.Getenv("SPANMARK_THRESHOLD"), threshold); text != "" {
		if d, err := time.ParseDuration(text); err == nil {
			functrace.SetThreshold(d)
		} else {
			fmt.Fprintf(os.Stderr, "spanmark: SPANMARK_THRESHOLD is ignored: %v\n", err)
		}
	}
	if err := start(); err != nil {
		fmt.Fprintf(os.Stderr, "%v; no recording is left. Set SPANMARK_DIR to another folder.\n", err)
	}
}

func start() error {
	process := resource.NewSchemaless(semconv.ServiceName(filepath.Base(os.Args[0])), semconv.ProcessPID(os.Getpid()))
	process, _ = resource.Merge(process, resource.Environment()) // Without a schema there is no conflict.
	// The program's own recorder, if it makes one, is to be the default.
	defer bridge.SetDefault(bridge.Default())
	recorder, err := bridge.New(
		bridge.WithResource(process),
		bridge.WithDir(cmp.Or(os.Getenv("SPANMARK_DIR"), dir, "spanmark-recordings")),
		bridge.WithDirBudget(dirBudget),
		bridge.WithCrashReport(),
		// The environment's sampler and limits are meant for the program's spans, not for those of tests.
		bridge.WithSampler(sdktrace.AlwaysSample()),
		bridge.WithRawSpanLimits(sdktrace.SpanLimits{
			AttributeValueLengthLimit: -1, AttributeCountLimit: -1, EventCountLimit: -1, LinkCountLimit: -1,
			AttributePerEventCountLimit: -1, AttributePerLinkCountLimit: -1,
		}),
	)
	if err != nil {
		return err
	}
	// WithCrashReport has a panic print every goroutine, but the program's output is to stay as
	// it was. SIGQUIT and the timeout of go test list every goroutine anyway.
	debug.SetTraceback(os.Getenv("GOTRACEBACK"))
	testTracer = recorder.TracerProvider().Tracer("go test")
	functrace.Start(recorder)
	panicwatch.On.Store(true)
	go func() {
		for range time.Tick(flushPeriod) {
			functrace.Flush()
			noteTestStacks()
		}
	}()
	atExit(func() {
		functrace.Shutdown()
		_ = recorder.Shutdown(context.Background()) // All is in the file, and there is no exporter.
	})
	return nil
}

// Flush is deferred in main, for a build that has no exit hook.
func Flush() { functrace.Flush() }

// A site is a function that was called before.
type site struct {
	name string
	fn   *functrace.Func
	next *site
}

var sites [1 << 14]atomic.Pointer[site]

// Func is [functrace.Define] without a lock, given a hash of the name. It stands in
// for a package variable, which would change the order of initialisation.
func Func(hash uint32, name string) *functrace.Func {
	chain := &sites[hash%uint32(len(sites))]
	first := chain.Load()
	for s := first; s != nil; s = s.next {
		if s.name == name {
			return s.fn
		}
	}
	fn := functrace.Define(name)
	chain.CompareAndSwap(first, &site{name, fn, first}) // The loser of a race tries at its next call.
	return fn
}

// Context returns the context of a request that may be nil.
func Context(r *http.Request) context.Context {
	if r == nil {
		return nil
	}
	return r.Context()
}
