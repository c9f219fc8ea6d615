package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestProcessorsComeAndGo(t *testing.T) {
	rec := newRecorder(t)
	provider, processor := rec.TracerProvider(), tracetest.NewSpanRecorder()
	_, early := provider.Tracer("test").Start(t.Context(), "early")
	provider.RegisterSpanProcessor(processor)
	early.End()
	_, span := provider.Tracer("test").Start(t.Context(), "seen")
	span.SetName("renamed")
	span.End()
	provider.UnregisterSpanProcessor(processor)
	produce(t, rec, 1, 1)
	equal(t, "calls", []int{len(processor.Started()), len(processor.Ended())}, []int{1, 2})
	held := processor.Started()[0]
	equal(t, "the span from OnStart, later", fmt.Sprint(held.Name(), held.EndTime().IsZero()), "renamedfalse")
}

func TestAfterShutdownNothingIsExported(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	_, open := rec.TracerProvider().Tracer("test").Start(t.Context(), "open")
	must(t, rec.TracerProvider().Shutdown(t.Context()))
	open.End()
	_, late := rec.TracerProvider().Tracer("test").Start(t.Context(), "late")
	must(t, rec.ForceFlush(t.Context()))
	must(t, rec.Shutdown(t.Context()))
	equal(t, "state", fmt.Sprint(len(b.Spans()), late.IsRecording(), bridge.Default() == nil), "0 false true")
}

// A hold stops a call until it is released.
type hold struct{ entered, release chan struct{} }

func newHold() hold { return hold{make(chan struct{}), make(chan struct{})} }

func (h hold) wait() {
	close(h.entered)
	<-h.release
}

// A probe is a processor that logs its calls as they return.
type probe struct {
	onEnd, onShutdown func()

	mu  sync.Mutex
	log []string
}

func (p *probe) note(call string, first func()) {
	if first != nil {
		first()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, call)
}

func (*probe) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (p *probe) OnEnd(sdktrace.ReadOnlySpan)                   { p.note("end", p.onEnd) }
func (p *probe) ForceFlush(context.Context) error              { p.note("flush", nil); return nil }
func (p *probe) Shutdown(context.Context) error                { p.note("shutdown", p.onShutdown); return nil }

// A provider is what the SDK's and a recorder's have in common.
type provider interface {
	trace.TracerProvider
	RegisterSpanProcessor(sdktrace.SpanProcessor)
	UnregisterSpanProcessor(sdktrace.SpanProcessor)
	ForceFlush(context.Context) error
	Shutdown(context.Context) error
}

