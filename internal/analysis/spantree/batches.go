package spantree

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Batches copies the given spans to batches of at most size spans each, with
// the scopes that hold their events' schemas. The caller owns the batches.
func Batches(spans iter.Seq[Span], size int) iter.Seq[ptrace.Traces] {
	return func(yield func(ptrace.Traces) bool) {
		b := newBatch()
		for s := range spans {
			s.CopyTo(b.spansOf(s.Resource(), s.Scope()).AppendEmpty())
			for e := range s.Events() {
				if scope := s.tree.TypeScope(e); scope != nil {
					b.spansOf(s.Resource(), scope)
				}
			}
			if b.count++; b.count >= size {
				if !yield(b.traces) {
					return
				}
				b = newBatch()
			}
		}
		if b.count > 0 {
			yield(b.traces)
		}
	}
}

type batch struct {
	traces    ptrace.Traces
	count     int
	resources map[*Resource]ptrace.ResourceSpans
	spans     map[origin]ptrace.SpanSlice
}

type origin struct {
	resource *Resource
	scope    *Scope
}

func newBatch() *batch {
	return &batch{traces: ptrace.NewTraces(), resources: map[*Resource]ptrace.ResourceSpans{}, spans: map[origin]ptrace.SpanSlice{}}
}

func (b *batch) spansOf(r *Resource, s *Scope) ptrace.SpanSlice {
	if spans, ok := b.spans[origin{r, s}]; ok {
		return spans
	}
	rs, ok := b.resources[r]
	if !ok {
		rs = b.traces.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl(r.SchemaURL)
		rs.Resource().SetDroppedAttributesCount(r.DroppedAttributes)
		r.Attributes.CopyTo(rs.Resource().Attributes())
		b.resources[r] = rs
	}
	ss := rs.ScopeSpans().AppendEmpty()
	ss.SetSchemaUrl(s.SchemaURL)
	ss.Scope().SetName(s.Name)
	ss.Scope().SetVersion(s.Version)
	ss.Scope().SetDroppedAttributesCount(s.DroppedAttributes)
	s.Attributes.CopyTo(ss.Scope().Attributes())
	b.spans[origin{r, s}] = ss.Spans()
	return ss.Spans()
}

// CopyTo fills dst, which is empty, with the span as it was given.
func (s Span) CopyTo(dst ptrace.Span) {
	r, details := s.record(), s.Details()
	dst.SetTraceID(s.TraceID())
	dst.SetSpanID(s.ID())
	dst.SetParentSpanID(s.ParentID())
	dst.SetName(s.Name())
	dst.SetKind(r.kind)
	dst.SetStartTimestamp(r.start)
	dst.SetEndTimestamp(r.end)
	dst.Status().SetCode(r.status)
	dst.Status().SetMessage(details.StatusMessage)
	dst.SetFlags(details.Flags)
	dst.TraceState().FromRaw(details.TraceState)
	dst.SetDroppedAttributesCount(details.DroppedAttributes)
	dst.SetDroppedEventsCount(details.DroppedEvents)
	dst.SetDroppedLinksCount(details.DroppedLinks)
	s.Attributes().CopyTo(dst.Attributes())
	for e := range s.Events() {
		event := dst.Events().AppendEmpty()
		event.SetTimestamp(e.Time)
		event.SetName(e.Name)
		event.SetDroppedAttributesCount(e.DroppedAttributes)
		e.Attributes.CopyTo(event.Attributes())
	}
	for l := range s.Links() {
		link := dst.Links().AppendEmpty()
		link.SetTraceID(l.TraceID)
		link.SetSpanID(l.SpanID)
		link.SetFlags(l.Flags)
		link.TraceState().FromRaw(l.TraceState)
		link.SetDroppedAttributesCount(l.DroppedAttributes)
		l.Attributes.CopyTo(link.Attributes())
	}
}
