package wire

// MaxParsedText is the most bytes of a schema or a stack, each one text in OTLP, that are
// parsed into fields or frames. The attribute itself stays whole.
const MaxParsedText = 1 << 20

// Items tells, without decoding, how much encoded OTLP would decode to. An item is an
// element of a list. The zero value has counted nothing.
type Items struct {
	// Most is the number of items, at any depth, in the span, resource or scope that has most.
	Most int
	// Empty counts the items that are too short to say anything, spans among them.
	Empty int
	// Uncounted is how many bytes of spans, resources and scopes are malformed. A more
	// lenient decoder may still find items in them.
	Uncounted int

	// MaxEmpty, if it is set, ends the counting once Empty has passed it.
	MaxEmpty int
}

// Add counts a message of type m, which may be damaged or cut short.
func (c *Items) Add(m *Message, message []byte) {
	if m != RequestMessage && m != ResourceSpansMessage && m != ScopeSpansMessage {
		c.Most = max(c.Most, c.inside(m, message, 2*MaxDepth))
		return
	}
	ownerItems := 0
	for f := range Salvage(message) {
		switch member := m.Member(f.Tag); {
		case c.MaxEmpty > 0 && c.Empty > c.MaxEmpty:
			return
		case member == nil || member.Kind != KindMessage:
		case member.Repeated:
			c.noteSize(member.Message, len(f.Content))
			c.Add(member.Message, f.Content)
		default:
			// A resource or a scope that comes twice is decoded as one.
			ownerItems += c.inside(member.Message, f.Content, 2*MaxDepth)
		}
	}
	c.Most = max(c.Most, ownerItems)
}

// inside returns the number of items in a message. room is how much deeper it looks,
// which is further than any decoder goes.
func (c *Items) inside(m *Message, message []byte, room int) (items int) {
	for len(message) > 0 {
		tag, start, end := Next(message)
		content := message[start:end]
		message = message[end:]
		member := m.Member(tag)
		if member == nil {
			if tag == 0 {
				c.Uncounted += end
			}
			continue
		}
		if member.Repeated {
			items++
		}
		if member.Kind != KindMessage || member.Message == KeyValueMessage && isScalarPair(content) {
			continue
		}
		if member.Repeated {
			c.noteSize(member.Message, len(content))
		}
		if room > 0 {
			items += c.inside(member.Message, content, room-1)
		}
	}
	return items
}

// isScalarPair reports whether a KeyValue is a key and one value that holds no others.
// Nearly all are, and need no walk.
func isScalarPair(pair []byte) bool {
	key, tag, _ := splitSimple(pair)
	return len(key) > 0 && tag != 0 && tag != valueArray && tag != valueMap
}

// noteSize counts an item as empty if it is shorter than the least that gives one a meaning.
func (c *Items) noteSize(m *Message, size int) {
	const ids, time, key = 2 + 16 + 2 + 8, 1 + 8, 2 + 1
	least := ids
	switch m {
	case eventMessage:
		least = time
	case KeyValueMessage:
		least = key
	case AnyValueMessage, entityMessage:
		least = 1
	}
	if size < least {
		c.Empty++
	}
}

// splitSimple returns the key of a KeyValue, and the one field of its value. The tag is
// zero if the KeyValue has anything else.
func splitSimple(pair []byte) (key []byte, tag Tag, content []byte) {
	key, value, isPlain := SplitAttribute(pair)
	tag, start, end := Next(value)
	if !isPlain || end != len(value) {
		return nil, 0, nil
	}
	return key, tag, value[start:end]
}
