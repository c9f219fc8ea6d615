package functrace

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// Figures are what was measured of some calls.
type Figures struct {
	// Calls counts those that began, whether or not they have ended.
	Calls int64
	// Self is the time in them that was in no other traced call.
	Self time.Duration
	// Total includes their callees. Of a recursion, only the outermost call counts.
	Total time.Duration
}

// A Function is the figures of one function.
type Function struct {
	Name string
	Figures
	// Callers divides the figures by caller, the largest total first.
	Callers []Caller
}

// A Caller is the share of a function's figures that one caller accounts for.
type Caller struct {
	// Name is the nearest traced caller, or empty for calls that had none.
	Name string
	Figures
}

// Functions returns the totals of all goroutines, the largest self time first.
// Calls in progress count up to now. A call that ends at this very moment may be
// missing until the next time. Like [Tracers], it may stop the world.
func Functions() []Function {
	sweep()
	return sinceCleared().functions()
}

// Find returns the entry of [Functions] with this name.
func Find(name string) (Function, bool) { return find(Functions(), name) }

// Clear sets the totals to zero. It does not touch frames.
func Clear() {
	sweep()
	cleared.Lock()
	defer cleared.Unlock()
	cleared.at = sinceStart()
}

type sums struct{ calls, self, total int64 }

// A tally holds sums by edge.
type tally map[int64]sums

func (t tally) add(edge int64, s sums) {
	have := t[edge]
	t[edge] = sums{have.calls + s.calls, have.self + s.self, have.total + s.total}
}

func (t tally) subtract(edge int64, s sums) { t.add(edge, sums{-s.calls, -s.self, -s.total}) }

// figures hides that the reading which was subtracted can have seen a call that
// this one missed.
func (s sums) figures() Figures {
	return Figures{max(s.calls, 0), time.Duration(max(s.self, 0)), time.Duration(max(s.total, 0))}
}

func (t tally) functions() []Function {
	edges, index := knownEdges(), map[*Func]int{}
	var list []Function
	for id, s := range t {
		e, share := edges[id], s.figures()
		if share == (Figures{}) {
			continue
		}
		if _, ok := index[e.callee]; !ok {
			index[e.callee] = len(list)
			list = append(list, Function{Name: e.callee.name})
		}
		f := &list[index[e.callee]]
		f.Figures = Figures{f.Calls + share.Calls, f.Self + share.Self, f.Total + share.Total}
		f.Callers = append(f.Callers, Caller{e.caller.Name(), share})
	}
	for _, f := range list {
		slices.SortFunc(f.Callers, func(a, b Caller) int {
			return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name))
		})
	}
	slices.SortFunc(list, func(a, b Function) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func find(list []Function, name string) (Function, bool) {
	if i := slices.IndexFunc(list, func(f Function) bool { return f.Name == name }); i >= 0 {
		return list[i], true
	}
	return Function{}, false
}

type counter struct{ calls, self, total word }

// counters holds each P's sums of ended calls, by edge. They never go down.
var counters [proc.Shards]atomic.Pointer[[]counter]

func count(edge int64, s sums) {
	p := proc.Pin()
	own := counters[p].Load()
	if own == nil || edge >= int64(len(*own)) {
		larger := make([]counter, 2*edge+64)
		if own != nil {
			copy(larger, *own)
		}
		own = &larger
		counters[p].Store(own)
	}
	c := &(*own)[edge]
	increase(&c.calls, s.calls)
	increase(&c.self, s.self)
	increase(&c.total, s.total)
	proc.Unpin(p)
}

// sinceStart reads the ended calls first. A call leaves its stack before it is
// counted, so none is seen twice.
func sinceStart() tally {
	all := tally{}
	for p := range counters {
		own := counters[p].Load()
		for edge := 0; own != nil && edge < len(*own); edge++ {
			if c := &(*own)[edge]; c.calls.Load() > 0 {
				all.add(int64(edge), sums{c.calls.Load(), c.self.Load(), c.total.Load()})
			}
		}
	}
	now := clock.Now().Monotonic
	for _, t := range inUse() {
		t.visitOpen(now, all.add)
	}
	return all
}

var cleared struct {
	sync.Mutex
	at tally
}

func sinceCleared() tally {
	cleared.Lock()
	defer cleared.Unlock()
	all := sinceStart()
	for edge, s := range cleared.at {
		all.subtract(edge, s)
	}
	return all
}
