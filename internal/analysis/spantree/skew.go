package spantree

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// This file corrects the clocks of one trace, so that a trace reads the same
// whatever else is in the input.
//
//  1. Each call from one host to another gives a range of offsets: those that
//     put the server's span inside the client's.
//  2. The calls between two hosts agree on one range, and the ranges give each host
//     an offset from the root's clock (offsets.go).
//  3. Every span moves by its host's offset. A call that is still outside its client
//     then moves by itself, with what it did on that host.

// looksSkewed is the quick test of whether a trace needs the steps above.
func looksSkewed(parent, child *storedSpan) bool {
	return child.resource != parent.resource &&
		(child.start < parent.start || child.end > parent.end && child.kind == ptrace.SpanKindServer)
}

// A call is a span whose parent is on another host, and which must lie inside it.
type call struct {
	// client and server are indexes into corrector.hosts.
	client, server int32
	// fits is how far the span can be moved against its parent, to lie inside it.
	fits offsetRange
	// outvoted says that most calls between the two hosts agree on another offset.
	outvoted bool
}

// A corrector holds the work on one trace.
type corrector struct {
	keys *keyTable
	// nodes are the trace's, and first is the index in the tree of the first of them.
	nodes []node
	first int32

	hosts  internTable[host]
	hostOf []int32 // By index into nodes: an index into hosts.
	calls  []call
	callOf []int32 // By index into nodes: an index into calls, or none.
}

// correctSkew shifts l.spans, whose nodes are nodes[from:], and makes them ready to
// be chained again. It reports whether any span moved.
func (l *linker) correctSkew(nodes []node, from int) bool {
	c := corrector{keys: l.tree.keys, nodes: nodes[from:], first: int32(from)}
	if !c.findCalls(&l.hosts) {
		return false
	}
	offsets := c.spanOffsets(hostOffsets(c.calls, c.hosts.values, c.referenceHost()))
	shifts := c.summarize(offsets)
	if len(shifts) == 0 {
		return false
	}
	if l.tree.shifts == nil {
		l.tree.shifts = map[pcommon.TraceID][]Shift{}
	}
	l.tree.shifts[l.tree.traceIDs[c.nodes[0].stored.traceIndex]] = shifts

	traceStart := allTime.End
	for i := range l.spans {
		s := &l.spans[i]
		s.firstChild = none
		if s.stored.hasTime() {
			offset := offsets[s.nodeIndex-c.first]
			s.interval = Interval{s.interval.Start + offset, s.interval.End + offset}
			s.shifted = offset != 0
			traceStart = min(traceStart, s.interval.Start)
		}
	}
	for i := range l.spans {
		if s := &l.spans[i]; !s.stored.hasTime() {
			s.interval = Interval{traceStart, traceStart}
		}
	}
	return true
}

func (s *storedSpan) hasTime() bool { return s.start != 0 || s.end != 0 }

// findCalls lists the hosts and the calls, and reports whether a call lies outside
// its client.
func (c *corrector) findCalls(hosts *hostTable) (skewed bool) {
	c.hostOf = make([]int32, len(c.nodes))
	c.callOf = make([]int32, len(c.nodes))
	for i := range c.nodes {
		n := &c.nodes[i]
		c.hostOf[i] = c.hosts.intern(hosts.of(n.stored.resource))
		c.callOf[i] = none
		if n.parent == none {
			continue
		}
		parent := &c.nodes[n.parent-c.first]
		parentHost := c.hostOf[n.parent-c.first]
		if parentHost == c.hostOf[i] || !c.mustFit(n, parent) {
			continue
		}
		fits := offsetsThatFit(n.Interval, parent.Interval)
		skewed = skewed || !fits.has(0)
		c.callOf[i] = int32(len(c.calls))
		c.calls = append(c.calls, call{client: parentHost, server: c.hostOf[i], fits: fits})
	}
	return skewed
}

