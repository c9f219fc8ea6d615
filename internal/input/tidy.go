package input

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// A tidier drops spans that it has seen, and repairs the others. One walk does
// both: each method repairs the text of a part and returns its digest.
type tidier struct {
	seed  uint64
	seen  seenSet
	spans []identity
	fresh []bool
}

func newTidier() *tidier { return &tidier{seed: rand.Uint64()} }

func nameServices(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		attrs := rs.Resource().Attributes()
		if name, ok := attrs.Get(string(semconv.ServiceNameKey)); !ok || name.AsString() == "" {
			attrs.PutStr(string(semconv.ServiceNameKey), spantree.UnknownService)
		}
	}
}

// batch tidies td, and counts its spans in sum.
func (t *tidier) batch(td ptrace.Traces, sum *Summary) {
	for _, rs := range td.ResourceSpans().All() {
		resource := t.attributes(rs.Resource().Attributes())
		t.text(rs.SchemaUrl(), rs.SetSchemaUrl)
		for _, ss := range rs.ScopeSpans().All() {
			scope := ss.Scope()
			t.text(ss.SchemaUrl(), ss.SetSchemaUrl)
			origin := t.digest(resource, t.text(scope.Name(), scope.SetName), t.text(scope.Version(), scope.SetVersion), t.attributes(scope.Attributes()))
			t.dropRepeats(ss.Spans(), origin, sum)
		}
	}
}

func (t *tidier) dropRepeats(spans ptrace.SpanSlice, origin uint64, sum *Summary) {
	t.spans, t.fresh = t.spans[:0], t.fresh[:0]
	for _, s := range spans.All() {
		t.spans = append(t.spans, identity{number(s.SpanID()), t.span(origin, s)})
	}
	// In a loop of their own, the table's cache misses overlap.
	for _, s := range t.spans {
		t.fresh = append(t.fresh, t.seen.add(s))
	}
	fresh := t.fresh
	spans.RemoveIf(func(s ptrace.Span) bool {
		repeat := !fresh[0]
		if fresh = fresh[1:]; repeat {
			sum.Repeats++
		} else {
			sum.count(s)
		}
		return repeat
	})
}

func (t *tidier) span(origin uint64, s ptrace.Span) uint64 {
	status, state := s.Status(), s.TraceState()
	h := t.digest(origin, t.ids(s.TraceID(), s.SpanID()), number(s.ParentSpanID()), t.text(s.Name(), s.SetName),
		uint64(s.StartTimestamp()), uint64(s.EndTimestamp()), uint64(s.Kind()), uint64(status.Code()),
		t.text(status.Message(), status.SetMessage), t.text(state.AsRaw(), state.FromRaw), t.attributes(s.Attributes()),
		uint64(s.DroppedAttributesCount()), uint64(s.DroppedEventsCount()), uint64(s.DroppedLinksCount()))
	for _, e := range s.Events().All() {
		// Their order does not count, since Jaeger changes it.
		h += t.digest(uint64(e.Timestamp()), t.text(e.Name(), e.SetName), t.attributes(e.Attributes()), uint64(e.DroppedAttributesCount()))
	}
	for _, l := range s.Links().All() {
		state := l.TraceState()
		h = t.digest(h, t.ids(l.TraceID(), l.SpanID()), t.text(state.AsRaw(), state.FromRaw), t.attributes(l.Attributes()), uint64(l.DroppedAttributesCount()))
	}
	return h
}

// attributes returns a digest that does not depend on their order.
func (t *tidier) attributes(m pcommon.Map) (sum uint64) {
	badKey := false
	for k, v := range m.All() {
		key, ascii := scan(t.seed, k)
		badKey = badKey || !ascii && !utf8.ValidString(k)
		sum += t.value(key, v)
	}
	if !badKey {
		return sum
	}
	repairKeys(m)
	return t.attributes(m)
}

// repairKeys keeps every value, even where that makes two keys equal.
func repairKeys(m pcommon.Map) {
	var keys []string
	values := pcommon.NewSlice()
	for k, v := range m.All() {
		keys = append(keys, repair(k))
		v.MoveTo(values.AppendEmpty())
	}
	m.Clear()
	attrconv.PutKeys(m, keys)
	i := 0
	for _, v := range m.All() {
		values.At(i).MoveTo(v)
		i++
	}
}

// value adds v to the digest h. It recurses only as deep as the readers' limit
// on nesting allows.
func (t *tidier) value(h uint64, v pcommon.Value) uint64 {
	typ := v.Type()
	h = mix(h, uint64(typ))
	switch typ {
	case pcommon.ValueTypeStr:
		h = mix(h, t.text(v.Str(), v.SetStr))
	case pcommon.ValueTypeInt:
		h = mix(h, uint64(v.Int()))
	case pcommon.ValueTypeDouble:
		h = mix(h, math.Float64bits(v.Double()))
	case pcommon.ValueTypeBool:
		if v.Bool() {
			h = mix(h, 1)
		}
	case pcommon.ValueTypeBytes:
		h, _ = scan(h, string(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		h = mix(h, t.attributes(v.Map()))
	case pcommon.ValueTypeSlice:
		h = mix(h, uint64(v.Slice().Len()))
		for _, item := range v.Slice().All() {
			h = t.value(h, item)
		}
	}
	return h
}

func (t *tidier) text(s string, set func(string)) uint64 {
	h, ascii := scan(t.seed, s)
	if !ascii && !utf8.ValidString(s) {
		s = repair(s)
		set(s)
		h, _ = scan(t.seed, s)
	}
	return h
}

// repair replaces each invalid byte by U+FFFD, as JSON readers do.
func repair(s string) string { return string([]rune(s)) }

func (t *tidier) ids(trace pcommon.TraceID, span pcommon.SpanID) uint64 {
	return t.digest(number([8]byte(trace[:8])), number([8]byte(trace[8:])), number(span))
}

func (t *tidier) digest(words ...uint64) uint64 {
	h := t.seed
	for _, w := range words {
		h = mix(h, w)
	}
	return h
}

func number(id [8]byte) uint64 { return binary.LittleEndian.Uint64(id[:]) }