// eachProvider shows that what a test expects is also what the SDK does.
func eachProvider(t *testing.T, test func(*testing.T, provider)) {
	t.Run("SDK", func(t *testing.T) { test(t, sdktrace.NewTracerProvider()) })
	t.Run("spanmark", func(t *testing.T) { test(t, newRecorder(t).TracerProvider()) })
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestAProcessorIsShutDownOnlyOnceItsCallsHaveReturned(t *testing.T) {
	eachProvider(t, func(t *testing.T, tp provider) {
		h := newHold()
		p := &probe{onEnd: h.wait}
		tp.RegisterSpanProcessor(p)
		_, span := tp.Tracer("test").Start(t.Context(), "span")
		var wg sync.WaitGroup
		wg.Go(func() { span.End() })
		<-h.entered
		time.AfterFunc(10*time.Millisecond, func() { close(h.release) })
		must(t, tp.Shutdown(t.Context()))
		wg.Wait()
		must(t, tp.ForceFlush(t.Context()))
		must(t, tp.Shutdown(t.Context()))
		equal(t, "calls", p.log, []string{"end", "shutdown"})
	})
}

func TestAProcessorGetsNoCallAfterItsShutdown(t *testing.T) {
	eachProvider(t, func(t *testing.T, tp provider) {
		second := new(probe)
		tp.RegisterSpanProcessor(&probe{onEnd: func() { tp.UnregisterSpanProcessor(second) }})
		tp.RegisterSpanProcessor(second)
		_, span := tp.Tracer("test").Start(t.Context(), "span")
		span.End()
		equal(t, "calls", second.log, []string{"shutdown"})
	})
}

func TestShutdownWaitsForAProcessorOnlyAsLongAsItsContext(t *testing.T) {
	for name, stick := range map[string]func(provider, hold){
		"in OnEnd": func(tp provider, h hold) {
			tp.RegisterSpanProcessor(&probe{onEnd: h.wait})
			_, span := tp.Tracer("test").Start(t.Context(), "span")
			span.End()
		},
		"being removed": func(tp provider, h hold) {
			p := &probe{onShutdown: h.wait}
			tp.RegisterSpanProcessor(p)
			tp.UnregisterSpanProcessor(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProvider(t, func(t *testing.T, tp provider) {
				h := newHold()
				defer close(h.release)
				go stick(tp, h)
				<-h.entered
				equal(t, "Shutdown gave up", errors.Is(tp.Shutdown(soon(t)), context.DeadlineExceeded), true)
			})
		})
	}
}

func TestUnderAProcessorTheProgramHasTheSpanThatItSaw(t *testing.T) {
	eachProvider(t, func(t *testing.T, tp provider) {
		p := tracetest.NewSpanRecorder()
		tp.RegisterSpanProcessor(p)
		ctx, span := tp.Tracer("test").Start(t.Context(), "parent", trace.WithAttributes(attribute.Int("n", 1)))
		equal(t, "same span", []bool{span == p.Started()[0], trace.SpanFromContext(ctx) == span}, []bool{true, true})
		tp.Tracer("test").Start(ctx, "child")
		span.End()
		readable, ok := span.(sdktrace.ReadOnlySpan)
		if !ok {
			t.Fatalf("%T is no ReadOnlySpan", span)
		}
		readBack := fmt.Sprint(readable.Name(), len(readable.Attributes()), readable.ChildSpanCount())
		equal(t, "read back", readBack, "parent1 1")
	})
}

func TestMarkersFindASpanThatAProcessorSaw(t *testing.T) {
	rec := newRecorder(t, bridge.WithSpanProcessor(new(probe)))
	bridge.SetDefault(nil)
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	ctx, q := query.Start(ctx, queryFields{})
	tick.Instant(ctx, struct{}{})
	q.End()
	span.End()
	equal(t, "spans", outline(snapshot(t, rec)), []string{"request", "request > query +tick"})
}

func TestALateProcessorSeesTheParentsOwnFlags(t *testing.T) {
	tp, p := newRecorder(t, bridge.WithSampler(sdktrace.AlwaysSample())).TracerProvider(), tracetest.NewSpanRecorder()
	_, span := tp.Tracer("test").Start(trace.ContextWithSpanContext(t.Context(), unsampledRemote), "span")
	tp.RegisterSpanProcessor(p)
	span.End()
	equal(t, "parent", p.Ended()[0].Parent(), unsampledRemote)
}

func TestShutdownWaitsForASnapshotOfAHangOnlyAsLongAsItsContext(t *testing.T) {
	rec, h := newRecorder(t, bridge.WithSnapshotOnHang(time.Millisecond, t.TempDir())), newHold()
	snapshothook.Of(rec.TracerProvider()).Add(func() { h.wait() })
	rec.TracerProvider().Tracer("test").Start(t.Context(), "hung")
	<-h.entered
	equal(t, "Shutdown gave up", errors.Is(rec.Shutdown(soon(t)), context.DeadlineExceeded), true)
	close(h.release)
	eventually(t, "the snapshot", func() bool { return strings.Contains(handled.Take(), "hung") })
}

func TestAnExporterThatIgnoresItsContextHoldsUpNoCall(t *testing.T) {
	h := newHold()
	held := recordertest.Backend{Before: func(context.Context) error { h.wait(); return nil }}
	rec := newRecorder(t, bridge.WithOTLP(&held), bridge.WithExportInterval(time.Millisecond))
	produce(t, rec, 1, 1)
	<-h.entered
	defer close(h.release)
	equal(t, "ForceFlush gave up", errors.Is(rec.ForceFlush(soon(t)), context.DeadlineExceeded), true)
	equal(t, "Shutdown gave up", errors.Is(rec.Shutdown(soon(t)), context.DeadlineExceeded), true)
	must(t, rec.ForceFlush(soon(t)))
}

// A soloExporter notes a call that overlaps another, or follows its Shutdown.
type soloExporter struct {
	busy, misused atomic.Bool
	spans         atomic.Int64
}

func (e *soloExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.claim()
	time.Sleep(time.Microsecond)
	e.spans.Add(int64(len(spans)))
	e.busy.Store(false)
	return nil
}

func (e *soloExporter) Shutdown(context.Context) error { e.claim(); return nil }

func (e *soloExporter) claim() {
	if e.busy.Swap(true) {
		e.misused.Store(true)
	}
}

func TestAnExporterGetsOneCallAtATimeAndNoneAfterShutdown(t *testing.T) {
	var e soloExporter
	rec := newRecorder(t, bridge.WithSpanExporter(&e), bridge.WithExportInterval(time.Millisecond))
	var early, all sync.WaitGroup
	early.Add(4)
	for range 4 {
		all.Go(func() {
			for i := range 40 {
				produce(t, rec, 1, 1)
				if err := rec.ForceFlush(t.Context()); err != nil {
					t.Error(err)
				}
				if i == 19 {
					early.Done()
				}
			}
		})
	}
	early.Wait()
	must(t, rec.Shutdown(t.Context()))
	all.Wait()
	got := []bool{e.misused.Load(), e.busy.Load(), e.spans.Load() >= 80}
	equal(t, "misused, shut down, has the early spans", got, []bool{false, true, true})
}