// offsetsThatFit returns how far a child can be moved to lie inside its parent. A
// slight overhang counts as inside.
func offsetsThatFit(child, parent Interval) offsetRange {
	fits := offsetRange{parent.Start - child.Start, parent.End - child.End}
	slight := slightOverhang(child)
	if fits.least <= slight && fits.most >= -slight {
		return offsetRange{min(fits.least, 0), max(fits.most, 0)}
	}
	return fits
}

// mustFit reports whether a span belongs inside its parent.
func (c *corrector) mustFit(child, parent *node) bool {
	switch {
	case child.detached || !child.isAsGiven() || !parent.isAsGiven():
		return false
	case child.Duration() > parent.Duration():
		return false // The client gave up.
	case child.Start < parent.Start:
		return !parent.stored.flag(marker.KeyStartUnknown, c.keys) // No effect precedes its cause.
	case !child.outlives(parent):
		return true
	}
	isRequest := child.stored.kind == ptrace.SpanKindServer && parent.stored.kind == ptrace.SpanKindClient
	return isRequest && c.gotAnswer(parent.stored, child.stored)
}

// isAsGiven reports whether the span has both its times, and they needed no repair.
func (n *node) isAsGiven() bool {
	return n.stored.start != 0 && uint64(n.Start) == uint64(n.stored.start) && uint64(n.End) == uint64(n.stored.end)
}

// gotAnswer reports whether a client ended because its server had answered. One that
// timed out may well end before a server that had the request in a queue.
func (c *corrector) gotAnswer(client, server *storedSpan) bool {
	if client.flag(marker.KeyUnfinished, c.keys) || server.flag(marker.KeyUnfinished, c.keys) {
		return false
	}
	if client.status != ptrace.StatusCodeError {
		return true
	}
	const cancelled, deadlineExceeded = 1, 4
	for key, v := range client.attributes(c.keys).All() {
		switch key {
		case "http.response.status_code", "http.status_code":
			return true
		case "rpc.grpc.status_code":
			return v.Int() != cancelled && v.Int() != deadlineExceeded
		}
	}
	return server.status == ptrace.StatusCodeError
}

// referenceHost returns the host whose clock stays: that of the first span with no
// parent id, or else of the first root.
func (c *corrector) referenceHost() int32 {
	for i := range c.nodes {
		if n := &c.nodes[i]; n.parent == none && n.stored.parentID == 0 {
			return c.hostOf[i]
		}
	}
	return c.hostOf[0]
}

// spanOffsets returns how far each of the nodes moves.
func (c *corrector) spanOffsets(byHost []int64) []int64 {
	offsets := make([]int64, len(c.nodes))
	for i := range c.nodes {
		n := &c.nodes[i]
		offset := byHost[c.hostOf[i]]
		parent := n.parent - c.first
		switch {
		case n.parent == none:
		case c.hostOf[parent] == c.hostOf[i]:
			offset = offsets[parent]
		case c.callOf[i] != none:
			call := c.calls[c.callOf[i]]
			fits := call.fits.plus(offsets[parent])
			// A call that was outvoted may be late, but cannot start before its client.
			if offset < fits.least || offset > fits.most && !call.outvoted {
				offset = fits.choose()
			}
		}
		// No time may leave the range of timestamps.
		offsets[i] = min(max(offset, -n.Start), allTime.End-n.End)
	}
	return offsets
}

// summarize returns a Shift for each host on which a span moves.
func (c *corrector) summarize(offsets []int64) []Shift {
	var all shiftList
	for i, offset := range offsets {
		if offset != 0 && c.nodes[i].stored.hasTime() {
			by := time.Duration(offset)
			all.add(Shift{Host: c.hosts.values[c.hostOf[i]].name(), Least: by, Most: by, Spans: 1})
		}
	}
	for i := range all.shifts {
		all.shifts[i].Traces = 1
	}
	return all.shifts
}
