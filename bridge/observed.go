package bridge

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An observedSpan is a span that started under span processors, as they and the
// program see it. What they write goes to the span, and what they read is
// decoded from its record.
type observedSpan struct {
	*span
	// The span's own methods are one level higher than those of Blank, so they win.
	sdkspan.Blank

	parent trace.SpanContext
	// ended is the record, once the span has left its slot.
	ended atomic.Pointer[record.Span]
}

var _ sdktrace.ReadWriteSpan = (*observedSpan)(nil)

// An observedContext is a [spanContext] that holds the observed span.
type observedContext struct{ *spanContext }

func (c observedContext) Value(key any) any {
	if key == spanKey {
		return c.observed
	}
	return c.outer.Value(key)
}

// announce tells the processors that the span has started, and returns what Start does.
func (s *span) announce(
	ctx context.Context, processors []*processor, own *span, other trace.Span,
) (context.Context, trace.Span) {
	s.observed = &observedSpan{span: s, Blank: sdkspan.NewBlank()}
	if own != nil {
		s.observed.parent = own.SpanContext()
	} else if other != nil {
		s.observed.parent = other.SpanContext()
	}
	for _, p := range processors {
		p.onStart(ctx, s.observed)
	}
	if spanKey == nil {
		return trace.ContextWithSpan(s.outer, s.observed), s.observed
	}
	return observedContext{(*spanContext)(s)}, s.observed
}

// closeObserved closes the span's slot, and tells the processors.
func (s *span) closeObserved(o *slot, class ring.Class, processors []*processor) {
	ended := record.Span(slices.Clone(o.Record))
	if s.observed != nil {
		s.observed.ended.Store(&ended)
	}
	o.close(class)
	view := s.decode(ended, true)
	for _, p := range processors {
		p.onEnd(view)
	}
}

func (s *span) decode(r record.Span, ended bool) sdktrace.ReadOnlySpan {
	data, err := sdkspan.Decode(r.Message(), s.tracer.scope, s.tracer.recorder.config.resource)
	if err != nil {
		otel.Handle(err)
	}
	data.Children = r.Children()
	if s.observed != nil {
		data.ParentContext = s.observed.parent
	} else if data.ParentContext.HasSpanID() {
		data.ParentContext = data.ParentContext.WithTraceFlags(r.ParentFlags())
	}
	if !ended {
		data.End = time.Time{}
	}
	return data.ReadOnly()
}

func (s *observedSpan) view() sdktrace.ReadOnlySpan {
	o := s.lock()
	if o == nil {
		return s.decode(*s.ended.Load(), true)
	}
	settled, _ := new(record.Settler).Append(nil, o.Record, s.tracer.recorder.countLimits())
	o.Unlock()
	return s.decode(settled, false)
}

func (s *observedSpan) Name() string                                { return s.view().Name() }
func (s *observedSpan) Parent() trace.SpanContext                   { return s.parent }
func (s *observedSpan) SpanKind() trace.SpanKind                    { return s.view().SpanKind() }
func (s *observedSpan) StartTime() time.Time                        { return s.view().StartTime() }
func (s *observedSpan) EndTime() time.Time                          { return s.view().EndTime() }
func (s *observedSpan) Attributes() []attribute.KeyValue            { return s.view().Attributes() }
func (s *observedSpan) Links() []sdktrace.Link                      { return s.view().Links() }
func (s *observedSpan) Events() []sdktrace.Event                    { return s.view().Events() }
func (s *observedSpan) Status() sdktrace.Status                     { return s.view().Status() }
func (s *observedSpan) DroppedAttributes() int                      { return s.view().DroppedAttributes() }
func (s *observedSpan) DroppedLinks() int                           { return s.view().DroppedLinks() }
func (s *observedSpan) DroppedEvents() int                          { return s.view().DroppedEvents() }
func (s *observedSpan) ChildSpanCount() int                         { return s.view().ChildSpanCount() }
func (s *observedSpan) Resource() *resource.Resource                { return s.tracer.recorder.config.resource }
func (s *observedSpan) InstrumentationScope() instrumentation.Scope { return s.tracer.scope }

func (s *observedSpan) InstrumentationLibrary() instrumentation.Scope { return s.tracer.scope }
