package otlp

import (
	"fmt"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A splitter reads a ResourceSpans that is large or damaged, as requests that
// each hold its resource, and some of its scopes or some spans of one.
type splitter struct {
	*reader
	// resource and scope are the encoded fields of the two enclosing messages,
	// less their children.
	resource, scope []byte
	request         []byte
	lost            int
	broken, tooDeep bool

	// waiting are small ScopeSpans, of waitingBytes in all, that are to share a request.
	waiting      [][]byte
	waitingBytes int
	// size is that of the ResourceSpans, and copied what its resource has been decoded to.
	size, copied int64
}

// split reads what it can of a ResourceSpans. If it is cut, the user knows.
func (r *reader) split(body []byte, offset int64, cut bool) error {
	s := splitter{reader: r, size: int64(len(body))}
	s.resource = s.header(body)
	children := wire.GroupOldItem
	if wire.Has(body, wire.GroupItem) {
		children = wire.GroupItem
	}
	// Scopes without spans go first, to share a batch with the events whose
	// schemas they hold.
	for _, withSpans := range []bool{false, true} {
		for f := range wire.Salvage(body) {
			if f.Tag != children || wire.Has(f.Content, wire.GroupItem) != withSpans {
				continue
			}
			if err := s.addScope(f.Content); err != nil {
				return err
			}
		}
	}
	if err := s.flushScopes(); err != nil {
		return err
	}
	var why string
	if s.tooDeep {
		why = fmt.Sprintf(": an attribute that nests over %d messages is never read, whatever %s is",
			wire.MaxDepth, format.SettingMaxDepth)
	}
	switch {
	case s.lost > 0:
		r.damagef(offset, "skipped %s that cannot be decoded%s", termtext.Count(s.lost, "span"), why)
	case s.broken && !cut:
		r.damagef(offset, "part of a ResourceSpans message cannot be decoded%s", why)
	}
	return nil
}

// header returns the fields of a ResourceSpans or a ScopeSpans, less its children.
func (s *splitter) header(body []byte) []byte {
	var header []byte
	for f, intact := range wire.Salvage(body) {
		switch {
		case !intact || f.Tag.Sized() && wire.ResourceSpansMessage.Member(f.Tag) == nil:
			s.broken = true
		case f.Tag == wire.GroupOwner || f.Tag == wire.GroupSchemaURL:
			header = append(header, f.Whole...)
		}
	}
	return header
}

// addScope takes a ScopeSpans. Small ones share a request, or each would repeat the resource.
func (s *splitter) addScope(body []byte) error {
	if len(body) >= batchBytes {
		if err := s.flushScopes(); err != nil {
			return err
		}
		return s.scopeSpans(body)
	}
	s.header(body) // It notes fields that do not belong.
	s.waiting = append(s.waiting, body)
	s.waitingBytes += 1 + len(body)
	if s.waitingBytes < batchBytes+len(s.resource) {
		return nil
	}
	return s.flushScopes()
}

// flushScopes adds the waiting scopes: together or, if one is damaged, each by itself.
func (s *splitter) flushScopes() error {
	scopes := s.waiting
	s.waiting, s.waitingBytes = s.waiting[:0], 0
	if len(scopes) == 0 {
		return nil
	}
	request, start := wire.Open(s.request[:0], wire.RequestItem)
	request = append(request, s.resource...)
	for _, scope := range scopes {
		request = wire.AppendBytes(request, wire.GroupItem, scope)
	}
	s.request = wire.Close(request, start)
	if ok, err := s.unmarshal(s.request); ok {
		return err
	}
	for _, scope := range scopes {
		s.copied += format.DecodedPerByte * int64(len(s.resource))
		if err := s.limits.CheckCopies("a resource", s.size, s.copied); err != nil {
			return err
		}
		if err := s.scopeSpans(scope); err != nil {
			return err
		}
	}
	return nil
}

func (s *splitter) scopeSpans(body []byte) error {
	s.scope = s.header(body)
	var spans [][]byte
	size := 0
	for f := range wire.Fields(body) {
		if f.Tag != wire.GroupItem {
			continue
		}
		spans = append(spans, f.Content)
		// Parts no smaller than what they repeat keep the work linear.
		size += 1 + len(f.Content)
		if size >= batchBytes+len(s.resource)+len(s.scope) {
			if err := s.spans(spans); err != nil {
				return err
			}
			spans, size = spans[:0], 0
		}
	}
	return s.spans(spans)
}

// spans adds the spans that can be decoded.
func (s *splitter) spans(spans [][]byte) error {
	s.wrap(s.resource, s.scope, spans)
	if ok, err := s.unmarshal(s.request); ok {
		return err
	}
	s.tooDeep = s.tooDeep || depth(s.request) > wire.MaxDepth
	if !s.decodes(s.resource, nil, nil) {
		s.resource, s.broken = nil, true
	}
	if !s.decodes(nil, s.scope, nil) {
		s.scope, s.broken = nil, true
	}
	var intact [][]byte
	for i := range spans {
		if s.decodes(nil, nil, spans[i:i+1]) {
			intact = append(intact, spans[i])
		}
	}
	s.lost += len(spans) - len(intact)
	s.wrap(s.resource, s.scope, intact)
	_, err := s.unmarshal(s.request)
	return err
}

func (s *splitter) decodes(resource, scope []byte, spans [][]byte) bool {
	s.wrap(resource, scope, spans)
	_, ok := s.decode(s.request)
	return ok
}

// wrap makes s.request of the fields of a resource and of a scope, and of spans.
func (s *splitter) wrap(resource, scope []byte, spans [][]byte) {
	b, outer := wire.Open(s.request[:0], wire.RequestItem)
	b, inner := wire.Open(append(b, resource...), wire.GroupItem)
	b = append(b, scope...)
	for _, span := range spans {
		b = wire.AppendBytes(b, wire.GroupItem, span)
	}
	s.request = wire.Close(wire.Close(b, inner), outer)
}
