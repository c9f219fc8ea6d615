package bridge

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// A spanContext is a span in the role of the context that holds it, which saves
// the allocation of [trace.ContextWithSpan].
type spanContext span

var _ context.Context = (*spanContext)(nil)

func (c *spanContext) Deadline() (time.Time, bool) { return c.outer.Deadline() }
func (c *spanContext) Done() <-chan struct{}       { return c.outer.Done() }
func (c *spanContext) Err() error                  { return c.outer.Err() }

func (c *spanContext) Value(key any) any {
	if key == spanKey {
		return (*span)(c)
	}
	return c.outer.Value(key)
}

// String keeps package fmt out of the span's fields, which others write to.
func (c *spanContext) String() string {
	if outer, ok := c.outer.(fmt.Stringer); ok {
		return fmt.Sprintf("%s.WithSpan(%v)", outer, c.ids.Span)
	}
	return fmt.Sprintf("%T.WithSpan(%v)", c.outer, c.ids.Span)
}

// spanKey is the key under which package trace looks for a context's span, or
// nil if it does not look in the way that spanContext relies on.
var spanKey = findSpanKey()

type keyProbe struct {
	context.Context
	keys   []any
	answer *span
}

func (p *keyProbe) Value(key any) any {
	p.keys = append(p.keys, key)
	return p.answer
}

func findSpanKey() any {
	probe := &keyProbe{Context: context.Background(), answer: new(span)}
	found := trace.SpanFromContext(probe)
	if len(probe.keys) != 1 || found != trace.Span(probe.answer) ||
		trace.ContextWithSpan(context.Background(), found).Value(probe.keys[0]) != any(found) {
		return nil
	}
	return probe.keys[0]
}

func (s *span) context() context.Context {
	if spanKey == nil {
		return trace.ContextWithSpan(s.outer, s)
	}
	return (*spanContext)(s)
}

// spanIn returns the span of a context as one of a recorder's, as any other, or
// as neither.
func spanIn(ctx context.Context) (*span, trace.Span) {
	if c, ok := ctx.(*spanContext); ok {
		return (*span)(c), nil
	}
	return lookUpSpan(ctx)
}

func lookUpSpan(ctx context.Context) (own *span, other trace.Span) {
	var found any
	switch {
	case ctx == nil:
	case spanKey == nil:
		found = trace.SpanFromContext(ctx)
	default:
		found = ctx.Value(spanKey)
	}
	if own, ok := found.(*span); ok || found == nil {
		return own, nil
	}
	if observed, ok := found.(*observedSpan); ok {
		return observed.span, nil
	}
	other, _ = found.(trace.Span)
	return nil, other
}
