// Package recent remembers the latest entries of an endless series, in bounded memory.
package recent

// A Map keeps at least the last Limit entries that were put, and at most twice
// as many. The zero value is ready, and keeps every entry. A Map is not safe for
// concurrent use.
type Map[K comparable, V any] struct {
	// Limit is the size of a generation. Zero sets no limit.
	Limit int

	// Entries are put in young. When young is full, old is forgotten and the two swap.
	young, old map[K]V
}

// Get returns the value that was last put for a key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.young[key]
	if !ok {
		value, ok = m.old[key]
	}
	return value, ok
}

// Has reports whether the key is remembered.
func (m *Map[K, V]) Has(key K) bool {
	_, ok := m.Get(key)
	return ok
}

// Put makes an entry the latest.
func (m *Map[K, V]) Put(key K, value V) {
	if m.Limit > 0 && len(m.young) >= m.Limit {
		clear(m.old)
		m.young, m.old = m.old, m.young
	}
	if m.young == nil {
		m.young = map[K]V{}
	}
	m.young[key] = value
}

// Len returns the number of entries. A key that is in both generations counts twice.
func (m *Map[K, V]) Len() int { return len(m.young) + len(m.old) }

// A Set is a [Map] without values.
type Set[K comparable] = Map[K, struct{}]
