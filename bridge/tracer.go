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
	s := &span{tracer: t}
	processors := r.provider.processors()
	own, other := spanIn(ctx)
	if own != nil && (len(processors) > 0 || c.hasExporter) {
		own.addChild()
	}
	if begin.Config.NewRoot() {
		own, other = nil, nil
	}
	s.inherit(own, other, &begin.SpanHead)

	switch {
	case !s.decide(ctx, name, begin) && c.flight == nil:
		s.identify(nil)
	case len(processors) == 0:
		s.open(name, begin).show()
	default:
		o := s.open(name, begin)
		o.starting = true
		o.show()
		s.announce(ctx, processors, own, other)
	}
	return s.under(ctx), s.asSeen()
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

// decide completes the trace id, and reports whether the sampler wants the span recorded.
func (s *span) decide(ctx context.Context, name string, begin *start) bool {
	c := &s.tracer.recorder.config
	if begin.Config.NewRoot() && (c.sampler != nil || c.ids != nil) {
		ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	}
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
	switch {
	case begin.isForced:
	case c.samplerFollowsParent && hasTrace && begin.Parent != (trace.SpanID{}):
		if !begin.ParentFlags.IsSampled() {
			decision = sdktrace.Drop
		}
	case c.sampler != nil:
		result := c.sampler.ShouldSample(sdktrace.SamplingParameters{
			ParentContext: ctx, TraceID: s.ids.Trace, Name: name,
			Kind: begin.Config.SpanKind(), Attributes: begin.Config.Attributes(), Links: begin.Config.Links(),
		})
		decision, begin.fromSampler = result.Decision, result.Attributes
		s.setState(result.Tracestate)
	}
	s.flags = begin.ParentFlags.WithSampled(decision == sdktrace.RecordAndSample)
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
	now, head := clock.Now(), &begin.SpanHead
	head.Start, head.Goroutine, head.Flags, head.Scope = now.Unix(), proc.Goroutine(), s.flags, s.tracer.number
	head.Kind = trace.ValidateSpanKind(begin.Config.SpanKind())
	if at := begin.Config.Timestamp(); !at.IsZero() {
		head.Start = at.UnixNano()
	}
	o := s.tracer.recorder.openSlot(now)
	s.slot, s.generation = o, o.generation()
	s.identify(o)
	o.Record = record.StartSpan(o.Record, &s.ids, head)
	o.addName(name)
	if s.state != nil {
		o.Record = wire.AppendText(o.Record, wire.SpanTraceState, s.state.String())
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
