package bridge

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A span is an identity and a claim on a slot, which holds all else. Its fields
// do not change once Start has returned.
type span struct {
	embedded.Span

	tracer *tracer
	// slot is nil for a span that is not recorded. The span has ended when the
	// slot's generation is no longer its own.
	slot *slot
	// state is nil if it is empty.
	state *trace.TraceState
	// observed is nil unless span processors saw the span start.
	observed   *observedSpan
	ids        record.IDs
	generation uint32
	flags      trace.TraceFlags
	// isForced says that the span was sampled without asking.
	isForced bool
}

var _ trace.Span = (*span)(nil)

// lock returns the span's slot, locked, or nil if the span is not recording.
func (s *span) lock() *slot { return s.slot.lock(s.generation) }

func (s *span) TracerProvider() trace.TracerProvider { return &s.tracer.recorder.provider }

func (s *span) SpanContext() trace.SpanContext {
	var c trace.SpanContextConfig
	s.describe(&c)
	return trace.NewSpanContext(c)
}

// describe fills in a config that is zero.
func (s *span) describe(c *trace.SpanContextConfig) {
	c.TraceID = s.ids.Trace
	c.SpanID = s.ids.Span
	c.TraceFlags = s.flags
	if s.state != nil {
		c.TraceState = *s.state
	}
}

func (s *span) IsRecording() bool { return s.slot != nil && s.slot.generation() == s.generation }

func (s *span) addChild() {
	if o := s.lock(); o != nil {
		record.Span(o.Record).AddChild()
		o.view = nil
		o.Unlock()
	}
}

func (s *span) SetName(name string) {
	if o := s.lock(); o != nil {
		o.addName(name)
		o.show()
	}
}

func (s *span) SetStatus(code codes.Code, description string) {
	o := s.lock()
	if o == nil {
		return
	}
	if code != codes.Unset && code >= o.status {
		start := len(o.Record)
		o.Record, o.status = wire.AppendStatus(o.Record, code, o.fit(description)), code
		o.index.NoteStatus(o.Record, start)
		o.parts.areWhole = o.parts.areWhole && description == ""
	}
	o.show()
}

func (s *span) SetAttributes(attrs ...attribute.KeyValue) {
	if o := s.lock(); o != nil {
		o.addAttributes(attrs)
		o.show()
	}
}

func (s *span) AddLink(link trace.Link) {
	if o := s.lock(); o != nil {
		o.addLink(link)
		o.show()
	}
}

func (s *span) AddEvent(name string, options ...trace.EventOption) {
	switch {
	case s.slot == nil:
	case len(options) == 0:
		s.addEvent(name, untimed, nil)
	default:
		config := eventConfig(options)
		s.addEvent(name, config.Timestamp(), config.Attributes())
	}
}

// untimed stands for an event time that the caller did not give. Without it,
// package trace would read the system's clock, and not the span's.
var (
	untimed       = time.Unix(0, 0).In(time.FixedZone("untimed", 0))
	untimedOption = trace.WithTimestamp(untimed)
)

func eventConfig(options []trace.EventOption) trace.EventConfig {
	return trace.NewEventConfig(append(append(make([]trace.EventOption, 0, 4), untimedOption), options...)...)
}

func (s *span) addEvent(name string, at time.Time, attrs []attribute.KeyValue) {
	now := clock.Now()
	o := s.lock()
	if o == nil {
		return
	}
	unixNano := now.Monotonic + o.epoch
	if at != untimed {
		unixNano = at.UnixNano()
	}
	o.addEvent(name, unixNano, attrs)
	o.show()
}

func (s *span) RecordError(err error, options ...trace.EventOption) {
	if err == nil || !s.IsRecording() {
		return
	}
	config := eventConfig(options)
	s.addException(config.Timestamp(), config.Attributes(), reflect.TypeOf(err), errorText(err), config.StackTrace())
}

// errorText survives an Error method that panics, as that of a nil pointer does.
func errorText(err error) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprint(err) // Package fmt describes the panic.
		}
	}()
	return err.Error()
}

// addException lets the caller's attributes take the place of its own.
func (s *span) addException(at time.Time, attrs []attribute.KeyValue, t reflect.Type, message string, withStack bool) {
	typeName := t.String()
	if t.PkgPath() != "" || t.Name() != "" {
		typeName = t.PkgPath() + "." + t.Name()
	}
	own := []attribute.KeyValue{semconv.ExceptionType(typeName), semconv.ExceptionMessage(message)}
	if withStack {
		stack := make([]byte, 2048)
		own = append(own, semconv.ExceptionStacktrace(string(stack[:runtime.Stack(stack, false)])))
	}
	for _, kv := range own {
		if !slices.ContainsFunc(attrs, func(given attribute.KeyValue) bool { return given.Key == kv.Key }) {
			attrs = append(attrs, kv)
		}
	}
	s.addEvent(semconv.ExceptionEventName, at, attrs)
}

// End calls recover itself, since that works only in a deferred function.
func (s *span) End(options ...trace.SpanEndOption) {
	if s.slot == nil {
		return
	}
	var at time.Time
	var withStack bool
	if len(options) > 0 {
		config := trace.NewSpanEndConfig(options...)
		at, withStack = config.Timestamp(), config.StackTrace()
	}
	if !s.tracer.recorder.config.withoutPanics {
		if value := recover(); value != nil {
			s.addException(untimed, nil, reflect.TypeOf(value), fmt.Sprint(value), withStack)
			s.end(at)
			panic(value)
		}
	}
	s.end(at)
}

func (s *span) end(at time.Time) {
	goroutine := proc.Goroutine()
	r, now := s.tracer.recorder, clock.NowOn(goroutine)
	o := s.lock()
	if o == nil {
		return
	}
	if o.starting { // A processor ends the span in its OnStart.
		o.takeLastEdits()
	}
	end := now.Monotonic + o.epoch
	if !at.IsZero() {
		end = at.UnixNano()
	}
	if o.status == codes.Unset {
		o.Record = append(o.Record, byte(wire.SpanStatus), 0)
	}
	if o.isOverLimit {
		o.settle()
	} else if o.index.HasReplaced() {
		o.Record = o.index.Compact(o.Record)
	}
	ended := record.Span(o.Record)
	ended.SetEnd(end)
	ended.SetEndedOn(goroutine)

	class := ring.Span
	if !s.flags.IsSampled() {
		class = ring.Unsampled
	}
	var verdict verdict
	if r.keeping != nil {
		verdict = r.keeping.judge(s, ended, o.status)
	}
	processors := r.provider.processors()
	if s.observed == nil && len(processors) == 0 {
		o.close(class)
	} else {
		s.closeObserved(o, class, processors)
	}
	if verdict.mayKeep() {
		r.act(s.ids.Trace, verdict)
	}
}
