package spantree

// An internTable numbers distinct values from zero, in the order in which they
// are first seen. The zero value is ready.
type internTable[T comparable] struct {
	values  []T         // Only appended to.
	indexes map[T]int32 // The inverse of values.
	last    int32       // What intern last returned. Neighbouring spans often repeat a value.
}

// intern returns the index of v in t.values, and adds v if it is new.
func (t *internTable[T]) intern(v T) int32 {
	if len(t.values) > 0 && t.values[t.last] == v {
		return t.last
	}
	index, known := t.indexes[v]
	if !known {
		if t.indexes == nil {
			t.indexes = map[T]int32{}
		}
		index = int32(len(t.values))
		t.values = append(t.values, v)
		t.indexes[v] = index
	}
	t.last = index
	return index
}

// A keyTable lists the attribute keys of a Builder, so that an encoded attribute
// holds only the index of its key. The list is only appended to. Decoders point
// to the table, and so see the keys that are added after them.
type keyTable struct{ names []string }

// A keyEntry is what a Builder knows of one attribute key.
type keyEntry struct {
	name  string
	index uint32 // An index into keyTable.names.
	// next is the key that last followed this one, or nil. Similar spans list their
	// keys in the same order, so to try next first saves most map lookups.
	next *keyEntry
}

// internKey returns the entry of an attribute key, and adds one if the key is new.
func (b *Builder) internKey(name string) *keyEntry {
	entry := b.lastKey.next
	if entry == nil || entry.name != name {
		entry = b.keysByName[name]
		if entry == nil {
			entry = b.addKey(name)
		}
		b.lastKey.next = entry
	}
	b.lastKey = entry
	return entry
}

func (b *Builder) addKey(name string) *keyEntry {
	entry := &keyEntry{
		name:  name,
		index: uint32(len(b.keys.names)),
	}
	b.keys.names = append(b.keys.names, name)
	b.keysByName[name] = entry
	return entry
}
