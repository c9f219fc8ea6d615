package sdkspan

import (
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// An Origin is the scope and the resource of some spans.
type Origin struct {
	Scope    instrumentation.Scope
	Resource *resource.Resource
}

// A Family is what a record knows of a span that OTLP does not hold. Where it is not
// known, the span has no children, and its parent has the span's own flags.
type Family struct {
	Children    uint32
	ParentFlags trace.TraceFlags
	IsKnown     bool
}

// A View shows an OTLP Span message as a span of the SDK. It decodes the message once, when
// the first getter needs that. As with the SDK's spans, the lists that it returns are its
// own, so what one processor changes in them the next one sees.
//
// The exported fields must not change once a getter has been called.
type View struct {
	Blank
	// Message is nil if the view was assembled from parts.
	Message []byte
	Origin  *Origin
	// KnownParent, if set, stands for the parent that the message and Family give.
	KnownParent *trace.SpanContext
	Family      Family
	// IsOpen says that the span has no end yet. IsExported says that it counts as sampled.
	IsOpen, IsExported bool

	hasLentLists atomic.Bool
	once         sync.Once
	span         wire.Span
	// digest is that of the attributes as they were decoded, or zero.
	digest uint64
}

var _ sdktrace.ReadOnlySpan = (*View)(nil)

// NewView returns a view of a copy of a message.
func NewView(message []byte, origin *Origin, family Family) *View {
	v := new(View)
	v.Show(message, origin, family)
	return v
}

// Show is [NewView] for a view that is zero.
func (v *View) Show(message []byte, origin *Origin, family Family) {
	own := make([]byte, len(message))
	copy(own, message) // The compiler joins these two steps, which is quicker than slices.Clone.
	v.Blank, v.Message, v.Origin, v.Family = NewBlank(), own, origin, family
}

// ShowParts is [View.Show] for a record whose parts are known, and so need neither a copy nor decoding.
func (v *View) ShowParts(s record.Span, origin *Origin, parts *wire.Parts) {
	v.Blank, v.Origin, v.Family = NewBlank(), origin, FamilyOf(s)
	v.span.Assemble(s.Message(), s.Parent(), parts)
}

// StillShows reports true only if the view was assembled from the parts, and has no edits.
func (v *View) StillShows(parts *wire.Parts) bool {
	return v.Message == nil && (!v.hasLentLists.Load() || areIdentical(v.span.Attributes, parts.Attributes))
}

func (v *View) decoded() *wire.Span {
	if v.Message != nil {
		v.once.Do(v.decode)
	}
	return &v.span
}

func (v *View) decode() {
	_ = v.span.Decode(v.Message) // Recovery checks the spans that this process did not write.
	if !v.span.HasListValue() {  // The texts lie in the message, but a list's address may be used again.
		v.digest = digestOf(v.span.Attributes)
	}
}

// hasSameAttributes reports true only if no attribute has changed since it was decoded.
func (v *View) hasSameAttributes() bool {
	attrs := v.decoded().Attributes
	return v.digest != 0 && v.digest == digestOf(attrs)
}

func (v *View) lists() *wire.Span {
	v.hasLentLists.Store(true)
	return v.decoded()
}

// SpanContext implements [sdktrace.ReadOnlySpan], as the methods below do.
func (v *View) SpanContext() trace.SpanContext {
	context := v.decoded().Context().WithRemote(false)
	if v.IsExported {
		return context.WithTraceFlags(context.TraceFlags().WithSampled(true))
	}
	return context
}

// Parent gives a parent that is not known its child's trace state.
func (v *View) Parent() trace.SpanContext {
	if v.KnownParent != nil {
		return *v.KnownParent
	}
	s := v.decoded()
	context := s.Context()
	if !s.Parent.IsValid() && !context.IsRemote() {
		return trace.SpanContext{}
	}
	parent := context.WithSpanID(s.Parent)
	if v.Family.IsKnown && s.Parent.IsValid() {
		return parent.WithTraceFlags(v.Family.ParentFlags)
	}
	return parent
}

// EndTime is zero while the span is open.
func (v *View) EndTime() time.Time {
	if v.IsOpen {
		return time.Time{}
	}
	return v.decoded().End()
}

//revive:disable:exported These are the SDK's.

func (v *View) Name() string                                  { return v.decoded().Name }
func (v *View) SpanKind() trace.SpanKind                      { return v.decoded().Kind() }
func (v *View) StartTime() time.Time                          { return v.decoded().Start() }
func (v *View) Attributes() []attribute.KeyValue              { return v.lists().Attributes }
func (v *View) Links() []sdktrace.Link                        { return v.lists().Extras().Links }
func (v *View) Events() []sdktrace.Event                      { return v.lists().Extras().Events }
func (v *View) Status() sdktrace.Status                       { return v.decoded().Status() }
func (v *View) DroppedAttributes() int                        { return v.decoded().Extras().DroppedAttributes }
func (v *View) DroppedLinks() int                             { return v.decoded().Extras().DroppedLinks }
func (v *View) DroppedEvents() int                            { return v.decoded().Extras().DroppedEvents }
func (v *View) ChildSpanCount() int                           { return int(v.Family.Children) }
func (v *View) Resource() *resource.Resource                  { return v.Origin.Resource }
func (v *View) InstrumentationScope() instrumentation.Scope   { return v.Origin.Scope }
func (v *View) InstrumentationLibrary() instrumentation.Scope { return v.Origin.Scope }
