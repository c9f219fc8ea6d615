package record_test

import (
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

func TestTypesFramesAndEntitiesAreDefinedInJSON(t *testing.T) {
	schema := &marker.Schema{Type: "query", Fields: []marker.Field{{Key: "rows"}}}
	for _, c := range []struct {
		got           []byte
		head, content string
	}{
		{
			record.DefineType(0x0102, record.Type{Name: "n", Category: "c", Subcategory: "s"}),
			"0a 0201000000000000", `{"name":"n","category":"c","subcategory":"s"}`,
		},
		{
			record.DefineType(1, record.Type{Schema: schema, Storage: "i"}),
			"0a 0100000000000000",
			`{"name":"","category":"","schema":{"type":"query","fields":[{"key":"rows"}]},"storage":"i"}`,
		},
		{
			record.DefineSymbol(3, marker.Frame{Function: "f", File: "f.go", Line: 7}),
			"0b 0300000000000000", `{"function":"f","file":"f.go","line":7}`,
		},
		{
			record.DefineEntity(marker.Entity{ID: 1 << 56, Type: "pool", Name: "main", Parent: 2}),
			"0c 0000000000000001", `{"type":"pool","name":"main","parent":2}`,
		},
	} {
		equal(t, "definition", string(c.got), string(fromHex(c.head))+c.content)
	}
}

func TestTheResourceIsDefinedInOTLPAndIsEveryMarkersProcess(t *testing.T) {
	const url = "https://example.com/schema"
	pid := attribute.Int("process.pid", 7)
	definition := record.DefineResource(resource.NewWithAttributes(url, pid), record.Unlimited)
	equal(t, "head", definition[:9], fromHex("08 0000000000000000"))
	got := new(tracepb.ResourceSpans)
	unmarshal(t, definition[9:], got)
	equal(t, "content", got, &tracepb.ResourceSpans{
		Resource:  &resourcepb.Resource{Attributes: []*commonpb.KeyValue{pair("process.pid", 7)}},
		SchemaUrl: url,
	})

	m := decode(t, dictionary(t, definition), encode(record.MarkerHead{Kind: record.KindInstant}, nil))
	equal(t, "process", m.Process, &marker.Process{Attributes: []attribute.KeyValue{pid}, SchemaURL: url})
}

func TestAScopeIsDefinedInOTLP(t *testing.T) {
	attributes := attribute.NewSet(attribute.Int("n", 1))
	scope := instrumentation.Scope{Name: "lib", Version: "v1", SchemaURL: "url", Attributes: attributes}
	definition := record.DefineScope(5, scope, -1)
	equal(t, "head", definition[:9], fromHex("09 0500000000000000"))
	got := new(tracepb.ScopeSpans)
	unmarshal(t, definition[9:], got)
	equal(t, "content", got, &tracepb.ScopeSpans{
		Scope: &commonpb.InstrumentationScope{
			Name: "lib", Version: "v1", Attributes: []*commonpb.KeyValue{pair("n", 1)},
		},
		SchemaUrl: "url",
	})
}

func TestADefinitionsTextIsOneLine(t *testing.T) {
	equal(t, "whole", record.DefinitionText(fromHex("0b 0300000000000000 610a")), `symbol 3 "a\n"`)
	equal(t, "cut", record.DefinitionText(fromHex("0c 0a")), `entity "\f\n"`)
}

func TestADictionaryRefusesMalformedDefinitions(t *testing.T) {
	oneField := &marker.Schema{Fields: []marker.Field{{Key: "k"}}}
	for name, definition := range map[string][]byte{
		"cut in its number":         fromHex("0a 0100"),
		"a span":                    childSpan(),
		"a resource, not OTLP":      fromHex("08 0000000000000000 0aff"),
		"a type, not JSON":          fromHex("0a 0100000000000000 7b"),
		"a frame, not JSON":         fromHex("0b 0100000000000000 7b"),
		"an entity, not JSON":       fromHex("0c 0100000000000000 7b"),
		"storage without a schema":  record.DefineType(1, record.Type{Storage: "i"}),
		"more storage than fields":  record.DefineType(1, record.Type{Schema: oneField, Storage: "ii"}),
		"a field without a storage": record.DefineType(1, record.Type{Schema: oneField}),
	} {
		if err := record.NewDictionary().Add(definition); err == nil {
			t.Errorf("%s: it was taken", name)
		}
	}
}

func TestAReleasedEntityIsKnownUntilTheSecondAging(t *testing.T) {
	pool := record.DefineEntity(marker.Entity{ID: 5, Name: "main"})
	d := dictionary(t, typeWith("e"), pool)
	check := func(when string, known bool) {
		t.Helper()
		want, listed := []attribute.KeyValue{attribute.Int("e.id", 5), incomplete}, [][]byte(nil)
		if known {
			want[1], listed = attribute.String("e.name", "main"), [][]byte{pool}
		}
		equal(t, when, decodeFields(t, d, record.KindInstant, number(5)), want)
		equal(t, when+": Entities", d.Entities(), listed)
	}
	d.Age()
	d.Age()
	check("while it lives", true)
	for _, release := range []func(){func() { d.Release(5) }, func() { d.Recall(pool) }} {
		release()
		d.Age()
		check("after one aging", true)
		d.Age()
		check("after two", false)
	}
}
