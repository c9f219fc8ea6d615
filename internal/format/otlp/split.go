package otlp

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A splitter reads a ResourceSpans that is large or damaged, as requests that
// each hold its resource, one scope and some spans.
type splitter struct {
	*reader
	// resource and scope are the encoded fields of the two enclosing messages,
	// less their children.
	resource, scope []byte
	request         []byte
	lost            int
	broken, tooDeep bool
}

// split reads what it can of a ResourceSpans. If it is cut, the user knows.
func (r *reader) split(body []byte, offset int64, cut bool) error {
	s := splitter{reader: r}
	s.resource = s.header(body)
	children := protowire.Number(numOldChildren)
	if has(body, numChildren) {
		children = numChildren
	}
	// Scopes without spans go first, to share a batch with the events whose
	// schemas they hold.
	for _, withSpans := range []bool{false, true} {
		for f := range wireFields(body) {
			if f.number != children || has(f.body, numChildren) != withSpans {
				continue
			}
			if err := s.scopeSpans(f.body); err != nil {
				return err
			}
		}
	}
	var why string
	if s.tooDeep {
		why = fmt.Sprintf(": an attribute that nests over %d messages is never read, whatever %s is", otlpdata.MaxDepth, format.SettingMaxDepth)
	}
	switch {
	case s.lost > 0:
		r.damagef(offset, "skipped %s that cannot be decoded%s", termtext.Count(s.lost, "span"), why)
	case s.broken && !cut:
		r.damagef(offset, "part of a ResourceSpans message cannot be decoded%s", why)
	}
	return nil
}

func (s *splitter) header(body []byte) []byte {
	var header []byte
	for f := range wireFields(body) {
		switch {
		case !f.whole || f.number > numSchemaURL && f.number != numOldChildren:
			s.broken = true
		case f.number == numHeader || f.number == numSchemaURL:
			header = appendField(header, f.number, f.body)
		}
	}
	return header
}

func (s *splitter) scopeSpans(body []byte) error {
	s.scope = s.header(body)
	var spans [][]byte
	size := 0
	for f := range wireFields(body) {
		if f.number != numChildren || !f.whole {
			continue
		}
		spans = append(spans, f.body)
		// Parts no smaller than what they repeat keep the work linear.
		if size += 1 + len(f.body); size >= batchBytes+len(s.resource)+len(s.scope) {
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
	s.tooDeep = s.tooDeep || depth(s.request[1+lengthBytes:]) > otlpdata.MaxDepth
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
	_, err := unmarshaler.UnmarshalTraces(s.request)
	return err == nil
}

func (s *splitter) wrap(resource, scope []byte, spans [][]byte) {
	b, outer := begin(s.request[:0], numResourceSpans)
	b, inner := begin(append(b, resource...), numChildren)
	b = append(b, scope...)
	for _, span := range spans {
		b = appendField(b, numChildren, span)
	}
	end(b, inner)
	end(b, outer)
	s.request = b
}
