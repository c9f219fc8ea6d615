package bridge

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/spanoption"
)

type tracer struct {
	embedded.Tracer

	recorder *Recorder
	// origin is for processors, with the scope's attributes as they were recorded.
	origin sdkspan.Origin
	number uint32
}

var _ trace.Tracer = (*tracer)(nil)

// A start is what Start works out before the span has a record.
type start struct {
	record.SpanHead
	spanoption.Start
	ids record.IDs
	// state is nil if it is empty.
	state *trace.TraceState
	// followsParent says that the sampler would give the span its parent's decision, if it has a parent.
	followsParent bool
	// isParentOdd says that the parent is not valid, or may have another state than the span.
	isParentOdd bool
	// fromSampler are the attributes that the sampler adds.
	fromSampler []attribute.KeyValue
	// isForced says that the span is sampled without asking.
	isForced bool
}

// Start implements [trace.Tracer].
func (t *tracer) Start(
	ctx context.Context, name string, options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
	if ctx == nil {
		ctx = context.Background()
	}
	var begin start
	begin.Read(options, t.recorder.config.samplerReadsAttributes)
	return t.start(ctx, name, &begin)
}

func (t *tracer) start(ctx context.Context, name string, begin *start) (context.Context, trace.Span) {
	r, c := t.recorder, &t.recorder.config
	processors := r.provider.processors()
	own, other := spanIn(ctx)
	if own != nil && (len(processors) > 0 || c.hasExporter) {
		own.addChild()
	}
	if begin.Config.NewRoot() {
		own, other = nil, nil
	}
	begin.inherit(own, other)
	wasAskedOfParent := own != nil && own.tracer.recorder == r && !own.isForced
	begin.followsParent = c.samplerFollowsParent || c.samplerGoesByTrace && wasAskedOfParent
	isRecorded := begin.decide(ctx, c, name) || c.flight != nil

	var s *span
	if isRecorded && len(processors) > 0 {
		s = &newObservedSpan(begin, own, other).span
	} else {
		s = new(span)
	}
	s.tracer, s.state, s.flags, s.isForced = t, begin.state, begin.Flags, begin.isForced
	s.ids.Trace, s.ids.Span = begin.ids.Trace, begin.ids.Span
	if isRecorded {
		s.open(name, begin).show()
	} else {
		s.identify(nil)
	}
	if s.observed != nil {
		s.observed.announce(ctx, processors)
	}
	return s.under(ctx), s.asSeen()
}

// inherit takes the trace, its flags and its state from the parent.
func (b *start) inherit(own *span, other trace.Span) {
	switch {
	case own != nil:
		b.ids.Trace, b.Parent, b.ParentFlags, b.state = own.ids.Trace, own.ids.Span, own.flags, own.state
	case other != nil:
		sc := other.SpanContext()
		b.ids.Trace = sc.TraceID()
		b.Parent = sc.SpanID()
		b.ParentFlags = sc.TraceFlags()
		b.Remote = sc.IsRemote()
		b.setState(sc.TraceState())
	default:
		return
	}
	b.isParentOdd = b.Parent == trace.SpanID{} || b.ids.Trace == trace.TraceID{}
}

func (b *start) setState(state trace.TraceState) {
	if b.state = nil; state.Len() > 0 {
		b.state = new(state)
	}
}

// decide completes the trace id, and reports whether the sampler wants the span recorded.
func (b *start) decide(ctx context.Context, c *config, name string) bool {
	if b.Config.NewRoot() && (c.sampler != nil || c.ids != nil) {
		ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	}
	hasTrace := b.ids.Trace != trace.TraceID{}
	switch {
	case c.ids != nil && hasTrace:
		b.ids.Span = c.ids.NewSpanID(ctx, b.ids.Trace)
	case c.ids != nil:
		b.ids.Trace, b.ids.Span = c.ids.NewIDs(ctx)
	case !hasTrace:
		binary.LittleEndian.PutUint64(b.ids.Trace[:], max(rand.Uint64(), 1))
		binary.LittleEndian.PutUint64(b.ids.Trace[8:], rand.Uint64())
	}

	decision := sdktrace.RecordAndSample
	switch {
	case b.isForced:
	case b.followsParent && hasTrace && b.Parent != (trace.SpanID{}):
		if !b.ParentFlags.IsSampled() {
			decision = sdktrace.Drop
		}
	case c.sampler != nil:
		result := c.sampler.ShouldSample(sdktrace.SamplingParameters{
			ParentContext: ctx, TraceID: b.ids.Trace, Name: name,
			Kind: b.Config.SpanKind(), Attributes: b.Config.Attributes(), Links: b.Config.Links(),
		})
		decision, b.fromSampler = result.Decision, result.Attributes
		b.isParentOdd = b.isParentOdd || b.state != nil || result.Tracestate.Len() > 0
		b.setState(result.Tracestate)
	}
	b.Flags = b.ParentFlags.WithSampled(decision == sdktrace.RecordAndSample)
	return decision == sdktrace.RecordAndSample || decision == sdktrace.RecordOnly
}

// identify gives the span its id, unless a generator has.
func (s *span) identify(from *slot) {
	switch {
	case s.tracer.recorder.config.ids != nil:
	case from != nil:
		s.ids.Span = record.SpanID(from.newID())
	default:
		s.ids.Span = record.SpanID(max(rand.Uint64(), 1))
	}
}

// open starts the span's record, and returns its slot, locked.
func (s *span) open(name string, begin *start) *slot {
	goroutine := proc.Goroutine()
	now, head := clock.NowOn(goroutine), &begin.SpanHead
	head.Start, head.Goroutine, head.Scope = now.Unix(), goroutine, s.tracer.number
	head.Kind = trace.ValidateSpanKind(begin.Config.SpanKind())
	if at := begin.Config.Timestamp(); !at.IsZero() {
		head.Start = at.UnixNano()
	}
	o := s.tracer.recorder.openSpanSlot(now)
	s.slot, s.generation = o, o.generation()
	if s.observed != nil {
		o.starting = true
		o.parts.begin()
	}
	s.identify(o)
	o.Record = record.StartSpan(o.Record, &s.ids, head)
	o.addName(name)
	if s.state != nil {
		o.Record = wire.AppendText(o.Record, wire.SpanTraceState, s.state.String())
		o.parts.areWhole = false
	}
	for _, link := range begin.Config.Links() {
		o.addLink(link)
	}
	if len(begin.fromSampler) > 0 {
		o.addAttributes(begin.fromSampler)
	}
	for attrs := range begin.Attributes {
		o.addAttributes(attrs)
	}
	return o
}
