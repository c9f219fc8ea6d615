package mapper

import "go.opentelemetry.io/collector/pdata/ptrace"

// A grouper puts spans under their resources and scopes. The zero value is ready.
type grouper struct {
	traces    ptrace.Traces
	resources map[*process]ptrace.ResourceSpans
	scopes    map[scopeOfProcess]ptrace.SpanSlice
	lastKey   scopeOfProcess
	lastSpans ptrace.SpanSlice
}

type scopeOfProcess struct {
	*process
	*scope
}

// spans returns where the spans of a process and scope go.
func (g *grouper) spans(p *process, s *scope) ptrace.SpanSlice {
	key := scopeOfProcess{p, s}
	if key == g.lastKey {
		return g.lastSpans
	}
	if g.resources == nil {
		g.traces = ptrace.NewTraces()
		g.resources, g.scopes = map[*process]ptrace.ResourceSpans{}, map[scopeOfProcess]ptrace.SpanSlice{}
	}
	spans, ok := g.scopes[key]
	if !ok {
		rs, ok := g.resources[p]
		if !ok {
			rs = g.traces.ResourceSpans().AppendEmpty()
			p.resource.CopyTo(rs.Resource())
			rs.SetSchemaUrl(p.schemaURL)
			g.resources[p] = rs
		}
		spans = s.appendTo(rs).Spans()
		g.scopes[key] = spans
	}
	g.lastKey, g.lastSpans = key, spans
	return spans
}

func (s *scope) appendTo(rs ptrace.ResourceSpans) ptrace.ScopeSpans {
	ss := rs.ScopeSpans().AppendEmpty()
	s.scope.CopyTo(ss.Scope())
	ss.SetSchemaUrl(s.schemaURL)
	return ss
}

// take returns the spans so far, and starts again.
func (g *grouper) take() ptrace.Traces {
	if g.resources == nil {
		return ptrace.NewTraces()
	}
	td := g.traces
	*g = grouper{}
	return td
}
