package input

import (
	"encoding/binary"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A survey walks an encoded request once, to give each span an identity and to
// see whether the request can be passed on as it is.
//
// Spans that say the same get the same digest, however they were encoded: the
// digest of a message is the sum of those of its fields, so their order does not
// count, and a field at its default counts as absent.
type survey struct {
	seed uint64
	// spans has those of the request, in order.
	spans []surveyed
	// irregular says that the request has text that is not UTF-8, or something
	// that decoding removes: an unknown field, a field that a later one
	// overrides, or an id of zeros.
	irregular bool

	// outline is that of the span being walked.
	outline wire.Outline
}

// A surveyed span is what a tidier needs to know of it.
type surveyed struct {
	identity
	timeless, nameless bool
}

// request forgets the last request, and surveys this one.
func (s *survey) request(request []byte) {
	s.spans, s.irregular = s.spans[:0], false
	s.group(wire.RequestMessage, request)
}

// A fieldSet has a bit for each field of a message that may come only once.
type fieldSet uint64

// once notes a field that is irregular if it comes again.
func (s *survey) once(met *fieldSet, tag wire.Tag) {
	bit := fieldSet(1) << (tag >> 3 & 63)
	s.irregular = s.irregular || *met&bit != 0
	*met |= bit
}

// group walks a request, a ResourceSpans or a ScopeSpans. The resource or the
// scope, which may come last, then goes into the digest of each span.
func (s *survey) group(m *wire.Message, group []byte) {
	var (
		first  = len(s.spans)
		unread = len(group)
		met    fieldSet
		owner  uint64
	)
	for f := range wire.Fields(group) {
		member := m.Member(f.Tag)
		switch {
		case member == nil:
			continue
		case member.Message == wire.SpanMessage:
			s.span(f.Content)
		case member.Repeated:
			s.group(member.Message, f.Content)
		case f.Tag == wire.GroupOwner:
			s.once(&met, f.Tag)
			owner = s.message(member.Message, f.Content)
		default:
			s.once(&met, f.Tag)
			s.text(f.Content) // A schema URL is checked, and does not count.
		}
		unread -= len(f.Whole)
	}
	s.irregular = s.irregular || unread > 0
	for i := first; i < len(s.spans); i++ {
		s.spans[i].digest = mix(s.spans[i].digest, owner)
	}
}

func (s *survey) span(span []byte) {
	s.outline = wire.Outline{}
	digest := s.message(wire.SpanMessage, span)
	id := binary.LittleEndian.Uint64(s.outline.ID[:])
	s.spans = append(s.spans, surveyed{
		identity: identity{id, mix(s.seed, digest)},
		timeless: s.outline.Start == 0,
		nameless: id == 0 || s.outline.Trace == [16]byte{},
	})
}

// message returns the digest of a span, a resource, a scope or a part of one. It
// recurses only as deep as the readers' limit on nesting allows.
func (s *survey) message(m *wire.Message, message []byte) uint64 {
	var (
		unread        = len(message)
		met           fieldSet
		sum, sequence uint64
	)
	for f := range wire.Fields(message) {
		member := m.Member(f.Tag)
		if member == nil {
			continue
		}
		unread -= len(f.Whole)
		if member.Message == wire.KeyValueMessage {
			sum += s.attribute(f.Content)
			continue
		}
		if m == wire.SpanMessage {
			s.outline.Note(f)
		}
		if !member.Repeated {
			s.once(&met, f.Tag)
		}
		content := s.content(member, f)
		switch {
		case isIncidental(m, member) || content == 0 && !member.Repeated:
		case isOrdered(member):
			sequence = mix(sequence, s.tagged(f.Tag, content))
		default:
			sum += s.tagged(f.Tag, content)
		}
	}
	s.irregular = s.irregular || unread > 0
	return sum + sequence
}

// isIncidental reports whether a field, other than an attribute, is one that a
// span may lose on its way through a backend and still be the same.
func isIncidental(m *wire.Message, member *wire.Member) bool {
	return member.Kind == wire.KindFlags || m == wire.ResourceMessage ||
		m == wire.ScopeMessage && member.Kind == wire.KindCount
}

// isOrdered reports whether the order of a repeated field counts. That of events
// does not, since Jaeger changes it.
func isOrdered(member *wire.Member) bool {
	return member.Message == wire.LinkMessage || member.Message == wire.AnyValueMessage
}

func (s *survey) tagged(tag wire.Tag, content uint64) uint64 {
	return mix(mix(s.seed, uint64(tag)), content)
}

// content returns the digest of what a field holds, which is zero for its default.
func (s *survey) content(member *wire.Member, f wire.Field) uint64 {
	switch member.Kind {
	case wire.KindMessage:
		if member.Message == wire.AnyValueMessage {
			return s.value(f.Content)
		}
		return s.message(member.Message, f.Content)
	case wire.KindString:
		return s.text(f.Content)
	case wire.KindBytes:
		digest, _ := scan(s.seed, f.Content)
		return digest
	case wire.KindTraceID, wire.KindSpanID:
		return s.id(f.Content)
	case wire.KindBool:
		return min(f.Uint(), 1)
	case wire.KindCount, wire.KindEnum:
		return uint64(uint32(f.Uint()))
	default:
		return f.Uint()
	}
}

func (s *survey) attribute(pair []byte) uint64 {
	key, value, plain := wire.SplitAttribute(pair)
	name, valid := scan(s.seed, key)
	s.irregular = s.irregular || !plain || !valid
	return mix(name, s.value(value))
}

// value returns the digest of an AnyValue, which has one field at most. That
// field counts even at its default, since it gives the value its type.
func (s *survey) value(value []byte) uint64 {
	if text, ok := wire.ShortString(value); ok {
		return s.tagged(wire.ValueString, s.text(text))
	}
	for f := range wire.Fields(value) {
		member := wire.AnyValueMessage.Member(f.Tag)
		if member != nil && len(f.Whole) == len(value) {
			return s.tagged(f.Tag, s.content(member, f))
		}
	}
	s.irregular = s.irregular || len(value) > 0
	return 0
}

func (s *survey) text(text []byte) uint64 {
	if len(text) == 0 {
		return 0
	}
	digest, valid := scan(s.seed, text)
	s.irregular = s.irregular || !valid
	return digest
}

// id returns the digest of a trace id or a span id, which is zero for none.
func (s *survey) id(id []byte) uint64 {
	digest, bits := s.seed, uint64(0)
	for rest := id; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		digest = mix(digest, word)
		bits |= word
	}
	if bits == 0 {
		s.irregular = s.irregular || len(id) > 0
		return 0
	}
	return digest
}
