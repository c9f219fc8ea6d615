package bridge

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A processor is a span processor that gets no other call during or after its Shutdown.
type processor struct {
	user  sdktrace.SpanProcessor
	calls gate
	// exports says that the processor has an exporter of its own.
	exports bool
	// stopped is the recorder's. stopper is the goroutine that shuts the processor down.
	stopped *atomic.Bool
	stopper atomic.Int64
}

func newProcessor(user sdktrace.SpanProcessor) *processor {
	return &processor{user: user, exports: holdsExporter(reflect.ValueOf(user), maxWrapping)}
}

// onStart reports false if the span has missed the processor.
func (p *processor) onStart(ctx context.Context, s sdktrace.ReadWriteSpan) bool {
	if !p.calls.enter() {
		return p.mayBeSkipped()
	}
	defer p.calls.leave()
	p.user.OnStart(ctx, s)
	return true
}

// onEnd reports false if the span has missed the processor.
func (p *processor) onEnd(s sdktrace.ReadOnlySpan) bool {
	if !p.calls.enter() {
		return p.mayBeSkipped()
	}
	defer p.calls.leave()
	p.user.OnEnd(s)
	return true
}

// mayBeSkipped reports whether a span may go on without a processor that takes no more
// calls. It may if the program removed the processor, or if the span is the processor's
// own work in its Shutdown. Any other might show what the processor would have hidden.
func (p *processor) mayBeSkipped() bool {
	return !p.stopped.Load() || p.stopper.Load() == proc.Goroutine()
}

func (p *processor) forceFlush(ctx context.Context) error {
	if !p.calls.enter() {
		return nil
	}
	defer p.calls.leave()
	return p.user.ForceFlush(ctx)
}

func (p *processor) shutdown(ctx context.Context) error {
	if err := p.calls.close(ctx); err != nil {
		return err
	}
	p.stopper.Store(proc.Goroutine())
	defer p.stopper.Store(0)
	return p.user.Shutdown(ctx)
}

func (p *TracerProvider) processors() []*processor { return *p.registered.Load() }

// RegisterSpanProcessor adds a span processor.
func (p *TracerProvider) RegisterSpanProcessor(sp sdktrace.SpanProcessor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sp == nil || p.recorder.stopped.Load() {
		return
	}
	added := newProcessor(sp)
	added.stopped = &p.recorder.stopped
	all := append(slices.Clone(p.processors()), added)
	p.registered.Store(&all)
	p.recorder.noteProcessor(added, len(all))
}

// UnregisterSpanProcessor removes a span processor, waits for the calls that it
// is in, and shuts it down.
func (p *TracerProvider) UnregisterSpanProcessor(sp sdktrace.SpanProcessor) {
	if err := p.unregister(sp); err != nil {
		otel.Handle(err) // The handler may call Shutdown, which waits for chores.
	}
}

func (p *TracerProvider) unregister(sp sdktrace.SpanProcessor) error {
	if !p.recorder.chores.enter() {
		return nil
	}
	defer p.recorder.chores.leave()
	if removed := p.remove(sp); removed != nil {
		return removed.shutdown(context.Background())
	}
	return nil
}

func (p *TracerProvider) remove(sp sdktrace.SpanProcessor) *processor {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.processors()
	for i, have := range slices.Backward(all) {
		if have.user == sp && !p.recorder.stopped.Load() {
			p.registered.Store(new(slices.Concat(all[:i], all[i+1:])))
			return have
		}
	}
	return nil
}

// shutdownProcessors leaves them registered, so that later spans know what they missed.
func (p *TracerProvider) shutdownProcessors(ctx context.Context) (err error) {
	p.mu.Lock()
	all := p.processors()
	p.mu.Unlock()
	for _, each := range all {
		err = errors.Join(err, each.shutdown(ctx))
	}
	if err == nil {
		p.recorder.buffer.SetFlags(ring.Flushed)
	}
	return err
}

func (p *TracerProvider) flushProcessors(ctx context.Context) (err error) {
	for _, each := range p.processors() {
		err = errors.Join(err, each.forceFlush(ctx))
	}
	return err
}
