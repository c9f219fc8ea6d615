package bridge

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Span processors stand before the buffer, since they may hide what a span says: a span
// is not visible until their OnStart has returned, and enters the ring as their OnEnd
// leaves it.

// announce tells the processors that the span has started, and returns what Start does.
func (s *span) announce(
	ctx context.Context, processors []*processor, own *span, other trace.Span,
) (context.Context, trace.Span) {
	observed := &observedSpan{span: s, Blank: sdkspan.NewBlank()}
	s.observed = observed
	if own != nil {
		observed.parent = own.SpanContext()
	} else if other != nil {
		observed.parent = other.SpanContext()
	}
	reachedAll := true
	for _, p := range processors {
		reachedAll = p.onStart(ctx, observed) && reachedAll
		observed.takeEdits()
	}

	if o := s.lock(); o != nil {
		o.starting, observed.lent = false, nil
		if reachedAll {
			o.show()
		} else {
			s.abandon(o)
		}
	}
	if spanKey == nil {
		return trace.ContextWithSpan(s.outer, observed), observed
	}
	return observedContext{(*spanContext)(s)}, observed
}

// abandon ends a span that started too late for a processor's OnStart, and stores nothing.
func (s *span) abandon(o *slot) {
	o.settle()
	s.observed.ended.Store(s.decode(o.Record))
	if s.flags.IsSampled() {
		o.recorder.unprocessed.Add(ring.Counts{Spans: 1})
	}
	o.generation++
	o.release()
}

// closeObserved gives the processors a span that has ended, and then closes its slot.
func (s *span) closeObserved(o *slot, class ring.Class, processors []*processor) {
	r := o.recorder
	view := s.decode(o.Record)
	if s.observed != nil {
		s.observed.ended.Store(view)
	}
	o.generation++
	o.Unlock()

	before := view.CopyLists()
	var reachedAll, handedOn bool
	defer func() { // A processor may panic.
		o.Lock()
		if view.IsEditedSince(before) {
			o.Record = view.WithLists(o.Record, r.config.filter, maxValueDepth)
			o.isStale = true
		}
		if handedOn && class == ring.Span {
			record.Span(o.Record).SetHandedOn()
		}
		if !reachedAll {
			// This run does not export it. The next one has processors to give it to.
			record.Span(o.Record).SetUnprocessed()
			r.unprocessed.Add(class.Counts())
			class = ring.Unsampled
		}
		o.close(class)
	}()
	reachedAll, handedOn = endInAll(processors, view)
}

// endInAll calls OnEnd of the processors. It reports whether the span reached them all,
// and whether one that it reached exports.
func endInAll(processors []*processor, view *sdkspan.Data) (reachedAll, handedOn bool) {
	readOnly := view.ReadOnly()
	reachedAll = true
	for _, p := range processors {
		reached := p.onEnd(readOnly)
		reachedAll = reachedAll && reached
		handedOn = handedOn || reached && p.exports
	}
	return reachedAll, handedOn
}

// decode returns a settled record as processors see it.
func (s *span) decode(r record.Span) *sdkspan.Data {
	data, err := sdkspan.Decode(r.Message(), s.tracer.scope, s.tracer.recorder.config.resource)
	if err != nil {
		go otel.Handle(err) // The slot may be locked.
	}
	data.SetFamily(r.Children(), r.ParentFlags())
	if s.observed != nil {
		data.ParentContext = s.observed.parent
	}
	return &data
}

// processLeftover gives the processors a span that an earlier run left. It returns the
// span as they leave it, or nil if it did not get through all of them.
func (r *Recorder) processLeftover(s record.Span, origin wire.Origin) (left record.Span) {
	processors := r.provider.processors()
	if len(processors) == 0 {
		return s
	}
	defer func() {
		if p := recover(); p != nil { // The program does not know of this goroutine.
			go otel.Handle(fmt.Errorf("spanmark: a processor panicked over a span of an earlier run: %v", p))
		}
	}()
	// Where one of these is damaged, the span goes on with the rest.
	resource, _ := sdkspan.DecodeResource([]byte(origin.Resource))
	scope, _ := sdkspan.DecodeScope([]byte(origin.Scope))
	view, _ := sdkspan.Decode(s.Message(), scope, resource)
	view.SetFamily(s.Children(), s.ParentFlags())

	before := view.CopyLists()
	if reachedAll, _ := endInAll(processors, &view); !reachedAll {
		return nil
	}
	if !view.IsEditedSince(before) {
		return s
	}
	return slices.Clip(view.WithLists(s, r.config.filter, maxValueDepth))
}
