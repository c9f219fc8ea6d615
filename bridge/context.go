package bridge

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// A spanContext is a context with a span in it, which gives the span up quicker than that
// of [trace.ContextWithSpan]. The span does not point back, so whoever holds only the span
// keeps none of the context's values alive.
type spanContext struct {
	outer context.Context
	span  *span
}

var _ context.Context = (*spanContext)(nil)

func (c *spanContext) Deadline() (time.Time, bool) { return c.outer.Deadline() }
func (c *spanContext) Done() <-chan struct{}       { return c.outer.Done() }
func (c *spanContext) Err() error                  { return c.outer.Err() }

func (c *spanContext) Value(key any) any {
	if key == spanKey {
		return c.span.asSeen()
	}
	return c.outer.Value(key)
}

// String keeps package fmt out of the span's fields, which others write to.
func (c *spanContext) String() string {
	if outer, ok := c.outer.(fmt.Stringer); ok {
		return fmt.Sprintf("%s.WithSpan(%v)", outer, c.span.ids.Span)
	}
	return fmt.Sprintf("%T.WithSpan(%v)", c.outer, c.span.ids.Span)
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

// under returns a context that has the span, and all else of ctx.
func (s *span) under(ctx context.Context) context.Context {
	if spanKey == nil {
		return trace.ContextWithSpan(ctx, s.asSeen())
	}
	if parent, ok := ctx.(*spanContext); ok { // It adds only its span, so contexts need not pile up.
		ctx = parent.outer
	}
	return &spanContext{ctx, s}
}

// asSeen returns the span as the program has it.
func (s *span) asSeen() trace.Span {
	if s.observed != nil {
		return s.observed
	}
	return s
}

// spanIn returns the span of a context as one of a recorder's, as any other, or
// as neither.
func spanIn(ctx context.Context) (*span, trace.Span) {
	if c, ok := ctx.(*spanContext); ok {
		return c.span, nil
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
		return &observed.span, nil
	}
	other, _ = found.(trace.Span)
	return nil, other
}
