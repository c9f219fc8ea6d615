package auto

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// A T is a *testing.T. The interface keeps package testing out of programs that are no tests.
type T interface {
	comparable
	Name() string
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Parallel()
}

// A runningTest is a test or a subtest whose span is open.
type runningTest struct {
	span    trace.Span
	binding functrace.Binding
	// goroutine runs the test's function, and later its cleanups.
	goroutine int64
	start     time.Time
	// hasStack says that noteTestStacks has put a stack on the span.
	hasStack bool
}

var (
	// testTracer is replaced while the package is initialised, if the recorder starts.
	testTracer trace.Tracer = noop.Tracer{}

	// testsMu guards runningTests, which is by full name, and the fields of its values.
	testsMu      sync.Mutex
	runningTests = map[string]*runningTest{}
)

// Test opens a span with the test's name, and records this goroutine's calls under that span.
// The span ends after the test's subtests and cleanups.
//
// A helper looks like a test's function, so Test does nothing if the span is open already.
func Test[P T](t P) {
	if isRunning(t) && beginTest(t.Name()) {
		// Cleanups run last in, first out, so those that the test adds come before this one.
		t.Cleanup(func() { finishTest(t) })
	}
}

// Parallel stands in for t.Parallel. The test has no open span while it waits for its turn,
// since it would look as if it hung.
func Parallel[P T](t P) {
	wasOpen := isRunning(t) && endTest(t.Name(), t.Failed())
	t.Parallel()
	if wasOpen {
		beginTest(t.Name())
	} else {
		Test(t)
	}
}

// isRunning is false for what else a helper may be given: nil, a testing.T that was made
// by hand, or a test whose function has returned.
func isRunning[P T](t P) bool {
	var none P
	return t != none && t.Name() != "" && t.Context().Err() == nil
}

// finishTest leaves the span open in a panic, so that the report of the crash goes on it.
func finishTest[P T](t P) {
	if !isCalledByPanic() {
		endTest(t.Name(), t.Failed())
	}
}

// isCalledByPanic looks at the stack, since recover would end the panic.
func isCalledByPanic() bool {
	var callers [32]uintptr // Only a few frames of package testing lie between a panic and a cleanup.
	n := runtime.Callers(0, callers[:])
	for _, pc := range callers[:n] {
		switch runtime.FuncForPC(pc - 1).Name() {
		case "runtime.gopanic":
			return true
		case "runtime.Goexit":
			return false // This is t.Fatal or t.Skip. A panic further out has been recovered.
		}
	}
	return false
}

// beginTest reports whether it opened a span.
func beginTest(name string) bool {
	testsMu.Lock()
	defer testsMu.Unlock()
	if runningTests[name] != nil {
		return false
	}
	ctx, span := testTracer.Start(parentOfTest(name), name)
	runningTests[name] = &runningTest{
		span: span, binding: functrace.Bind(ctx), goroutine: proc.Goroutine(), start: time.Now(),
	}
	return true
}

// parentOfTest returns a context with the span of the nearest test around a subtest, if there
// is one. A subtest's own name may have slashes too. The caller holds testsMu.
func parentOfTest(name string) context.Context {
	for {
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return context.Background()
		}
		name = name[:slash]
		if parent := runningTests[name]; parent != nil {
			return trace.ContextWithSpan(context.Background(), parent.span)
		}
	}
}

// endTest reports whether the test had an open span.
func endTest(name string, hasFailed bool) bool {
	testsMu.Lock()
	defer testsMu.Unlock()
	test := runningTests[name]
	if test == nil {
		return false
	}
	delete(runningTests, name)
	if hasFailed {
		test.span.SetStatus(codes.Error, "the test failed")
	}
	if test.hasStack {
		test.span.SetAttributes(noStack...)
	}
	test.binding.Unbind()
	test.span.End()
	return true
}
