package bridge

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Span processors stand before the buffer, since they may hide what a span says: a span
// is not visible until their OnStart has returned, and enters the ring as their OnEnd
// leaves it.

// announce tells the processors that the span has started.
func (s *observedSpan) announce(ctx context.Context, processors []*processor) {
	reachedAll := true
	for _, p := range processors {
		reachedAll = p.onStart(ctx, s) && reachedAll
	}

	o := s.lock()
	if o == nil { // A processor has ended it.
		return
	}
	o.takeLastEdits()
	o.starting = false
	if reachedAll {
		o.show()
	} else {
		s.abandon(o)
	}
}

// abandon ends a span that started too late for a processor's OnStart, and stores nothing.
func (s *span) abandon(o *slot) {
	o.settle()
	s.endedView(o)
	if s.flags.IsSampled() {
		o.recorder.buffer.Drop(ring.Span)
	}
	o.endGeneration()
	o.release()
}

// closeObserved gives the processors a span that has ended, and then closes its slot.
func (s *span) closeObserved(o *slot, class ring.Class, processors []*processor) {
	r := o.recorder
	view := s.endedView(o)
	o.endGeneration()
	o.Unlock()

	var reachedAll, handedOn bool
	defer func() { // A processor may panic.
		o.Lock()
		if !view.StillShows(&o.parts.Parts) {
			o.applyEdits(view)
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

// applyEdits rewrites the record of an ended span with what processors have changed in its view.
func (o *slot) applyEdits(view *sdkspan.View) {
	if edited := o.edits.Apply(view, o.Record); edited != nil {
		o.Record, o.isStale = edited, true
	}
}

// endInAll calls OnEnd of the processors. It reports whether the span reached them all,
// and whether one that it reached exports.
func endInAll(processors []*processor, view *sdkspan.View) (reachedAll, handedOn bool) {
	reachedAll = true
	for _, p := range processors {
		reached := p.onEnd(view)
		reachedAll = reachedAll && reached
		handedOn = handedOn || reached && p.exports
	}
	return reachedAll, handedOn
}

// viewOf returns a copy of a settled record as processors see it.
func (s *span) viewOf(r record.Span) *sdkspan.View {
	view := sdkspan.NewView(r.Message(), &s.tracer.origin, sdkspan.FamilyOf(r))
	if s.observed != nil {
		view.KnownParent = s.observed.ended.KnownParent
	}
	return view
}

// endedView is [span.viewOf] for the span's last record. From then on, the span shows that.
func (s *span) endedView(o *slot) *sdkspan.View {
	r := record.Span(o.Record)
	if s.observed == nil {
		return s.viewOf(r)
	}
	view := &s.observed.ended
	if o.parts.areWhole && o.counts.Events+o.counts.Links == 0 {
		o.parts.Code = o.status
		view.ShowParts(r, &s.tracer.origin, &o.parts.Parts)
	} else {
		view.Show(r.Message(), &s.tracer.origin, sdkspan.FamilyOf(r))
	}
	return view
}

// newEditor limits values only as a Collector needs, since the SDK does not limit edits.
func (r *Recorder) newEditor() sdkspan.Editor {
	return sdkspan.Editor{Filter: r.config.filter, Depth: maxValueDepth}
}

// processLeftover gives the processors a span that an earlier run left. It returns the
// span as they leave it, or nil if it did not get through all of them.
func (r *Recorder) processLeftover(s record.Span, origin wire.Origin, isExported bool) record.Span {
	processors := r.provider.processors()
	if isExported {
		processors = slices.DeleteFunc(slices.Clone(processors), func(p *processor) bool { return p.exports })
	}
	if len(processors) == 0 {
		return s
	}
	defer func() {
		if p := recover(); p != nil { // The program does not know of this goroutine.
			go otel.Handle(fmt.Errorf("spanmark: a processor panicked over a span of an earlier run: %v", p))
		}
	}()
	view := sdkspan.NewView(s.Message(), sdkspan.DecodeOrigin(origin), sdkspan.FamilyOf(s))
	if reachedAll, _ := endInAll(processors, view); !reachedAll {
		return nil
	}
	editor := r.newEditor()
	if edited := editor.Apply(view, s); edited != nil {
		return edited
	}
	return s
}
