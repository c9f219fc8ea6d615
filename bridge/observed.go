package bridge

import (
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// An observedSpan is a span that started under span processors, as they and the
// program see it. What they write goes to the span, and what they read is
// decoded from its record.
type observedSpan struct {
	*span
	// The span's own methods are one level higher than those of Blank, so they win.
	sdkspan.Blank

	parent trace.SpanContext
	// ended is what processors get in OnEnd, once the span has ended.
	ended atomic.Pointer[sdkspan.Data]
	// lent has the loans until Start returns. The slot's lock guards it.
	lent []loan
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

// view returns the span as it is now.
func (s *observedSpan) view() sdktrace.ReadOnlySpan {
	o := s.lock()
	if o == nil {
		return s.ended.Load().ReadOnly()
	}
	defer o.Unlock()
	return s.decodeOpen(o).ReadOnly()
}

func (s *observedSpan) decodeOpen(o *slot) *sdkspan.Data {
	settled, _ := new(record.Settler).Append(nil, o.Record, o.recorder.countLimits())
	data := s.decode(settled)
	data.End = time.Time{}
	return data
}

// A loan is a view whose lists a processor has got in its OnStart, and may edit.
type loan struct {
	view   *sdkspan.Data
	before sdkspan.Lists
}

// lend is view for a caller that gets one of the span's lists.
func (s *observedSpan) lend() sdktrace.ReadOnlySpan {
	s.takeEdits()
	o := s.lock()
	if o == nil {
		return s.ended.Load().ReadOnly()
	}
	defer o.Unlock()
	view := s.decodeOpen(o)
	if o.starting {
		s.lent = append(s.lent, loan{view, view.CopyLists()})
	}
	return view.ReadOnly()
}

// takeEdits rewrites the record with what has been edited in the views that were lent.
func (s *observedSpan) takeEdits() {
	o := s.lock()
	if o == nil {
		return
	}
	defer o.Unlock()
	c := &o.recorder.config
	for i, l := range s.lent {
		if !l.view.IsEditedSince(l.before) {
			continue
		}
		o.settle()
		edited := s.decode(o.Record)
		edited.TakeEdits(l.view, l.before)
		o.Record = edited.WithLists(o.Record, c.filter, maxValueDepth)
		o.unsettled, o.mayRepeatKey = true, true
		s.lent[i].before = l.view.CopyLists()
	}
}

func (s *observedSpan) Name() string                                { return s.view().Name() }
func (s *observedSpan) Parent() trace.SpanContext                   { return s.parent }
func (s *observedSpan) SpanKind() trace.SpanKind                    { return s.view().SpanKind() }
func (s *observedSpan) StartTime() time.Time                        { return s.view().StartTime() }
func (s *observedSpan) EndTime() time.Time                          { return s.view().EndTime() }
func (s *observedSpan) Attributes() []attribute.KeyValue            { return s.lend().Attributes() }
func (s *observedSpan) Links() []sdktrace.Link                      { return s.lend().Links() }
func (s *observedSpan) Events() []sdktrace.Event                    { return s.lend().Events() }
func (s *observedSpan) Status() sdktrace.Status                     { return s.view().Status() }
func (s *observedSpan) DroppedAttributes() int                      { return s.view().DroppedAttributes() }
func (s *observedSpan) DroppedLinks() int                           { return s.view().DroppedLinks() }
func (s *observedSpan) DroppedEvents() int                          { return s.view().DroppedEvents() }
func (s *observedSpan) ChildSpanCount() int                         { return s.view().ChildSpanCount() }
func (s *observedSpan) Resource() *resource.Resource                { return s.tracer.recorder.config.resource }
func (s *observedSpan) InstrumentationScope() instrumentation.Scope { return s.tracer.scope }

func (s *observedSpan) InstrumentationLibrary() instrumentation.Scope { return s.tracer.scope }
