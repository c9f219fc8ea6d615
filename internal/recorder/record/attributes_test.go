package record_test

import (
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

func TestAMarkersOwnAttributesAreReadWholeOrNotAtAll(t *testing.T) {
	dictionary := record.NewDictionary()
	if err := dictionary.Add(record.DefineType(1, record.Type{Name: "line", HasAttributes: true})); err != nil {
		t.Fatal(err)
	}
	head, want := record.MarkerHead{Kind: record.KindInstant, Type: 1}, attribute.Float64("share", 0.5)
	m := make(record.Marker, head.Size(nil))
	head.Put(m, nil)
	m = record.AppendOwnAttribute(m, &want, wire.NoLimits)

	var got marker.Marker
	if err := dictionary.Decode(m, 1, &got); err != nil || len(got.Fields) != 1 || got.Fields[0] != want {
		t.Errorf("got %v and the error %v, want %v", got.Fields, err, want)
	}
	for size := head.Size(nil) + 1; size < len(m); size++ {
		if err := dictionary.Decode(m[:size], 1, &got); err == nil {
			t.Errorf("%d of %d bytes gave %v and no error", size, len(m), got.Fields)
		}
	}
}
