package geckoexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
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
}

func splitByTrace(td ptrace.Traces) []*traceCopy {
	var copies []*traceCopy
	byID := map[pcommon.TraceID]*traceCopy{}
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				c := byID[span.TraceID()]
				if c == nil {
					c = &traceCopy{id: span.TraceID(), traces: ptrace.NewTraces()}
					byID[c.id] = c
					copies = append(copies, c)
				}
				c.add(rs, ss, span)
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
