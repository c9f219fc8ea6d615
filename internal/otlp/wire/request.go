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

// First returns the content of the first field of a message that has the tag, or nil.
func First(message []byte, tag Tag) []byte {
	for content := range Contents(message, tag) {
		return content
	}
	return nil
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
	return o
}

// ResourceValue returns the AnyValue of the first attribute with a key in the
// resource of a ResourceSpans.
func ResourceValue(resourceSpans []byte, key string) (value []byte, found bool) {
	return ownerValue(resourceSpans, ResourceAttribute, key)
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
		second := 2 + int(pair[1])
		if pair[1]|pair[second+1] < 0x80 && int(pair[second+1]) == len(pair)-second-2 {
			switch Tag(pair[0])<<8 | Tag(pair[second]) {
			case pairKey<<8 | pairValue:
				return pair[2:second], pair[second+2:], true
			case pairValue<<8 | pairKey:
				return pair[second+2:], pair[2:second], true
			}
		}
	}
	var keyBytes, valueBytes int
	for rest := pair; len(rest) > 0; {
		tag, start, end := Next(rest)
		switch tag {
		case pairKey:
			key, keyBytes = rest[start:end], end
		case pairValue:
			value, valueBytes = rest[start:end], end
		}
		rest = rest[end:]
	}
	return key, value, keyBytes+valueBytes == len(pair)
}

// ShortTextAttribute parses the field that starts b, if it is the commonest kind
// of KeyValue: a key and a string, with under 128 bytes in all. Else size is zero.
func ShortTextAttribute(b []byte) (key, text []byte, size int) {
	// The field, its key, its value and the string each have a tag and a length.
	if len(b) < 8 || b[1] >= 0x80 || int(b[1])+2 > len(b) {
		return nil, nil, 0
	}
	size = int(b[1]) + 2
	second := 4 + int(b[3])
	if second+2 > size || second+2+int(b[second+1]) != size {
		return nil, nil, 0
	}
	var value []byte
	switch Tag(b[2])<<8 | Tag(b[second]) {
	case pairKey<<8 | pairValue:
		key, value = b[4:second], b[second+2:size]
	case pairValue<<8 | pairKey: // as pdata has them
		key, value = b[second+2:size], b[4:second]
	}
	if len(value) < 2 || Tag(value[0]) != ValueString || int(value[1]) != len(value)-2 {
		return nil, nil, 0
	}
	return key, value[2:], size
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
