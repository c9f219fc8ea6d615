package mapper_test

import (
	"math"
	"strconv"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

func TestSpansThatShareTheirContentKeepTheirOwnThreadAndFlags(t *testing.T) {
	field := attribute.Int("n", 1)
	f := mapFile(t, "",
		interval("call", 0, 1).with(field), interval("call", 2, 3).with(field), begin("call", 4).with(field),
		interval("call", 0, 1).with(field).on(2), interval("call", 2, 3).with(attribute.Int("n", 2)).on(2),
	)
	got := map[string]bool{}
	for _, s := range f.spans() {
		if s.Name() == "call" {
			place := times(s) + " thread " + s.Attr(marker.KeyThreadID)
			got[place+" n="+s.Attr("n")+" "+s.Attr(marker.KeyUnfinished)] = true
		}
	}
	equal(t, "spans", got, map[string]bool{
		"0-1 thread 1 n=1 ": true, "2-3 thread 1 n=1 ": true, "4-4.001 thread 1 n=1 true": true,
		"0-1 thread 2 n=1 ": true, "2-3 thread 2 n=2 ": true,
	})
}

func TestAKeyComesOnceWithItsLastValue(t *testing.T) {
	for _, others := range []int{0, 100} {
		all := []attribute.KeyValue{attribute.Int("k", 1), attribute.String(marker.KeyThreadName, "mine")}
		for i := range others {
			all = append(all, attribute.Int(strconv.Itoa(i), i))
		}
		s := mapFile(t, "", interval("a", 0, 1).with(append(all, attribute.Int("k", 2))...)).one(t, "a")
		equal(t, "attributes", s.Attributes().Len(), 3+others)
		equal(t, "values", s.Attr("k")+" "+s.Attr(marker.KeyThreadName), "2 mine")
	}
}

// nestedArrays returns a number inside so many arrays.
func nestedArrays(depth int) attribute.Value {
	v := attribute.IntValue(7)
	for range depth {
		v = attribute.SliceValue(v)
	}
	return v
}

func TestAFieldTooDeepForACollectorEndsInText(t *testing.T) {
	const deepest = 49 // A Collector decodes 100 messages: two for the attribute, and two for each array.
	for depth, want := range map[int]string{deepest: "7", deepest + 2: "[[7]]"} {
		field := attribute.KeyValue{Key: "deep", Value: nestedArrays(depth)}
		v, _ := mapFile(t, "", interval("a", 0, 1).with(field)).one(t, "a").Attributes().Get("deep")
		for range deepest {
			v = v.Slice().At(0)
		}
		equal(t, "innermost value", v.AsString(), want)
	}
}

func TestAMarkerSpanThatCannotBeDecodedAgainPassesUnchanged(t *testing.T) {
	places := map[string]func(ptrace.ResourceSpans) pcommon.Map{
		"resource": func(rs ptrace.ResourceSpans) pcommon.Map { return rs.Resource().Attributes() },
		"scope":    func(rs ptrace.ResourceSpans) pcommon.Map { return rs.ScopeSpans().At(0).Scope().Attributes() },
		"event": func(rs ptrace.ResourceSpans) pcommon.Map {
			return rs.ScopeSpans().At(0).Spans().At(0).Events().AppendEmpty().Attributes()
		},
	}
	for name, place := range places {
		for depth, malformed := range map[int]int64{49: 0, 50: 1} {
			td := encode(interval("a", 0, 1))
			attrconv.Set(place(td.ResourceSpans().At(0)).PutEmpty("deep"), nestedArrays(depth))
			equal(t, "pdata refuses it", otlpdata.CheckNesting(td) != nil, malformed == 1)
			s := newStreamRig(mapper.StreamOptions{})
			s.send(td)
			s.Close()
			equal(t, name+": malformed", s.Stats().Malformed, malformed)
			equal(t, name+": still a marker span", s.one(t, "a").Attr(marker.KeyPhase) != "", malformed == 1)
		}
	}
}

// Trace ids derive from a resource's digest, and must be those that earlier
// releases gave. Those hashed pdata's type and text of each value.
func TestAResourceHasTheDigestOfItsAttributesAsPdataSpellsThem(t *testing.T) {
	attrs := []attribute.KeyValue{
		attribute.String("text", "<é>"),
		attribute.Int("int", -3),
		attribute.Bool("bool", true),
		attribute.Float64(
			"float",
			1234567.5,
		),
		attribute.Float64("tiny", 1e-9),
		attribute.Float64("huge", math.MaxFloat64),
		attribute.StringSlice(
			"args",
			[]string{"./shop", `--name="a&b"`, "é\n"},
		),
		attribute.IntSlice("ints", []int{1, 2}),
		attribute.ByteSlice("bytes", []byte{1, 255}),
		{Key: "empty"},
		{Key: "map", Value: attribute.MapValue(attribute.Int("b", 1), attribute.String("a", "x"))},
	}
	for _, kv := range attrs {
		rs := ptrace.NewResourceSpans()
		v := rs.Resource().Attributes().PutEmpty(string(kv.Key))
		attrconv.Set(v, kv.Value)
		want := mapper.Digest(v.Type()).WithText(string(kv.Key)).WithText(v.AsString())

		process := &marker.Process{Attributes: []attribute.KeyValue{kv}}
		equal(t, "of a process with "+string(kv.Key), mapper.NewOrigins().ResourceOf(process).Digest, want)
		decoded, err := mapper.NewOrigins().DecodeResource(otlpdata.EncodeResource(rs))
		must(t, err)
		equal(t, "of a resource with "+string(kv.Key), decoded.Digest, want)
	}
}

func TestADeliveredIntervalIsAParentButIsNotWrittenAgain(t *testing.T) {
	var request wire.Gatherer
	file := mapper.NewFile(mapper.FileOptions{AsStream: true}, func(s *mapper.Span) error {
		s.AddTo(&request)
		return nil
	})
	add := func(delivered bool, marks ...mark) {
		for _, m := range marks {
			must(t, file.Add(&mapper.Input{Marker: m.marker(), Delivered: delivered}))
		}
	}
	add(true, interval("sent", 0, 9).id(1), begin("sent pair", 10).id(2), finish("sent pair", 19),
		begin("half sent", 20), begin("end is gone", 30).id(3))
	add(false, interval("a", 1, 2), instant("late", 5), interval("b", 11, 12), finish("half sent", 29),
		interval("c", 31, 32))
	must(t, file.Finish())
	td, err := otlpdata.Decode(request.AppendRequest(nil))
	must(t, err)

	parents := map[string]byte{}
	for s := range otlpdata.Spans(td) {
		parents[s.Name()] = s.ParentSpanID()[0]
	}
	equal(t, "parents", parents, map[string]byte{"a": 1, "late": 1, "b": 2, "half sent": 0, "c": 0})
	equal(t, "left out", file.Stats().Delivered, 3)
}

func TestAMarkerTypesScopeCarriesItsSchema(t *testing.T) {
	schema := &marker.Schema{Type: "query", Fields: []marker.Field{{Key: "rows"}}}
	scope := mapFile(t, "", interval("a", 0, 1).typed(schema)).one(t, "a").Scope.Scope()
	equal(t, "name", scope.Name(), "query")
	want := map[string]any{"marker.schema": `{"type":"query","fields":[{"key":"rows"}]}`}
	equal(t, "attributes", scope.Attributes().AsRaw(), want)
}
