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
			b.add(s)
			if b.spanCount < size {
				continue
			}
			if !yield(b.traces) {
				return
			}
			b = newBatch()
		}
		if b.spanCount > 0 {
			yield(b.traces)
		}
	}
}

// A batch is pdata that is being filled. It has one entry for each resource, and
// within that one entry for each scope. The maps find those entries.
type batch struct {
	traces    ptrace.Traces
	spanCount int
	resources map[*Resource]ptrace.ResourceSpans
	scopes    map[resourceScope]ptrace.SpanSlice
}

type resourceScope struct {
	resource *Resource
	scope    *Scope
}

func newBatch() *batch {
	return &batch{
		traces:    ptrace.NewTraces(),
		resources: map[*Resource]ptrace.ResourceSpans{},
		scopes:    map[resourceScope]ptrace.SpanSlice{},
	}
}

func (b *batch) add(s Span) {
	spans := b.ensureScope(s.Resource(), s.Scope())
	s.CopyTo(spans.AppendEmpty())
	b.spanCount++
	for e := range s.Events() {
		schemaScope := s.tree.TypeScope(e)
		if schemaScope != nil {
			b.ensureScope(s.Resource(), schemaScope)
		}
	}
}

// ensureResource returns the batch's entry for a resource, and adds the entry if
// it is missing.
func (b *batch) ensureResource(r *Resource) ptrace.ResourceSpans {
	if rs, ok := b.resources[r]; ok {
		return rs
	}
	rs := b.traces.ResourceSpans().AppendEmpty()
	rs.SetSchemaUrl(r.SchemaURL)
	rs.Resource().SetDroppedAttributesCount(r.DroppedAttributes)
	r.Attributes.CopyTo(rs.Resource().Attributes())
	if r.hostNumber != 0 {
		rs.Resource().Attributes().PutInt(KeyHostNumber, r.hostNumber)
	}
	b.resources[r] = rs
	return rs
}

// ensureScope returns the spans of the batch's entry for a scope under a resource,
// and adds the entry if it is missing.
func (b *batch) ensureScope(r *Resource, s *Scope) ptrace.SpanSlice {
	key := resourceScope{r, s}
	if spans, ok := b.scopes[key]; ok {
		return spans
	}
	rs := b.ensureResource(r)
	ss := rs.ScopeSpans().AppendEmpty()
	ss.SetSchemaUrl(s.SchemaURL)
	ss.Scope().SetName(s.Name)
	ss.Scope().SetVersion(s.Version)
	ss.Scope().SetDroppedAttributesCount(s.DroppedAttributes)
	s.Attributes.CopyTo(ss.Scope().Attributes())
	b.scopes[key] = ss.Spans()
	return ss.Spans()
}

// CopyTo fills dst, which must be empty, with the span as it was given.
func (s Span) CopyTo(dst ptrace.Span) {
	stored := s.stored()
	details := s.Details()
	dst.SetTraceID(s.TraceID())
	dst.SetSpanID(s.ID())
	dst.SetParentSpanID(s.ParentID())
	dst.SetName(s.Name())
	dst.SetKind(stored.kind)
	dst.SetStartTimestamp(stored.start)
	dst.SetEndTimestamp(stored.end)
	dst.Status().SetCode(stored.status)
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
