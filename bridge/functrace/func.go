package functrace

import (
	"sync"
	"sync/atomic"
)

// A Func is a function that can be traced.
type Func struct {
	name string
	// id counts from 1. The caller of an outermost call is 0.
	id uint32
	// edges is a hash table by caller, at most half full. An entry has the
	// caller's id in its high half and the edge's in its low half, or is zero.
	edges atomic.Pointer[[]atomic.Uint64]
	// callers counts the entries. The registry's lock guards it.
	callers int
}

// An edge is a function as called by one other, or by none.
type edge struct{ caller, callee *Func }

// The registry only grows. Edge 0 is not used.
var registry = struct {
	sync.Mutex
	funcs map[string]*Func
	edges []edge
}{funcs: map[string]*Func{}, edges: make([]edge, 1)}

// Define returns the function with this name, which it creates if there is none.
// Functions are never freed, so make no names of unbounded data.
func Define(name string) *Func {
	registry.Lock()
	defer registry.Unlock()
	f := registry.funcs[name]
	if f == nil {
		f = &Func{name: name, id: uint32(len(registry.funcs) + 1)}
		f.edges.Store(new(make([]atomic.Uint64, 2)))
		registry.funcs[name] = f
	}
	return f
}

// Name returns the name that the function was defined with, or "" for nil.
func (f *Func) Name() string {
	if f == nil {
		return ""
	}
	return f.name
}

// probe returns the entry of a caller, or else the free one where it belongs.
func probe(table []atomic.Uint64, caller uint32) (*atomic.Uint64, uint64) {
	for i := caller * 0x9e3779b1 >> 8; ; i++ {
		entry := &table[i&uint32(len(table)-1)]
		if v := entry.Load(); v == 0 || uint32(v>>32) == caller {
			return entry, v
		}
	}
}

func (f *Func) addEdge(caller *Func, callerID uint32) uint64 {
	registry.Lock()
	defer registry.Unlock()
	table := *f.edges.Load()
	if _, v := probe(table, callerID); v != 0 {
		return v
	}
	if f.callers++; 2*f.callers > len(table) {
		larger := make([]atomic.Uint64, 2*len(table))
		for i := range table {
			if v := table[i].Load(); v != 0 {
				entry, _ := probe(larger, uint32(v>>32))
				entry.Store(v)
			}
		}
		f.edges.Store(&larger)
		table = larger
	}
	v := uint64(callerID)<<32 | uint64(len(registry.edges))
	registry.edges = append(registry.edges, edge{caller, f})
	entry, _ := probe(table, callerID)
	entry.Store(v)
	return v
}

// knownEdges returns every edge whose id was seen before the call.
func knownEdges() []edge {
	registry.Lock()
	defer registry.Unlock()
	return registry.edges
}
