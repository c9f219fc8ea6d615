package mapper

import "slices"

// A smallMap is a list while it is short, and then a map. At most one of the two is
// in use. The zero value is empty, and allocates nothing.
type smallMap[K comparable, V any] struct {
	list  []mapEntry[K, V]
	large *largeMap[K, V]
}

type mapEntry[K comparable, V any] struct {
	key   K
	value V
}

// A largeMap is never empty. peak is the most entries that it has had.
type largeMap[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

const maxListed = 32

// appendGenerously is append for a list that, with a second item, tends to get
// more. It saves two steps of growth.
func appendGenerously[T any](list []T, item T) []T {
	if len(list) == 1 {
		list = slices.Grow(list, 7)
	}
	return append(list, item)
}

func (m *smallMap[K, V]) isEmpty() bool { return len(m.list) == 0 && m.large == nil }

// indexOf returns the index of a key in the list, or -1.
func (m *smallMap[K, V]) indexOf(key K) int {
	for i := range m.list {
		if m.list[i].key == key {
			return i
		}
	}
	return -1
}

func (m *smallMap[K, V]) get(key K) (value V) {
	if m.large != nil {
		return m.large.entries[key]
	}
	if i := m.indexOf(key); i >= 0 {
		return m.list[i].value
	}
	return value
}

func (m *smallMap[K, V]) put(key K, value V) {
	i := m.indexOf(key)
	switch {
	case i >= 0:
		m.list[i].value = value
	case m.large != nil:
		m.large.entries[key] = value
		m.large.peak = max(m.large.peak, len(m.large.entries))
	case len(m.list) < maxListed:
		m.list = appendGenerously(m.list, mapEntry[K, V]{key, value})
	default:
		m.large = &largeMap[K, V]{entries: map[K]V{key: value}, peak: maxListed + 1}
		for _, e := range m.list {
			m.large.entries[e.key] = e.value
		}
		m.list = nil
	}
}

func (m *smallMap[K, V]) remove(key K) {
	if m.large != nil {
		delete(m.large.entries, key)
		m.shrink()
		return
	}
	if i := m.indexOf(key); i >= 0 {
		last := len(m.list) - 1
		m.list[i] = m.list[last]
		m.list[last] = mapEntry[K, V]{}
		m.list = m.list[:last]
	}
}

// shrink rebuilds a map that is nearly empty. A Go map never gives memory back, and
// one open start can keep its trace's index for minutes.
func (m *smallMap[K, V]) shrink() {
	old := m.large
	if len(old.entries) > old.peak/16 {
		return
	}
	m.large = nil
	for key, value := range old.entries {
		m.put(key, value)
	}
}
