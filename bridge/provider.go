package bridge

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A TracerProvider is a [Recorder] in the shape of the SDK's TracerProvider.
type TracerProvider struct {
	embedded.TracerProvider

	recorder *Recorder
	// registered is replaced whole, with mu held.
	registered atomic.Pointer[[]*processor]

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
	for _, each := range c.processors {
		each.stopped = &r.stopped
		r.noteProcessor(each, len(c.processors))
	}
}

// Tracer returns the tracer for an instrumentation scope. After Shutdown, it
// returns one that records nothing.
func (p *TracerProvider) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	if p.recorder.stopped.Load() {
		return noop.Tracer{}
	}
	c := trace.NewTracerConfig(options...)
	return p.tracer(instrumentation.Scope{
		Name:       cmp.Or(name, unnamedTracer),
		Version:    c.InstrumentationVersion(),
		SchemaURL:  c.SchemaURL(),
		Attributes: c.InstrumentationAttributes(),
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
		c := &p.recorder.config
		t = &tracer{recorder: p.recorder, number: uint32(len(p.tracers))}
		t.origin = sdkspan.Origin{Scope: scope, Resource: c.resource}
		t.origin.Scope.Attributes = redactSet(scope.Attributes, c.filter)
		p.recorder.define(record.DefineScope(t.number, t.origin.Scope, c.limits.AttributeValueDepthLimit))
		if scope.Attributes.Len() > 0 {
			// It was encoded just now.
			recorded, _ := sdkspan.DecodeScope([]byte(p.recorder.dictionary.Origin(t.number).Scope))
			t.origin.Scope.Attributes = recorded.Attributes
		}
		p.tracers[scope] = t
	}
	return t
}

// ForceFlush is [Recorder.ForceFlush].
func (p *TracerProvider) ForceFlush(ctx context.Context) error { return p.recorder.ForceFlush(ctx) }

// Shutdown is [Recorder.Shutdown].
func (p *TracerProvider) Shutdown(ctx context.Context) error { return p.recorder.Shutdown(ctx) }
