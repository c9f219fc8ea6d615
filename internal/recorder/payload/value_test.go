package payload

import (
	"encoding/binary"
	"reflect"
	"testing"
	"time"
)

func TestATimeIsStoredAsUnixNanoseconds(t *testing.T) {
	type fields struct{ When time.Time }
	plan, err := NewPlan(reflect.TypeFor[fields](), nil)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	for _, when := range []time.Time{
		{}, now, now.Round(0), now.UTC(), now.Add(1000 * time.Hour), time.Unix(-5, 7), time.Unix(1<<33, 999999999),
	} {
		want := when.UnixNano()
		if when.IsZero() {
			want = 0
		}
		var stored [8]byte
		plan.Put(stored[:], Of(&fields{when}))
		if got := int64(binary.LittleEndian.Uint64(stored[:])); got != want {
			t.Errorf("%v is stored as %d, want %d", when, got, want)
		}
	}
}
