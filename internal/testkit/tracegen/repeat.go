package tracegen

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// Repeat yields n spans as copies of a capture, in batches of about a thousand
// that name each resource and scope once.
//
// So that a compressor gains no more than from a long capture, each copy has new
// ids, runs at its own speed, and has new digits in the attributes that vary in
// the capture. Copies overlap in time, about twenty at once.
func Repeat(capture []ptrace.Traces, n int) iter.Seq[ptrace.Traces] {
	return func(yield func(ptrace.Traces) bool) {
		c := newCopier(spantest.Spans(capture...))
		for n > 0 {
			td, lists := ptrace.NewTraces(), map[[2]string]ptrace.SpanSlice{}
			for size := 0; size < 1000 && n > 0; {
				c.next()
				for _, s := range c.spans[:min(n, len(c.spans))] {
					c.copy(listFor(td, lists, s).AppendEmpty(), s.Span)
					size, n = size+1, n-1
				}
			}
			if !yield(td) {
				return
			}
		}
	}
}

func listFor(td ptrace.Traces, lists map[[2]string]ptrace.SpanSlice, s spantest.Span) ptrace.SpanSlice {
	key := [2]string{s.Service(), s.Scope.Scope().Name()}
	if _, ok := lists[key]; !ok {
		rs := td.ResourceSpans().AppendEmpty()
		s.Resource.Resource().CopyTo(rs.Resource())
		ss := rs.ScopeSpans().AppendEmpty()
		s.Scope.Scope().CopyTo(ss.Scope())
		lists[key] = ss.Spans()
	}
	return lists[key]
}

type copier struct {
	spans       []spantest.Span
	values      map[string]map[string]bool // The distinct values of each key.
	first, last pcommon.Timestamp
	random      *rand.Rand

	// Of the current copy.
	salt  uint64
	start pcommon.Timestamp
	speed float64
}

func newCopier(spans []spantest.Span) *copier {
	c := &copier{
		spans:  spans,
		values: map[string]map[string]bool{},
		first:  spans[0].StartTimestamp(),
		random: rand.New(rand.NewPCG(1, 2)),
		start:  Epoch,
	}
	for _, s := range spans {
		c.first, c.last = min(c.first, s.StartTimestamp()), max(c.last, s.EndTimestamp())
		eachAttribute(s.Span, func(k string, v pcommon.Value) {
			if c.values[k] == nil {
				c.values[k] = map[string]bool{}
			}
			c.values[k][v.AsString()] = true
		})
	}
	return c
}

func eachAttribute(s ptrace.Span, f func(string, pcommon.Value)) {
	for k, v := range s.Attributes().All() {
		f(k, v)
	}
	for _, e := range s.Events().All() {
		for k, v := range e.Attributes().All() {
			f(k, v)
		}
	}
}

func (c *copier) next() {
	c.salt, c.speed = c.random.Uint64(), 0.5+c.random.Float64()
	c.start += pcommon.Timestamp(c.random.Uint64N(uint64(c.last-c.first)/10 + 1))
}

func (c *copier) copy(dst, src ptrace.Span) {
	src.CopyTo(dst)
	traceID, id, parentID := src.TraceID(), src.SpanID(), src.ParentSpanID()
	c.scramble(traceID[:8], traceID[8:], id[:], parentID[:])
	dst.SetTraceID(traceID)
	dst.SetSpanID(id)
	dst.SetParentSpanID(parentID)
	dst.SetStartTimestamp(c.move(src.StartTimestamp()))
	dst.SetEndTimestamp(c.move(src.EndTimestamp()))
	for _, e := range dst.Events().All() {
		e.SetTimestamp(c.move(e.Timestamp()))
	}
	eachAttribute(dst, c.vary)
}

// scramble maps distinct ids to distinct ids, and zero to zero.
func (c *copier) scramble(ids ...[]byte) {
	for _, id := range ids {
		binary.BigEndian.PutUint64(id, binary.BigEndian.Uint64(id)*(c.salt|1))
	}
}

func (c *copier) move(t pcommon.Timestamp) pcommon.Timestamp {
	return c.start + pcommon.Timestamp(float64(t-c.first)*c.speed)
}

func (c *copier) vary(key string, v pcommon.Value) {
	const fewValues = 4
	switch {
	case len(c.values[key]) <= fewValues:
	case v.Type() == pcommon.ValueTypeInt && v.Int() > 0:
		v.SetInt(c.random.Int64N(v.Int()))
	case v.Type() == pcommon.ValueTypeStr:
		v.SetStr(strings.Map(func(r rune) rune {
			if r >= '0' && r <= '9' {
				return '0' + c.random.Int32N(10)
			}
			return r
		}, v.Str()))
	}
}
