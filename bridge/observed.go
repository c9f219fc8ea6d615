package bridge

import (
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
	span
	// The span's own methods are one level higher than those of Blank, so they win.
	sdkspan.Blank

	// These are the parent's, unless ended has a KnownParent. Its trace and state are the span's own.
	parentID       trace.SpanID
	parentFlags    trace.TraceFlags
	isParentRemote bool
	// ended is what processors get in OnEnd. But for its KnownParent, it is filled in with the
	// slot locked, before the slot's generation ends.
	ended sdkspan.View
}

var _ sdktrace.ReadWriteSpan = (*observedSpan)(nil)

// newObservedSpan returns a span that is yet to be opened. Its parent is own, other or none.
func newObservedSpan(begin *start, own *span, other trace.Span) *observedSpan {
	s := &observedSpan{
		Blank: sdkspan.NewBlank(), parentID: begin.Parent, parentFlags: begin.ParentFlags, isParentRemote: begin.Remote,
	}
	s.observed = s
	if begin.isParentOdd && own != nil {
		s.ended.KnownParent = new(own.SpanContext())
	} else if begin.isParentOdd && other != nil {
		s.ended.KnownParent = new(other.SpanContext())
	}
	return s
}

func (s *observedSpan) Parent() trace.SpanContext {
	switch {
	case s.ended.KnownParent != nil:
		return *s.ended.KnownParent
	case !s.parentID.IsValid():
		return trace.SpanContext{}
	}
	parent := trace.SpanContextConfig{}
	s.describe(&parent)
	parent.SpanID, parent.TraceFlags, parent.Remote = s.parentID, s.parentFlags, s.isParentRemote
	return trace.NewSpanContext(parent)
}

// view returns the span as it is now.
func (s *observedSpan) view() *sdkspan.View {
	o := s.lock()
	if o == nil {
		return &s.ended
	}
	defer o.Unlock()
	if o.view != nil {
		return o.view
	}
	o.takeEdits()
	current := record.Span(o.Record)
	if o.isUnsettled() {
		current, _ = new(record.Settler).Append(nil, current, o.recorder.countLimits())
	}
	o.view = s.viewOf(current)
	o.view.IsOpen = true
	if o.starting {
		o.lent = append(o.lent, o.view)
	}
	return o.view
}

// takeEdits rewrites the record with what has been edited in the views that were lent.
func (o *slot) takeEdits() {
	for _, view := range o.lent {
		if o.edits.HasEdits(view) {
			o.settle()
			o.Record, o.view = o.edits.Apply(view, o.Record), nil
			o.index.Rebuild(o.Record)
		}
	}
}

// takeLastEdits is [slot.takeEdits], after which the views that were lent are forgotten.
func (o *slot) takeLastEdits() {
	if o.lent != nil {
		o.takeEdits()
		o.lent = nil
	}
}

func (s *observedSpan) Name() string                                { return s.view().Name() }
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
func (s *observedSpan) Resource() *resource.Resource                { return s.tracer.origin.Resource }
func (s *observedSpan) InstrumentationScope() instrumentation.Scope { return s.tracer.origin.Scope }

func (s *observedSpan) InstrumentationLibrary() instrumentation.Scope { return s.tracer.origin.Scope }
