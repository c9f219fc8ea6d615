package functrace

import (
	"bytes"
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/proc"
)

// A bucket holds the tracers in use whose goroutine ids have the same low bits.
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
	return b.findOther(goroutine)
}

func (b *bucket) findOther(goroutine int64) *tracer {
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
	return bucketOf(goroutine).find(goroutine)
}

// ownTracer returns the calling goroutine's tracer, and gives it one if need be.
func ownTracer() *tracer {
	goroutine := proc.Goroutine()
	// This is find, which is too large to be inlined.
	b := bucketOf(goroutine)
	t := b.first.Load()
	if t != nil && t.goroutine.Load() == goroutine {
		return t
	}
	if b.crowded.Load() {
		if t = b.findOther(goroutine); t != nil {
			return t
		}
	}
	if t = spare.Get(); t == nil {
		t = newTracer()
	}
	t.goroutine.Store(goroutine)
	if !b.first.CompareAndSwap(nil, t) {
		b.addOther(t)
	}
	return t
}

func (t *tracer) releaseIfIdle() {
	if t.depth.Load() > 0 || len(t.bindings) > 0 || len(t.frames) > 0 || t.recording {
		return
	}
	t.unlink()
	if len(t.calls) <= keptDepth {
		spare.Put(t)
	}
}

func (t *tracer) unlink() {
	if b := bucketOf(t.goroutine.Load()); !b.first.CompareAndSwap(t, nil) {
		b.removeOther(t)
	}
	t.goroutine.Store(0)
}

// inUse returns the tracers by goroutine.
func inUse() map[int64]*tracer {
	all := map[int64]*tracer{}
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

// A goroutine that ends without leaving its outermost call takes its tracer out
// of circulation, so that new ones are made. untilSweep counts those down.
var (
	untilSweep atomic.Int64
	sweeping   sync.Mutex
)

const leastBetweenSweeps = 256

func newTracer() *tracer {
	if untilSweep.Add(-1) == -leastBetweenSweeps {
		go func() { untilSweep.Store(int64(sweepIfLeaking())) }()
	}
	return new(tracer)
}

// sweepIfLeaking sweeps only if most tracers must be those of ended goroutines.
// It returns how many are left.
func sweepIfLeaking() int {
	if n := len(inUse()); n <= 2*runtime.NumGoroutine() {
		return n
	}
	return sweep()
}

// sweep drops the tracers of goroutines that have ended, and counts their open
// calls. It returns how many are left.
func sweep() int {
	sweeping.Lock()
	defer sweeping.Unlock()
	suspects := inUse()
	left := len(suspects)
	if delete(suspects, proc.Goroutine()); len(suspects) == 0 {
		return left
	}
	for line := range bytes.Lines(allStacks()) {
		if rest, ok := bytes.CutPrefix(line, []byte("goroutine ")); ok {
			digits, _, _ := bytes.Cut(rest, []byte(" "))
			living, _ := strconv.ParseInt(string(digits), 10, 64)
			delete(suspects, living)
		}
	}
	for goroutine, t := range suspects {
		if t.goroutine.Load() == goroutine {
			t.unlink()
			t.visitOpen(0, count)
			left--
		}
	}
	return left
}

func allStacks() []byte {
	for size := 2048 * (runtime.NumGoroutine() + 8); ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return buf[:n]
		}
	}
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
