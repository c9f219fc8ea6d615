package functrace

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// residents are tracers that stay in place when idle, for the next goroutine with
// the same low bits in its id. To take one and give it back costs a single atomic
// operation. A goroutine that finds its resident taken puts a spare in a bucket.
var residents [256]atomic.Pointer[tracer]

func residentFor(goroutine int64) *atomic.Pointer[tracer] { return &residents[uint8(goroutine)] }

// A bucket holds the spares in use whose goroutine ids have the same low bits.
// Ids count up, so nearly all are in first. It fills a cache line.
type bucket struct {
	first   atomic.Pointer[tracer]
	crowded atomic.Bool
	mu      sync.Mutex
	others  *tracer // a list through tracer.next
	_       [32]byte
}

var (
	buckets [4096]bucket
	spare   proc.Pool[tracer]
)

func bucketOf(goroutine int64) *bucket { return &buckets[uint64(goroutine)%uint64(len(buckets))] }

// find returns a goroutine's tracer, or nil.
func (b *bucket) find(goroutine int64) *tracer {
	if t := b.first.Load(); t != nil && t.goroutine.Load() == goroutine {
		return t
	}
	if !b.crowded.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.others
	for t != nil && t.goroutine.Load() != goroutine {
		t = t.next
	}
	return t
}

func (b *bucket) addOther(t *tracer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t.next, b.others = b.others, t
	b.crowded.Store(true)
}

func (b *bucket) removeOther(t *tracer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for link := &b.others; *link != nil; link = &(*link).next {
		if *link == t {
			*link, t.next = t.next, nil
			break
		}
	}
	b.crowded.Store(b.others != nil)
}

// existingTracer returns the calling goroutine's tracer, or nil.
func existingTracer() *tracer {
	goroutine := proc.Goroutine()
	if t := residentFor(goroutine).Load(); t != nil && t.goroutine.Load() == goroutine {
		return t
	}
	return bucketOf(goroutine).find(goroutine)
}

// ownTracer returns the calling goroutine's tracer, and gives it one if need be.
func ownTracer() *tracer {
	goroutine := proc.Goroutine()
	t := residentFor(goroutine).Load()
	if t != nil && t.goroutine.Load() == goroutine {
		return t
	}
	if b := bucketOf(goroutine); b.first.Load() != nil || b.crowded.Load() {
		if own := b.find(goroutine); own != nil {
			return own
		}
	}
	if t != nil && t.goroutine.CompareAndSwap(0, goroutine) {
		return t
	}
	return takeSpare(goroutine)
}

func takeSpare(goroutine int64) *tracer {
	t := spare.Get()
	if t == nil {
		t = newTracer()
	}
	t.goroutine.Store(goroutine)
	if home := residentFor(goroutine); home.Load() == nil && home.CompareAndSwap(nil, t) {
		return t
	}
	if b := bucketOf(goroutine); !b.first.CompareAndSwap(nil, t) {
		b.addOther(t)
	}
	return t
}

func (t *tracer) releaseIfIdle() {
	if t.depth.Load() > 0 || len(t.bindings) > 0 || len(t.frames) > 0 || t.recording {
		return
	}
	reusable := len(t.calls) <= keptDepth
	if reusable && residentFor(t.goroutine.Load()).Load() == t {
		t.goroutine.Store(0)
		return
	}
	if t.unlink(); reusable {
		t.goroutine.Store(0)
		spare.Put(t)
	}
}

func (t *tracer) isLinked() bool {
	goroutine := t.goroutine.Load()
	return residentFor(goroutine).Load() == t || bucketOf(goroutine).find(goroutine) == t
}

// unlink leaves the goroutine's id in the tracer, so that whoever has just found
// it among the residents cannot claim it.
func (t *tracer) unlink() {
	goroutine := t.goroutine.Load()
	if home := residentFor(goroutine); home.Load() == t {
		home.Store(nil)
		return
	}
	if b := bucketOf(goroutine); !b.first.CompareAndSwap(t, nil) {
		b.removeOther(t)
	}
}

// inUse returns the tracers by goroutine.
func inUse() map[int64]*tracer {
	all := map[int64]*tracer{}
	for i := range residents {
		if t := residents[i].Load(); t != nil {
			all[t.goroutine.Load()] = t
		}
	}
	for i := range buckets {
		b := &buckets[i]
		if t := b.first.Load(); t != nil {
			all[t.goroutine.Load()] = t
		}
		if b.crowded.Load() {
			b.mu.Lock()
			for t := b.others; t != nil; t = t.next {
				all[t.goroutine.Load()] = t
			}
			b.mu.Unlock()
		}
	}
	delete(all, 0)
	return all
}

// A Tracer is a goroutine that is in a traced call, or has a binding or a frame.
type Tracer struct {
	Goroutine int64
	// Stack names the calls in progress, outermost first.
	Stack []string
}

// Tracers lists the tracers by goroutine. To tell which goroutines have ended, it
// stops the world as [runtime.Stack] does, unless no other goroutine has one.
func Tracers() []Tracer {
	sweep()
	var list []Tracer
	for goroutine, t := range inUse() {
		var stack []string
		t.visitOpen(0, func(edge int64, _ sums) { stack = append(stack, knownEdges()[edge].callee.name) })
		slices.Reverse(stack)
		list = append(list, Tracer{goroutine, stack})
	}
	slices.SortFunc(list, func(a, b Tracer) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
	return list
}
