package spantree

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// An offsetRange is the nanoseconds that may be added to a clock, both ends included.
// It is empty if least is above most.
type offsetRange struct{ least, most int64 }

func (r offsetRange) has(offset int64) bool { return r.least <= offset && offset <= r.most }

func (r offsetRange) width() uint64 { return uint64(r.most - r.least) }

func (r offsetRange) reversed() offsetRange { return offsetRange{-r.most, -r.least} }

func (r offsetRange) plus(offset int64) offsetRange {
	return offsetRange{addOffsets(r.least, offset), addOffsets(r.most, offset)}
}

// narrowedBy returns what two ranges share, or r if they share nothing.
func (r offsetRange) narrowedBy(other offsetRange) offsetRange {
	shared := offsetRange{max(r.least, other.least), min(r.most, other.most)}
	if shared.least > shared.most {
		return r
	}
	return shared
}

// choose leaves a clock alone if it can. Otherwise it takes the middle, at which the
// request and the answer were equally long on their way.
func (r offsetRange) choose() int64 {
	if r.has(0) {
		return 0
	}
	return r.least + int64(r.width()/2)
}

// addOffsets returns a sum that stops at ±[math.MaxInt64].
func addOffsets(a, b int64) int64 {
	if b > 0 {
		return min(a, math.MaxInt64-b) + b
	}
	return max(a, -math.MaxInt64-b) + b
}

// A clockBound says how the clock of a host may be moved, against that of another.
type clockBound struct {
	host int32
	offsetRange
}

// hostOffsets returns what to add to the clock of each host, and marks the calls that
// are outvoted.
//
// It spreads out from the reference, always along the narrowest range, which says the
// most. Hosts that no calls connect to the reference spread from the first of them.
func hostOffsets(calls []call, hosts []host, reference int32) []int64 {
	s := clockSolver{
		neighbours: boundsBetween(calls, hosts),
		offsets:    make([]int64, len(hosts)),
		settled:    make([]bool, len(hosts)),
	}
	s.spreadFrom(reference)
	for h := range int32(len(hosts)) {
		s.spreadFrom(h)
	}
	return s.offsets
}

type clockSolver struct {
	// These are by host. A neighbour's range is against the host's own clock.
	neighbours [][]clockBound
	offsets    []int64
	settled    []bool
}

func (s *clockSolver) spreadFrom(start int32) {
	// The ranges that wait are against the clock of start.
	waiting := boundHeap{{host: start}}
	for len(waiting) > 0 {
		next := heap.Pop(&waiting).(clockBound)
		if s.settled[next.host] {
			continue
		}
		offset := s.narrow(next).choose()
		s.offsets[next.host], s.settled[next.host] = offset, true
		for _, neighbour := range s.neighbours[next.host] {
			if !s.settled[neighbour.host] {
				heap.Push(&waiting, clockBound{neighbour.host, neighbour.plus(offset)})
			}
		}
	}
}

// narrow returns the part of a host's range that suits its settled neighbours. If the
// host has to move, it prefers the part that lets the other neighbours stay.
func (s *clockSolver) narrow(b clockBound) offsetRange {
	r := b.offsetRange
	for _, neighbour := range s.neighbours[b.host] {
		if s.settled[neighbour.host] {
			r = r.narrowedBy(neighbour.reversed().plus(s.offsets[neighbour.host]))
		}
	}
	if r.has(0) {
		return r
	}
	for _, neighbour := range s.neighbours[b.host] {
		if !s.settled[neighbour.host] {
			r = r.narrowedBy(neighbour.reversed())
		}
	}
	return r
}

// boundsBetween returns, by host, the range that its calls with each other host agree on.
func boundsBetween(calls []call, hosts []host) [][]clockBound {
	type pair struct{ low, high int32 }
	var pairs internTable[pair]
	var members [][]*call // By index into pairs.
	for i := range calls {
		c := &calls[i]
		index := pairs.intern(pair{min(c.client, c.server), max(c.client, c.server)})
		if int(index) == len(members) {
			members = append(members, nil)
		}
		members[index] = append(members[index], c)
	}

	neighbours := make([][]clockBound, len(hosts))
	for index, p := range pairs.values {
		// Each range here is of the high host against the low one.
		ranges := make([]offsetRange, len(members[index]))
		for i, c := range members[index] {
			ranges[i] = c.fits
			if c.server == p.low {
				ranges[i] = c.fits.reversed()
			}
		}
		agreed, votes := mostAgreed(ranges)
		neighbours[p.low] = append(neighbours[p.low], clockBound{p.high, agreed})
		neighbours[p.high] = append(neighbours[p.high], clockBound{p.low, agreed.reversed()})

		// Hosts without a name may be several, so their calls need not agree.
		named := hosts[p.low].resource == nil && hosts[p.high].resource == nil
		for i, c := range members[index] {
			c.outvoted = named && 2*votes > len(ranges) && !ranges[i].has(agreed.least)
		}
	}
	return neighbours
}

// mostAgreed returns the offsets that lie in the most ranges, and in how many. Of
// several such stretches it returns the nearest to zero.
func mostAgreed(ranges []offsetRange) (best offsetRange, votes int) {
	starts, ends := make([]int64, len(ranges)), make([]int64, len(ranges))
	for i, r := range ranges {
		starts[i], ends[i] = r.least, r.most
	}
	slices.Sort(starts)
	slices.Sort(ends)
	distance := func(r offsetRange) int64 { return max(r.least, -r.most, 0) }
	ended := 0
	for i, start := range starts {
		for ends[ended] < start {
			ended++
		}
		here, open := offsetRange{start, ends[ended]}, i+1-ended
		if open > votes || open == votes && distance(here) < distance(best) {
			best, votes = here, open
		}
	}
	return best, votes
}

// A boundHeap has the narrowest range on top.
type boundHeap []clockBound

func (h boundHeap) Len() int      { return len(h) }
func (h boundHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *boundHeap) Push(b any)   { *h = append(*h, b.(clockBound)) }

func (h boundHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].width(), h[j].width()), cmp.Compare(h[i].host, h[j].host)) < 0
}

func (h *boundHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
