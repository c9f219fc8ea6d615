package bridge

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// A processor is a span processor that gets no other call during or after its Shutdown.
type processor struct {
	user  sdktrace.SpanProcessor
	calls gate
}

func (p *processor) onStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	if p.calls.enter() {
		defer p.calls.leave()
		p.user.OnStart(ctx, s)
	}
}

func (p *processor) onEnd(s sdktrace.ReadOnlySpan) {
	if p.calls.enter() {
		defer p.calls.leave()
		p.user.OnEnd(s)
	}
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
	return p.user.Shutdown(ctx)
}

func (p *TracerProvider) processors() []*processor { return *p.registered.Load() }

// RegisterSpanProcessor adds a span processor.
func (p *TracerProvider) RegisterSpanProcessor(sp sdktrace.SpanProcessor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sp != nil && !p.recorder.stopped.Load() {
		p.plain.Store(false)
		p.registered.Store(new(append(slices.Clone(p.processors()), &processor{user: sp})))
	}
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
		if have.user == sp {
			p.registered.Store(new(slices.Concat(all[:i], all[i+1:])))
			return have
		}
	}
	return nil
}

func (p *TracerProvider) shutdownProcessors(ctx context.Context) (err error) {
	p.mu.Lock()
	all := *p.registered.Swap(new([]*processor))
	p.mu.Unlock()
	for _, each := range all {
		err = errors.Join(err, each.shutdown(ctx))
	}
	return err
}
