package proc

import "sync"

// A Pool holds values for reuse. Unlike a sync.Pool, it keeps several for each
// P that take no atomic operation to reach, and that outlive collections. The
// zero value is ready.
type Pool[T any] struct {
	shelves [Shards]*shelf[T]
	// Values drift from P to P with their goroutines. They pass through common, since spill would
	// lose some at each collection, and others would be made. Nobody waits for commonMu.
	commonMu sync.Mutex
	common   shelf[T]
	spill    sync.Pool
}

type shelf[T any] struct {
	n     int
	items [31]*T
}

// pop returns nil if the shelf is nil or empty.
func (s *shelf[T]) pop() *T {
	if s == nil || s.n == 0 {
		return nil
	}
	s.n--
	item := s.items[s.n]
	s.items[s.n] = nil
	return item
}

// push reports false if the shelf is full.
func (s *shelf[T]) push(item *T) bool {
	if s.n == len(s.items) {
		return false
	}
	s.items[s.n] = item
	s.n++
	return true
}

// Get returns a value that was put before, or nil.
func (pool *Pool[T]) Get() *T {
	p := Pin()
	item := pool.shelves[p].pop()
	Unpin(p)
	if item == nil && pool.commonMu.TryLock() {
		item = pool.common.pop()
		pool.commonMu.Unlock()
	}
	if item == nil {
		item, _ = pool.spill.Get().(*T)
	}
	return item
}

// Put offers a value for reuse.
func (pool *Pool[T]) Put(item *T) {
	p := Pin()
	if pool.shelves[p] == nil {
		pool.shelves[p] = new(shelf[T])
	}
	isShelved := pool.shelves[p].push(item)
	Unpin(p)
	if !isShelved && pool.commonMu.TryLock() {
		isShelved = pool.common.push(item)
		pool.commonMu.Unlock()
	}
	if !isShelved {
		pool.spill.Put(item)
	}
}
