package functrace

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// A binding names the span for the calls at its level and deeper. Levels
// alternate: the gap before a call, where Bind can be, and then the call.
type binding struct {
	ctx   context.Context
	level int64
	// Once known, span is that of ctx or else of the binding before, or nil.
	span  trace.Span
	known bool
}

func levelOfGap(depth int64) int64  { return 2 * depth }
func levelOfCall(index int64) int64 { return 2*index + 1 }

// A Binding is what [Bind] did, and can be undone.
type Binding struct {
	previous context.Context
	level    int64
	bound    bool
}

// Bind names the span under which this goroutine's next calls are recorded. That
// holds until Unbind, the next Bind, or the end of the traced call in progress.
// A context without a span leaves them under that of the call in progress.
//
//	defer functrace.Bind(ctx).Unbind()
func Bind(ctx context.Context) Binding {
	t := ownTracer()
	b := Binding{level: levelOfGap(t.depth.Load()), bound: true}
	if n := len(t.bindings); n > 0 && t.bindings[n-1].level == b.level {
		b.previous = t.bindings[n-1].ctx
	}
	t.rebind(ctx, b.level)
	return b
}

// Unbind restores the binding from before. Call it in the function that called
// Bind, on the same goroutine.
func (b Binding) Unbind() {
	if t := existingTracer(); t != nil && b.bound && b.level <= levelOfGap(t.depth.Load()) {
		t.rebind(b.previous, b.level)
	}
}

func (t *tracer) rebind(ctx context.Context, level int64) {
	t.unbindFrom(level)
	if ctx != nil {
		t.bindings = append(t.bindings, binding{ctx: ctx, level: level})
	}
	t.releaseIfIdle()
}

func (t *tracer) unbindFrom(level int64) {
	for n := len(t.bindings) - 1; n >= 0 && t.bindings[n].level >= level; n-- {
		t.bindings[n] = binding{}
		t.bindings = t.bindings[:n]
	}
}

// boundSpan returns the span of the innermost binding that has one, or nil. To
// search a context costs more than a call, so it is put off until here.
func (t *tracer) boundSpan() (span trace.Span) {
	i := len(t.bindings)
	for i > 0 && span == nil {
		i--
		if t.bindings[i].known {
			span = t.bindings[i].span
			break
		}
		span = spanOf(t.bindings[i].ctx)
	}
	for ; i < len(t.bindings); i++ {
		t.bindings[i].span, t.bindings[i].known = span, true
	}
	return span
}

// spanOf survives a context that its function never used, such as a nil pointer.
func spanOf(ctx context.Context) trace.Span {
	defer func() { _ = recover() }()
	if span := trace.SpanFromContext(ctx); span.SpanContext().IsValid() {
		return span
	}
	return nil
}
