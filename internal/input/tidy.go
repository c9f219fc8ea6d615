package input

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/spantree"
)

// A tidier drops spans that it has seen, and repairs the others. One walk does
// both: each method repairs the text of a part and returns its digest.
type tidier struct {
	seed maphash.Seed
	seen map[identity]struct{}
}

// An identity holds the span id whole, so only spans that share one can be
// mistaken for each other, with a chance of one in 2^64.
type identity struct {
	id     pcommon.SpanID
	digest uint64
}

func newTidier() *tidier {
	return &tidier{seed: maphash.MakeSeed(), seen: map[identity]struct{}{}}
}

// batch tidies td, and counts its spans in sum.
func (t *tidier) batch(td ptrace.Traces, sum *Summary) {
	for _, rs := range td.ResourceSpans().All() {
		attrs := rs.Resource().Attributes()
		if name, ok := attrs.Get(string(semconv.ServiceNameKey)); !ok || name.AsString() == "" {
			attrs.PutStr(string(semconv.ServiceNameKey), spantree.UnknownService)
		}
		resource := t.attributes(attrs)
		t.text(rs.SchemaUrl(), rs.SetSchemaUrl)
		for _, ss := range rs.ScopeSpans().All() {
			scope := ss.Scope()
			t.text(ss.SchemaUrl(), ss.SetSchemaUrl)
			origin := mix(resource, t.text(scope.Name(), scope.SetName), t.text(scope.Version(), scope.SetVersion), t.attributes(scope.Attributes()))
			ss.Spans().RemoveIf(func(s ptrace.Span) bool {
				before := len(t.seen)
				t.seen[identity{s.SpanID(), mix(origin, t.span(s))}] = struct{}{}
				if len(t.seen) == before {
					sum.Repeats++
					return true
				}
				sum.count(s)
				return false
			})
		}
	}
}

func (t *tidier) span(s ptrace.Span) uint64 {
	status, state := s.Status(), s.TraceState()
	h := mix(ids(s.TraceID(), s.ParentSpanID()), t.text(s.Name(), s.SetName),
		uint64(s.StartTimestamp()), uint64(s.EndTimestamp()), uint64(s.Kind()), uint64(status.Code()),
		t.text(status.Message(), status.SetMessage), t.text(state.AsRaw(), state.FromRaw), t.attributes(s.Attributes()),
		uint64(s.DroppedAttributesCount()), uint64(s.DroppedEventsCount()), uint64(s.DroppedLinksCount()))
	for _, e := range s.Events().All() {
		// Their order does not count, since Jaeger changes it.
		h += mix(uint64(e.Timestamp()), t.text(e.Name(), e.SetName), t.attributes(e.Attributes()))
	}
	for _, l := range s.Links().All() {
		state := l.TraceState()
		h = mix(h, ids(l.TraceID(), l.SpanID()), t.text(state.AsRaw(), state.FromRaw), t.attributes(l.Attributes()))
	}
	return h
}

// attributes returns a digest that does not depend on their order.
func (t *tidier) attributes(m pcommon.Map) (sum uint64) {
	badKey := false
	for k, v := range m.All() {
		badKey = badKey || !utf8.ValidString(k)
		sum += mix(maphash.String(t.seed, k), t.value(v))
	}
	if !badKey {
		return sum
	}
	repaired := pcommon.NewMap()
	for k, v := range m.All() {
		v.MoveTo(repaired.PutEmpty(repair(k)))
	}
	repaired.MoveTo(m)
	return t.attributes(m)
}

// value recurses only as deep as the readers' limit on nesting allows.
func (t *tidier) value(v pcommon.Value) uint64 {
	var h uint64
	typ := v.Type()
	switch typ {
	case pcommon.ValueTypeStr:
		h = t.text(v.Str(), v.SetStr)
	case pcommon.ValueTypeInt:
		h = uint64(v.Int())
	case pcommon.ValueTypeDouble:
		h = math.Float64bits(v.Double())
	case pcommon.ValueTypeBool:
		if v.Bool() {
			h = 1
		}
	case pcommon.ValueTypeBytes:
		h = maphash.Bytes(t.seed, v.Bytes().AsRaw())
	case pcommon.ValueTypeMap:
		h = t.attributes(v.Map())
	case pcommon.ValueTypeSlice:
		for _, item := range v.Slice().All() {
			h = mix(h, t.value(item))
		}
	}
	return mix(uint64(typ), h)
}

func (t *tidier) text(s string, set func(string)) uint64 {
	if s == "" {
		return 0
	}
	if !utf8.ValidString(s) {
		s = repair(s)
		set(s)
	}
	return maphash.String(t.seed, s)
}

// repair replaces each invalid byte by U+FFFD, as JSON readers do.
func repair(s string) string { return string([]rune(s)) }

func ids(trace pcommon.TraceID, span pcommon.SpanID) uint64 {
	word := binary.LittleEndian.Uint64
	return mix(word(trace[:8]), word(trace[8:]), word(span[:]))
}

// mix digests words in order. Each step is one to one, so changing any single
// word changes the result.
func mix(words ...uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	h := uint64(odd)
	for _, w := range words {
		h = bits.RotateLeft64((h^w)*odd, 32) * odd
	}
	return h
}
