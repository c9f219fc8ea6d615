package geckoexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// A part is what one request adds to one profile. It is kept encoded, which
// takes a fraction of the memory of pdata and is nothing for the GC to scan.
type part struct {
	trace pcommon.TraceID // zero when grouping by window
	otlp  []byte
	spans int
}

// split returns one part a trace, or else the whole request as one part.
func split(td ptrace.Traces, byTrace bool) ([]part, error) {
	if !byTrace {
		p, err := encode(pcommon.TraceID{}, td)
		return []part{p}, err
	}
	var parts []part
	for _, t := range splitByTrace(td) {
		p, err := encode(t.id, t.traces)
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func encode(id pcommon.TraceID, td ptrace.Traces) (part, error) {
	otlp, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	return part{trace: id, otlp: otlp, spans: td.SpanCount()}, err
}

// A traceCopy gathers one trace's spans from a request.
type traceCopy struct {
	id     pcommon.TraceID
	traces ptrace.Traces
	// The source of the last span copied, and where it went.
	fromResource, toResource ptrace.ResourceSpans
	fromScope, toScope       ptrace.ScopeSpans
	// The marker types whose schemas were copied for events.
	eventTypes map[string]bool
}

func splitByTrace(td ptrace.Traces) []*traceCopy {
	var copies []*traceCopy
	schemas := schemaScopes(td)
	byID := map[pcommon.TraceID]*traceCopy{}
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				c := byID[span.TraceID()]
				if c == nil {
					c = &traceCopy{id: span.TraceID(), traces: ptrace.NewTraces(), eventTypes: map[string]bool{}}
					byID[c.id] = c
					copies = append(copies, c)
				}
				c.add(rs, ss, span)
				c.addEventSchemas(span, schemas)
			}
		}
	}
	return copies
}

func (c *traceCopy) add(rs ptrace.ResourceSpans, ss ptrace.ScopeSpans, span ptrace.Span) {
	if c.fromResource != rs {
		c.fromResource, c.toResource = rs, c.traces.ResourceSpans().AppendEmpty()
		rs.Resource().CopyTo(c.toResource.Resource())
		c.toResource.SetSchemaUrl(rs.SchemaUrl())
	}
	if c.fromScope != ss {
		c.fromScope, c.toScope = ss, c.toResource.ScopeSpans().AppendEmpty()
		ss.Scope().CopyTo(c.toScope.Scope())
		c.toScope.SetSchemaUrl(ss.SchemaUrl())
	}
	span.CopyTo(c.toScope.Spans().AppendEmpty())
}

// schemaScopes returns the scopes that stand for marker types, by type.
func schemaScopes(td ptrace.Traces) map[string]pcommon.InstrumentationScope {
	scopes := map[string]pcommon.InstrumentationScope{}
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			if otlpdata.HasSchema(ss) {
				scopes[ss.Scope().Name()] = ss.Scope()
			}
		}
	}
	return scopes
}

// addEventSchemas copies the scopes that describe the span's events. Those
// need hold no span of this trace, or any at all.
func (c *traceCopy) addEventSchemas(span ptrace.Span, schemas map[string]pcommon.InstrumentationScope) {
	for _, event := range span.Events().All() {
		name, typed := event.Attributes().Get(marker.KeyType)
		if !typed {
			continue
		}
		if scope, ok := schemas[name.Str()]; ok && !c.eventTypes[name.Str()] {
			c.eventTypes[name.Str()] = true
			scope.CopyTo(c.toResource.ScopeSpans().AppendEmpty().Scope())
		}
	}
}
