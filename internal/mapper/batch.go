package mapper

import "go.opentelemetry.io/collector/pdata/ptrace"

// A writer gathers spans into batches.
type writer struct {
	emit func(ptrace.Traces) error
	// err is the first error of emit. Nothing is sent after it.
	err error
	// press is nil unless spans may be emitted as protobuf.
	press *press

	batch     ptrace.Traces
	size      int
	resources map[*process]ptrace.ResourceSpans
	scopes    map[scopeOfProcess]ptrace.SpanSlice
	lastKey   scopeOfProcess
	lastSpans ptrace.SpanSlice
}

type scopeOfProcess struct {
	*process
	*scope
}

// spans returns where the batch keeps the spans of a process and scope.
func (w *writer) spans(p *process, s *scope) ptrace.SpanSlice {
	key := scopeOfProcess{p, s}
	if key == w.lastKey {
		return w.lastSpans
	}
	if w.resources == nil {
		w.batch = ptrace.NewTraces()
		w.resources, w.scopes = map[*process]ptrace.ResourceSpans{}, map[scopeOfProcess]ptrace.SpanSlice{}
	}
	spans, ok := w.scopes[key]
	if !ok {
		var sizer ptrace.ProtoMarshaler
		rs, ok := w.resources[p]
		if !ok {
			rs = w.batch.ResourceSpans().AppendEmpty()
			p.resource.CopyTo(rs.Resource())
			rs.SetSchemaUrl(p.schemaURL)
			w.resources[p] = rs
			w.size += sizer.ResourceSpansSize(rs)
		}
		ss := s.appendTo(rs)
		w.size += sizer.ScopeSpansSize(ss)
		spans = ss.Spans()
		w.scopes[key] = spans
	}
	w.lastKey, w.lastSpans = key, spans
	return spans
}

func (s *scope) appendTo(rs ptrace.ResourceSpans) ptrace.ScopeSpans {
	ss := rs.ScopeSpans().AppendEmpty()
	s.scope.CopyTo(ss.Scope())
	ss.SetSchemaUrl(s.schemaURL)
	return ss
}

// take returns the batch, if there is one, and starts another.
func (w *writer) take() (ptrace.Traces, bool) {
	batch, ok := w.batch, w.resources != nil
	*w = writer{emit: w.emit, err: w.err, press: w.press}
	return batch, ok
}

func (w *writer) send() {
	if batch, ok := w.take(); ok {
		w.pass(batch)
	}
}

func (w *writer) pass(batch ptrace.Traces) {
	if w.err == nil {
		w.err = w.emit(batch)
	}
}
