package bridge

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/spanoption"
)

type tracer struct {
	embedded.Tracer

	recorder *Recorder
	// scope is for processors, with its attributes as they were recorded.
	scope  instrumentation.Scope
	number uint32
}

var _ trace.Tracer = (*tracer)(nil)

// A start is what Start works out before the span has a record.
type start struct {
	record.SpanHead
	// options is nil if there were none.
	options *trace.SpanConfig
	// given are the options' attributes, and decided the sampler's.
	given, decided []attribute.KeyValue
}

// Start implements [trace.Tracer].
func (t *tracer) Start(
	ctx context.Context, name string, options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
	// The commonest span needs no decision: it is the child of a sampled one.
	parent, ok := ctx.(*spanContext)
	if ok && parent.flags.IsSampled() && parent.state == nil && t.recorder.provider.plain.Load() {
		if attrs, only := spanoption.OnlyAttributes(options); only {
			s := t.startChild((*span)(parent), name, attrs)
			return (*spanContext)(s), s
		}
	}
	return t.start(ctx, name, options)
}

// startChild does what start would, with few calls.
func (t *tracer) startChild(parent *span, name string, attrs []attribute.KeyValue) *span {
	s := &span{outer: parent.outer, tracer: t, flags: parent.flags}
	now := clock.Now()
	o := t.recorder.openSlot(now)
	s.slot, s.generation, s.ids.Trace, s.ids.Span = o, o.generation, parent.ids.Trace, record.SpanID(o.newID())
	var head record.SpanHead
	head.Parent, head.Flags, head.ParentFlags = parent.ids.Span, s.flags, s.flags
	head.Start, head.Goroutine, head.Scope, head.Kind = now.Unix(), proc.Goroutine(), t.number, trace.SpanKindInternal
	o.Record = record.StartSpan(o.Record, &s.ids, &head)
	o.addName(name)
	if len(attrs) > 0 {
		o.addAttributes(attrs)
	}
	o.show()
	return s
}

func (t *tracer) start(
	ctx context.Context, name string, options []trace.SpanStartOption,
) (context.Context, trace.Span) {
	if ctx == nil {
		ctx = context.Background()
	}
	r := t.recorder
	s := &span{outer: ctx, tracer: t}
	switch c := ctx.(type) { // The parent adds only itself, so contexts need not pile up.
	case *spanContext:
		s.outer = c.outer
	case observedContext:
		s.outer = c.outer
	}
	given := ctx
	var begin start
	begin.Scope, begin.Kind = t.number, trace.SpanKindInternal
	if len(options) > 0 {
		var config trace.SpanConfig
		begin.given = spanoption.Start(&config, options)
		begin.options, begin.Kind = &config, trace.ValidateSpanKind(config.SpanKind())
	}
	processors := r.provider.processors()
	own, other := spanIn(ctx)
	if own != nil && (len(processors) > 0 || r.config.hasExporter) {
		own.addChild()
	}
	if begin.options != nil && begin.options.NewRoot() {
		own, other = nil, nil
		if r.config.sampler != nil || r.config.ids != nil {
			ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
		}
	}
	s.inherit(own, other, &begin.SpanHead)
	decision := s.decide(ctx, name, &begin)
	if decision == sdktrace.Drop && r.config.flight == nil {
		s.identify(nil)
		return s.context(), s
	}
	s.open(name, &begin, len(processors) > 0)
	if len(processors) > 0 {
		return s.announce(given, processors, own, other)
	}
	return s.context(), s
}

// inherit takes the trace, its flags and its state from the parent.
func (s *span) inherit(own *span, other trace.Span, head *record.SpanHead) {
	switch {
	case own != nil:
		s.ids.Trace, head.Parent, head.ParentFlags, s.state = own.ids.Trace, own.ids.Span, own.flags, own.state
	case other != nil:
		sc := other.SpanContext()
		s.ids.Trace = sc.TraceID()
		head.Parent = sc.SpanID()
		head.ParentFlags = sc.TraceFlags()
		head.Remote = sc.IsRemote()
		s.setState(sc.TraceState())
	}
}

func (s *span) setState(state trace.TraceState) {
	if s.state = nil; state.Len() > 0 {
		s.state = new(state)
	}
}

// decide completes the trace id, and asks the sampler.
func (s *span) decide(ctx context.Context, name string, begin *start) sdktrace.SamplingDecision {
	c := &s.tracer.recorder.config
	hasTrace := s.ids.Trace != trace.TraceID{}
	switch {
	case c.ids != nil && hasTrace:
		s.ids.Span = c.ids.NewSpanID(ctx, s.ids.Trace)
	case c.ids != nil:
		s.ids.Trace, s.ids.Span = c.ids.NewIDs(ctx)
	case !hasTrace:
		binary.LittleEndian.PutUint64(s.ids.Trace[:], max(rand.Uint64(), 1))
		binary.LittleEndian.PutUint64(s.ids.Trace[8:], rand.Uint64())
	}
	decision := sdktrace.RecordAndSample
	if c.sampler != nil {
		p := sdktrace.SamplingParameters{ParentContext: ctx, TraceID: s.ids.Trace, Name: name}
		if o := begin.options; o != nil {
			p.Kind, p.Attributes, p.Links = o.SpanKind(), begin.given, o.Links()
		}
		result := c.sampler.ShouldSample(p)
		decision, begin.decided = result.Decision, result.Attributes
		s.setState(result.Tracestate)
	} else if hasTrace && begin.Parent != (trace.SpanID{}) && !begin.ParentFlags.IsSampled() {
		decision = sdktrace.Drop
	}
	if decision > sdktrace.RecordAndSample {
		decision = sdktrace.Drop
	}
	s.flags = begin.ParentFlags.WithSampled(decision == sdktrace.RecordAndSample)
	return decision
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

// open starts the span's record. hasProcessors keeps it out of sight until they have seen it.
func (s *span) open(name string, begin *start, hasProcessors bool) {
	r, now := s.tracer.recorder, clock.Now()
	begin.Start, begin.Goroutine, begin.Flags = now.Unix(), proc.Goroutine(), s.flags
	if begin.options != nil && !begin.options.Timestamp().IsZero() {
		begin.Start = begin.options.Timestamp().UnixNano()
	}
	o := r.openSlot(now)
	s.slot, s.generation = o, o.generation
	o.starting = hasProcessors
	s.identify(o)
	o.Record = record.StartSpan(o.Record, &s.ids, &begin.SpanHead)
	o.addName(name)
	if s.state != nil {
		o.Record = wire.AppendText(o.Record, wire.SpanTraceState, s.state.String())
	}
	if len(begin.decided) > 0 {
		o.addAttributes(begin.decided)
	}
	if begin.options != nil {
		for _, link := range begin.options.Links() {
			o.addLink(link)
		}
		o.addAttributes(begin.given)
	}
	o.show()
}
