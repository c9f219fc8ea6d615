package output

import "go.opentelemetry.io/collector/pdata/ptrace"

// Requests regroups the batches of src so that each takes at most maxBytes as
// protobuf. A span that is larger by itself goes alone.
func Requests(src Source, maxBytes int) Source {
	return func(yield func(ptrace.Traces) error) error {
		p := packer{yield: yield, max: maxBytes, request: ptrace.NewTraces()}
		if err := src(p.add); err != nil {
			return err
		}
		return p.flush()
	}
}

// fieldBytes bounds the tag and the length before a message.
const fieldBytes = 6

type packer struct {
	yield   func(ptrace.Traces) error
	sizer   ptrace.ProtoMarshaler
	request ptrace.Traces
	size    int
	max     int
}

func (p *packer) flush() error {
	if p.size == 0 {
		return nil
	}
	request := p.request
	p.request, p.size = ptrace.NewTraces(), 0
	return p.yield(request)
}

func (p *packer) add(td ptrace.Traces) error {
	for _, rs := range td.ResourceSpans().All() {
		var err error
		if size := fieldBytes + p.sizer.ResourceSpansSize(rs); size <= p.max {
			err = p.put(rs, size)
		} else {
			err = p.split(rs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) put(rs ptrace.ResourceSpans, size int) error {
	if p.size+size > p.max {
		if err := p.flush(); err != nil {
			return err
		}
	}
	rs.MoveTo(p.request.ResourceSpans().AppendEmpty())
	p.size += size
	return nil
}

// split puts each scope of rs, in as many parts as it takes.
func (p *packer) split(rs ptrace.ResourceSpans) error {
	// Scopes without spans stay in rs, and so go with every part: they hold the
	// schemas of its events.
	scopes := ptrace.NewScopeSpansSlice()
	rs.ScopeSpans().RemoveIf(func(ss ptrace.ScopeSpans) bool {
		if ss.Spans().Len() == 0 {
			return false
		}
		ss.MoveTo(scopes.AppendEmpty())
		return true
	})
	for _, ss := range scopes.All() {
		spans := ptrace.NewSpanSlice()
		ss.Spans().MoveAndAppendTo(spans)
		for next := 0; next < spans.Len(); {
			part := ptrace.NewResourceSpans()
			rs.CopyTo(part)
			scope := part.ScopeSpans().AppendEmpty()
			ss.CopyTo(scope)
			size := 2*fieldBytes + p.sizer.ResourceSpansSize(part)
			for ; next < spans.Len(); next++ {
				spanSize := fieldBytes + p.sizer.SpanSize(spans.At(next))
				if size+spanSize > p.max && scope.Spans().Len() > 0 {
					break
				}
				spans.At(next).MoveTo(scope.Spans().AppendEmpty())
				size += spanSize
			}
			if err := p.put(part, size); err != nil {
				return err
			}
		}
	}
	return nil
}
