package explain

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// A LinkIndex remembers what it takes to name linked traces, also those that a filter
// drops: the names of traces and spans, and the links between traces. The zero value is ready,
// and a nil one knows of no trace.
type LinkIndex struct {
	// HideServices and HideInName are for spans that are yet to be redacted. HideInName, if
	// set, returns the name of a span as it may be shown.
	HideServices bool
	HideInName   func(name string, at redact.Place) string

	titles map[pcommon.TraceID]title
	// incoming has the links to each trace from others.
	incoming map[pcommon.TraceID][]incomingLink
	spans    spanNames
}

// A title is a trace's root or, as long as none has been seen, its earliest span.
type title struct {
	operation
	span   pcommon.SpanID
	start  pcommon.Timestamp
	isRoot bool
}

type incomingLink struct {
	from pcommon.TraceID
	to   pcommon.SpanID
}

// Add notes the spans of a batch.
func (x *LinkIndex) Add(td ptrace.Traces) {
	if x.titles == nil {
		x.titles = map[pcommon.TraceID]title{}
		x.incoming = map[pcommon.TraceID][]incomingLink{}
	}
	for _, rs := range td.ResourceSpans().All() {
		var service string
		if v, ok := rs.Resource().Attributes().Get("service.name"); ok {
			service = v.AsString()
		}
		for _, ss := range rs.ScopeSpans().All() {
			for _, s := range ss.Spans().All() {
				x.addSpan(cmp.Or(service, spantree.UnknownService), s)
			}
		}
	}
}

func (x *LinkIndex) addSpan(service string, s ptrace.Span) {
	own := title{operation{service, s.Name()}, s.SpanID(), s.StartTimestamp(), s.ParentSpanID().IsEmpty()}
	x.spans.add(s)
	if x.HideServices {
		own.service = redact.Text
	}
	best, known := x.titles[s.TraceID()]
	if !known || own.isRoot && !best.isRoot || own.isRoot == best.isRoot && own.start < best.start {
		x.titles[s.TraceID()] = own
	}
	for _, link := range s.Links().All() {
		if to := link.TraceID(); to != s.TraceID() {
			x.incoming[to] = append(x.incoming[to], incomingLink{s.TraceID(), link.SpanID()})
		}
	}
}

// A LinkedTrace is another trace that a trace links to, or that links to it.
type LinkedTrace struct {
	ID pcommon.TraceID
	// Service and Name are those of its root. They are empty unless InInput.
	Service, Name string
	InInput       bool
	// Incoming says that the link is in the other trace.
	Incoming bool
	// Via is the name of the span at this trace's end of the link, if that span is known.
	Via string
}

// Describe returns what is known of a trace that is linked to.
func (x *LinkIndex) Describe(id pcommon.TraceID) LinkedTrace {
	if x == nil {
		return LinkedTrace{ID: id}
	}
	t, known := x.titles[id]
	if known && x.HideInName != nil {
		t.name = x.HideInName(t.name, redact.Place{Trace: id, Span: t.span})
	}
	return LinkedTrace{ID: id, Service: t.service, Name: t.name, InInput: known}
}

// Linked returns the traces that one is linked with, each once in a direction. Those
// in the input come first.
func (x *LinkIndex) Linked(trace spantree.Trace) []LinkedTrace {
	var present, absent []LinkedTrace
	seen := map[pcommon.TraceID]bool{trace.ID(): true, {}: true}
	for s := range trace.Spans() {
		for link := range s.Links() {
			if seen[link.TraceID] {
				continue
			}
			seen[link.TraceID] = true
			other := x.Describe(link.TraceID)
			other.Via = s.Name()
			if other.InInput {
				present = append(present, other)
			} else {
				absent = append(absent, other)
			}
		}
	}
	present = append(present, x.linkingTo(trace)...)
	return append(present, absent...)
}

func (x *LinkIndex) linkingTo(trace spantree.Trace) (others []LinkedTrace) {
	if x == nil || len(x.incoming[trace.ID()]) == 0 {
		return nil
	}
	names := map[pcommon.SpanID]string{}
	for s := range trace.Spans() {
		names[s.ID()] = s.Name()
	}
	seen := map[pcommon.TraceID]bool{}
	for _, link := range x.incoming[trace.ID()] {
		if !seen[link.from] {
			seen[link.from] = true
			other := x.Describe(link.from)
			other.Incoming, other.Via = true, names[link.to]
			others = append(others, other)
		}
	}
	return others
}
