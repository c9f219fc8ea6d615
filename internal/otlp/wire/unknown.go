package wire

import "fmt"

// Unknown calls found with the name of each field, in a well-formed message or
// below it, that its type does not have. The message itself is called name.
func (m *Message) Unknown(message []byte, name string, found func(field string)) {
	const typeBits = 3
	for f := range Fields(message) {
		switch member := m.Member(f.Tag); {
		case member == nil:
			found(fmt.Sprintf("%d of %s", f.Tag>>typeBits, name))
		case member.Kind == KindMessage:
			member.Message.Unknown(f.Content, member.Name, found)
		}
	}
}
