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

// Get returns a value that was put before, or nil.
func (pool *Pool[T]) Get() *T {
	p := Pin()
	if s := pool.shelves[p]; s != nil && s.n > 0 {
		s.n--
		item := s.items[s.n]
		s.items[s.n] = nil
		Unpin(p)
		return item
	}
	Unpin(p)
	return pool.getShared()
}

func (pool *Pool[T]) getShared() (item *T) {
	if s := &pool.common; pool.commonMu.TryLock() {
		if s.n > 0 {
			s.n--
			item, s.items[s.n] = s.items[s.n], nil
		}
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
	s := pool.shelves[p]
	if s == nil {
		s = new(shelf[T])
		pool.shelves[p] = s
	}
	if s.n < len(s.items) {
		s.items[s.n] = item
		s.n++
		Unpin(p)
		return
	}
	Unpin(p)
	pool.putShared(item)
}

func (pool *Pool[T]) putShared(item *T) {
	hasRoom := false
	if s := &pool.common; pool.commonMu.TryLock() {
		hasRoom = s.n < len(s.items)
		if hasRoom {
			s.items[s.n] = item
			s.n++
		}
		pool.commonMu.Unlock()
	}
	if !hasRoom {
		pool.spill.Put(item)
	}
}
