package attrconv

import (
	"strconv"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
)

// The largest size would take minutes if each key were searched for.
func TestPutKeepsAKeysFirstPlaceAndLastValueAtAnySize(t *testing.T) {
	for _, size := range []int{2, maxSearched - 1, maxSearched, 300_000} {
		attrs := make([]attribute.KeyValue, size)
		for i := range attrs {
			attrs[i] = attribute.Int(strconv.Itoa(i), i)
		}
		m := pcommon.NewMap()
		Put(m, append(attrs, attribute.String("0", "again")))
		attrs[0] = attribute.String("0", "again")

		got := Append(nil, m)
		if len(got) != size {
			t.Fatalf("%d distinct keys gave %d attributes", size, len(got))
		}
		for i := range got {
			if got[i] != attrs[i] {
				t.Fatalf("attribute %d of %d is %v, want %v", i, size, got[i], attrs[i])
			}
		}
	}
}
