package wire

import "iter"

// Spans yields the encoded spans of a request, in order.
func Spans(request []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for resourceSpans := range Contents(request, RequestItem) {
			for scopeSpans := range Contents(resourceSpans, GroupItem) {
				for span := range Contents(scopeSpans, GroupItem) {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

// Contents yields the content of each field of a message that has the tag.
func Contents(message []byte, tag Tag) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := range Fields(message) {
			if f.Tag == tag && !yield(f.Content) {
				return
			}
		}
	}
}

// An Outline is the ids and the times of a span.
type Outline struct {
	Trace      [16]byte
	ID         [8]byte
	Start, End uint64
}

// OutlineOf returns the outline of an encoded span.
func OutlineOf(span []byte) Outline {
	var o Outline
	for f := range Fields(span) {
		o.Note(f)
	}
	return o
}

// Note takes a field of the span into its outline, if it belongs there.
func (o *Outline) Note(f Field) {
	switch f.Tag {
	case SpanTraceID:
		copy(o.Trace[:], f.Content)
	case SpanID:
		copy(o.ID[:], f.Content)
	case SpanStart:
		o.Start = f.Uint()
	case SpanEnd:
		o.End = f.Uint()
	}
}

// ResourceValue returns the AnyValue of the first attribute with a key in the
// resource of a ResourceSpans.
func ResourceValue(resourceSpans []byte, key string) (value []byte, found bool) {
	return ownerValue(resourceSpans, resourceAttribute, key)
}

// ScopeValue is [ResourceValue] for the scope of a ScopeSpans.
func ScopeValue(scopeSpans []byte, key string) (value []byte, found bool) {
	return ownerValue(scopeSpans, scopeAttribute, key)
}

func ownerValue(group []byte, attribute Tag, key string) (value []byte, found bool) {
	for owner := range Contents(group, GroupOwner) {
		for pair := range Contents(owner, attribute) {
			have, value, _ := SplitAttribute(pair)
			if string(have) == key {
				return value, true
			}
		}
	}
	return nil, false
}

// SplitAttribute returns the key and the AnyValue of an encoded KeyValue. It is
// plain if it holds nothing else, and neither of them twice.
func SplitAttribute(pair []byte) (key, value []byte, plain bool) {
	// Most are two fields with lengths of one byte. pdata puts the value first.
	if len(pair) >= 4 && int(pair[1]) <= len(pair)-4 {
		first, second := pair[:2+int(pair[1])], pair[2+int(pair[1]):]
		short := first[1]|second[1] < 0x80 && int(second[1]) == len(second)-2
		if short && Tag(first[0]) == pairKey && Tag(second[0]) == pairValue {
			return first[2:], second[2:], true
		}
		if short && Tag(first[0]) == pairValue && Tag(second[0]) == pairKey {
			return second[2:], first[2:], true
		}
	}
	return splitAnyAttribute(pair)
}

func splitAnyAttribute(pair []byte) (key, value []byte, plain bool) {
	var keyBytes, valueBytes int
	for f := range Fields(pair) {
		switch f.Tag {
		case pairKey:
			key, keyBytes = f.Content, len(f.Whole)
		case pairValue:
			value, valueBytes = f.Content, len(f.Whole)
		}
	}
	return key, value, keyBytes+valueBytes == len(pair)
}

// ShortString returns the text of an AnyValue that is nothing but a string of
// under 128 bytes, as most are.
func ShortString(value []byte) (text []byte, ok bool) {
	if len(value) < 2 || Tag(value[0]) != valueString || value[1] >= 0x80 || int(value[1]) != len(value)-2 {
		return nil, false
	}
	return value[2:], true
}

// An Editor is shown a field before those inside it. It either appends to dst
// what is to stand in the field's place, which may be nothing, and reports that
// it is done with the field, or it returns dst as it is.
type Editor func(dst []byte, member *Member, f Field) (out []byte, done bool)

// Rewrite appends a well-formed message of type m to dst, as edit changes it. The
// editor sees the fields at every depth, but for those that m does not declare.
func (m *Message) Rewrite(dst, message []byte, edit Editor) []byte {
	for f := range Fields(message) {
		member := m.Member(f.Tag)
		done := false
		if member != nil {
			dst, done = edit(dst, member, f)
		}
		switch {
		case done:
		case member != nil && member.Kind == KindMessage:
			var start int
			dst, start = Open(dst, f.Tag)
			dst = member.Message.Rewrite(dst, f.Content, edit)
			dst = Close(dst, start)
		default:
			dst = append(dst, f.Whole...)
		}
	}
	return dst
}
