// Package tracegen makes traces for tests and benchmarks: hostile ones for
// property tests, and large ones of known shapes.
package tracegen

import (
	"flag"
	"math"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// Epoch is the time around which the traces lie, in Unix nanoseconds.
const Epoch = 1_798_198_860_000_000_123

var (
	text = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", "a", "b", "1", "1.0", "true", "null", "NaN", "0x00", "[1]",
		`{"a": 1}`, `"`, `\`, `\u0041`, "\x00\x1b[2J\n", "\u2028\ufffd😀",
		"</script>", "https://example.com/?q=1", "{marker.name}", "__proto__",
		"constructor", "type", "name", "cause", "Span", "Network",
		"main.f\n\t/src/f.go:3\nmain.main\n\t/src/main.go:9",
	}))
	key = rapid.OneOf(text, rapid.SampledFrom([]string{
		"a", "b", "n", "service.name", marker.KeyType, marker.KeyStack,
		marker.KeyCategory, marker.KeyUnfinished, marker.KeyThreadName,
	}))
	schema = rapid.SampledFrom([]string{
		`{"type":"a","fields":[{"key":"a","inLabel":true},{"key":"n","format":"integer","graph":"line"}]}`,
		`{"type":"a","fields":[{"key":"b","format":"duration"},{"key":"n","format":"time"},` +
			`{"key":"a","format":"url"}]}`,
		`{"type":"Span","fields":[{"key":"name","format":"table"},{"key":"type","format":"bytes"},` +
			`{"key":"a","format":"entity"}]}`,
		`{"type":"Network","fields":[{"key":"__proto__"},{"key":"cause"},{"key":"a"},{"key":"a","graph":"pie"}]}`,
		`{"type":`,
	})
	count   = rapid.SampledFrom([]uint32{0, 0, 0, 1, 256, math.MaxUint32})
	integer = rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{1<<53 - 1, 1 << 53, 1<<53 + 1, -1<<53 - 1}))
	double  = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{
		math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1, 1e21,
	}))
	nearEpoch = rapid.Uint64Range(Epoch, Epoch+3e9)
	anyTime   = rapid.OneOf(nearEpoch, rapid.Uint64(), rapid.Uint64Range(Epoch, Epoch+1e17))
)

// Check is [rapid.Check] with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// Hostile draws a batch that uses every field of OTLP with awkward values. Ids
// are few, so they collide, and parents go missing or form cycles.
func Hostile(t *rapid.T) ptrace.Traces {
	times := nearEpoch
	if rapid.Bool().Draw(t, "wild times") {
		times = anyTime
	}
	td := ptrace.NewTraces()
	for range rapid.IntRange(1, 3).Draw(t, "resources") {
		rs := td.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl(text.Draw(t, "url"))
		rs.Resource().SetDroppedAttributesCount(count.Draw(t, "dropped"))
		fillMap(t, rs.Resource().Attributes(), 2)
		for range rapid.IntRange(1, 2).Draw(t, "scopes") {
			fillScope(t, rs.ScopeSpans().AppendEmpty(), times)
		}
	}
	return td
}

func fillScope(t *rapid.T, ss ptrace.ScopeSpans, times *rapid.Generator[uint64]) {
	ss.SetSchemaUrl(text.Draw(t, "url"))
	ss.Scope().SetName(text.Draw(t, "scope"))
	ss.Scope().SetVersion(text.Draw(t, "version"))
	ss.Scope().SetDroppedAttributesCount(count.Draw(t, "dropped"))
	fillMap(t, ss.Scope().Attributes(), 1)
	if rapid.Bool().Draw(t, "typed") {
		ss.Scope().Attributes().PutStr(marker.KeySchema, schema.Draw(t, "schema"))
	}
	for range rapid.IntRange(1, 4).Draw(t, "spans") {
		fillSpan(t, ss.Spans().AppendEmpty(), times)
	}
}

func fillSpan(t *rapid.T, s ptrace.Span, times *rapid.Generator[uint64]) {
	id := rapid.ByteRange(0, 6)
	s.SetTraceID(pcommon.TraceID{15: rapid.ByteRange(0, 1).Draw(t, "trace")})
	s.SetSpanID(pcommon.SpanID{id.Draw(t, "id")})
	s.SetParentSpanID(pcommon.SpanID{id.Draw(t, "parent")})
	s.SetName(text.Draw(t, "name"))
	s.SetKind(ptrace.SpanKind(rapid.Int32Range(-1, 7).Draw(t, "kind")))
	s.SetStartTimestamp(pcommon.Timestamp(times.Draw(t, "start")))
	s.SetEndTimestamp(pcommon.Timestamp(times.Draw(t, "end")))
	s.Status().SetCode(ptrace.StatusCode(rapid.Int32Range(0, 3).Draw(t, "status")))
	s.Status().SetMessage(text.Draw(t, "message"))
	s.TraceState().FromRaw(text.Draw(t, "state"))
	s.SetFlags(count.Draw(t, "flags"))
	s.SetDroppedAttributesCount(count.Draw(t, "dropped"))
	s.SetDroppedEventsCount(count.Draw(t, "dropped"))
	s.SetDroppedLinksCount(count.Draw(t, "dropped"))
	fillMap(t, s.Attributes(), 3)
	for range rapid.IntRange(0, 3).Draw(t, "events") {
		e := s.Events().AppendEmpty()
		e.SetName(text.Draw(t, "event"))
		e.SetTimestamp(pcommon.Timestamp(times.Draw(t, "time")))
		e.SetDroppedAttributesCount(count.Draw(t, "dropped"))
		fillMap(t, e.Attributes(), 1)
		if rapid.Bool().Draw(t, "typed") {
			e.Attributes().PutStr(marker.KeyType, rapid.SampledFrom([]string{"a", "Span", "Network"}).Draw(t, "type"))
		}
	}
	for range rapid.IntRange(0, 2).Draw(t, "links") {
		l := s.Links().AppendEmpty()
		l.SetTraceID(pcommon.TraceID{id.Draw(t, "trace")})
		l.SetSpanID(pcommon.SpanID{id.Draw(t, "id")})
		l.SetFlags(count.Draw(t, "flags"))
		l.TraceState().FromRaw(text.Draw(t, "state"))
		l.SetDroppedAttributesCount(count.Draw(t, "dropped"))
		fillMap(t, l.Attributes(), 1)
	}
}

func fillMap(t *rapid.T, m pcommon.Map, depth int) {
	attrconv.PutKeys(m, rapid.SliceOfN(key, 0, 4).Draw(t, "keys"))
	for _, v := range m.All() {
		fillValue(t, v, depth)
	}
}

func fillValue(t *rapid.T, v pcommon.Value, depth int) {
	switch kind := rapid.IntRange(0, 7).Draw(t, "type"); {
	case kind == 0:
		v.SetStr(text.Draw(t, "string"))
	case kind == 1:
		v.SetInt(integer.Draw(t, "int"))
	case kind == 2:
		v.SetDouble(double.Draw(t, "double"))
	case kind == 3:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case kind == 4:
		v.SetEmptyBytes().FromRaw(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "bytes"))
	case kind == 5 && depth > 0:
		fillMap(t, v.SetEmptyMap(), depth-1)
	case kind == 6 && depth > 0:
		items := v.SetEmptySlice()
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			fillValue(t, items.AppendEmpty(), depth-1)
		}
	}
}

// Canonical returns each distinct span, with its scope and resource, as OTLP
// JSON. The list is sorted, so it is equal for batches that hold the same spans.
func Canonical(tb interface{ Fatal(...any) }, batches ...ptrace.Traces) []string {
	var lines []string
	for _, s := range spantest.Spans(batches...) {
		td := ptrace.NewTraces()
		rs := td.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl(s.Resource.SchemaUrl())
		s.Resource.Resource().CopyTo(rs.Resource())
		ss := rs.ScopeSpans().AppendEmpty()
		ss.SetSchemaUrl(s.Scope.SchemaUrl())
		s.Scope.Scope().CopyTo(ss.Scope())
		s.CopyTo(ss.Spans().AppendEmpty())
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(td)
		if err != nil {
			tb.Fatal(err)
		}
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
