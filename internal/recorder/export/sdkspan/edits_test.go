package sdkspan_test

import (
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
)

func drawAttribute(t *rapid.T) attribute.KeyValue {
	key := attribute.Key(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"))
	return rapid.SampledFrom([]attribute.KeyValue{
		key.String(""), key.String("x"), key.String("y"), key.Int(0), key.Int(1), key.Bool(true), key.Float64(1),
		key.StringSlice([]string{"x"}), key.StringSlice([]string{"y"}),
	}).Draw(t, "attribute")
}

func viewWith(attrs []attribute.KeyValue) *sdkspan.View {
	return sdkspan.NewView(wire.AppendAttributes(nil, wire.SpanAttribute, attrs, wire.NoLimits), nil, sdkspan.Family{})
}

func TestAnAttributeCountsAsEditedExactlyIfItDiffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attrs := rapid.SliceOfN(rapid.Custom(drawAttribute), 1, 4).Draw(t, "attrs")
		at, edited := rapid.IntRange(0, len(attrs)-1).Draw(t, "at"), drawAttribute(t)
		view := viewWith(attrs)
		view.Attributes()[at] = edited
		editor := sdkspan.Editor{Depth: 8}
		if got, want := editor.HasEdits(view), edited != attrs[at]; got != want {
			t.Fatalf("HasEdits is %t for %v in place of %v", got, edited, attrs[at])
		}
	})
}

// BenchmarkEditorFindsNoEdit is to be compared with a run under the build tag purego.
func BenchmarkEditorFindsNoEdit(b *testing.B) {
	var attrs []attribute.KeyValue
	for _, key := range []attribute.Key{"db.system.name", "db.namespace", "db.query.text"} {
		attrs = append(attrs, key.String("postgresql"), (key + ".size").Int(5432))
	}
	view := viewWith(attrs)
	view.Attributes()
	var editor sdkspan.Editor
	for b.Loop() {
		editor.HasEdits(view)
	}
}
