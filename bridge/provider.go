package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spanmark/spanmark/internal/record"
)

// A TracerProvider is a [Recorder] in the shape of the SDK's TracerProvider.
type TracerProvider struct {
	embedded.TracerProvider

	recorder *Recorder
	// registered is replaced whole, with mu held.
	registered atomic.Pointer[[]sdktrace.SpanProcessor]
	// plain says that no sampler, generator, processor or exporter of the SDK
	// needs to hear of a span's start.
	plain atomic.Bool

	mu      sync.RWMutex
	tracers map[instrumentation.Scope]*tracer
}

var _ trace.TracerProvider = (*TracerProvider)(nil)

// unnamedTracer is the name that the SDK gives a tracer that has none.
const unnamedTracer = "go.opentelemetry.io/otel/sdk/tracer"

func (p *TracerProvider) init(r *Recorder) {
	p.recorder, p.tracers = r, map[instrumentation.Scope]*tracer{}
	c := &r.config
	p.registered.Store(&c.processors)
	p.plain.Store(c.sampler == nil && c.ids == nil && len(c.processors) == 0 && len(c.export.Exporters) == 0)
}

// Tracer returns the tracer for an instrumentation scope. After Shutdown, it
// returns one that records nothing.
func (p *TracerProvider) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	if p.recorder.stopped.Load() {
		return noop.Tracer{}
	}
	c := trace.NewTracerConfig(options...)
	return p.tracer(instrumentation.Scope{
		Name: cmp.Or(name, unnamedTracer), Version: c.InstrumentationVersion(), SchemaURL: c.SchemaURL(), Attributes: c.InstrumentationAttributes(),
	})
}

func (p *TracerProvider) tracer(scope instrumentation.Scope) *tracer {
	p.mu.RLock()
	t := p.tracers[scope]
	p.mu.RUnlock()
	if t != nil {
		return t
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if t = p.tracers[scope]; t == nil {
		t = &tracer{recorder: p.recorder, scope: scope, number: uint32(len(p.tracers))}
		p.recorder.define(record.DefineScope(t.number, scope, p.recorder.config.limits.AttributeValueDepthLimit))
		p.tracers[scope] = t
	}
	return t
}

// ForceFlush is [Recorder.ForceFlush].
func (p *TracerProvider) ForceFlush(ctx context.Context) error { return p.recorder.ForceFlush(ctx) }

// Shutdown is [Recorder.Shutdown].
func (p *TracerProvider) Shutdown(ctx context.Context) error { return p.recorder.Shutdown(ctx) }

func (p *TracerProvider) processors() []sdktrace.SpanProcessor { return *p.registered.Load() }

// RegisterSpanProcessor adds a span processor.
func (p *TracerProvider) RegisterSpanProcessor(sp sdktrace.SpanProcessor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sp != nil && !p.recorder.stopped.Load() {
		p.plain.Store(false)
		p.registered.Store(new(append(slices.Clone(p.processors()), sp)))
	}
}

// UnregisterSpanProcessor removes a span processor, and shuts it down.
func (p *TracerProvider) UnregisterSpanProcessor(sp sdktrace.SpanProcessor) {
	p.mu.Lock()
	i := slices.Index(p.processors(), sp)
	if i >= 0 {
		p.registered.Store(new(slices.Delete(slices.Clone(p.processors()), i, i+1)))
	}
	p.mu.Unlock()
	if i < 0 {
		return
	}
	if err := sp.Shutdown(context.Background()); err != nil {
		otel.Handle(err)
	}
}

func (p *TracerProvider) shutdownProcessors(ctx context.Context) (err error) {
	p.mu.Lock()
	processors := *p.registered.Swap(new([]sdktrace.SpanProcessor))
	p.mu.Unlock()
	for _, sp := range processors {
		err = errors.Join(err, sp.Shutdown(ctx))
	}
	return err
}
