package record_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// decodeStack stores a value as a marker's stack, and returns that marker's attributes as they are read.
func decodeStack(d *record.Dictionary, value attribute.Value) ([]attribute.KeyValue, error) {
	definition := record.DefineType(1, record.Type{Name: "wait", HasAttributes: true, HasShortStacks: true})
	if err := d.Add(definition); err != nil {
		return nil, err
	}
	head := record.MarkerHead{Kind: record.KindInstant, Type: 1}
	m := make(record.Marker, head.Size(nil))
	head.Put(m, nil)
	m = record.AppendOwnAttribute(m, &attribute.KeyValue{Key: marker.KeyStack, Value: value}, wire.NoLimits)
	var decoded marker.Marker
	err := d.Decode(m, 1, &decoded)
	return decoded.Fields, err
}

func randomStack(random *rand.Rand) string {
	stack := make(marker.Stack, 1+random.IntN(record.MaxFrames+2))
	for i := range stack {
		stack[i].Function = fmt.Sprint("main.f", random.IntN(20))
		if random.IntN(5) > 0 {
			stack[i].File, stack[i].Line = `C:\shop\größe.go`, random.IntN(5)
		}
	}
	return stack.String()
}

func TestAShortStackReadsBackWhateverRoomTheTableHas(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		d, room := record.NewDictionary(), random.IntN(20_000)
		table := record.NewFrameTable(func(definition []byte) bool {
			if len(definition) > room {
				return false
			}
			room -= len(definition)
			if err := d.Add(definition); err != nil {
				t.Fatal(err)
			}
			return true
		})
		for range 3 {
			uses := map[string]int{}
			for range 10 {
				uses[randomStack(random)] = random.IntN(12)
			}
			values := table.Shorten(uses)
			for text := range uses {
				got, err := decodeStack(d, values[text])
				if err != nil || len(got) != 1 || got[0].Value.AsString() != text {
					t.Fatalf("seed %d: %q reads as %v, %v", seed, text, got, err)
				}
			}
		}
	}
}

func TestOnlyCommonFramesAreDefined(t *testing.T) {
	const common, rare = "main.common\n\tshop.go:1", "main.rare\n\tshop.go:2"
	var defined []byte
	table := record.NewFrameTable(func(definition []byte) bool {
		defined = append(defined, definition...)
		return true
	})
	values := table.Shorten(map[string]int{common: 1000, rare: 1})
	if len(values[common].AsByteSlice()) != 1 || values[rare].AsString() != rare {
		t.Errorf("got %v", values)
	}
	if bytes.Contains(defined, []byte("rare")) {
		t.Errorf("the definitions are %q", defined)
	}
}

func TestAMalformedShortStackIsRefusedAndAnUnknownFrameFlagged(t *testing.T) {
	for _, short := range [][]byte{{0x80}, {8, 'a'}, bytes.Repeat([]byte{1}, record.MaxFrames+1)} {
		if got, err := decodeStack(record.NewDictionary(), attribute.ByteSliceValue(short)); err == nil {
			t.Errorf("%q reads as %v", short, got)
		}
	}
	got, err := decodeStack(record.NewDictionary(), attribute.ByteSliceValue([]byte{1}))
	if err != nil || got[0].Value.AsString() != "unknown function" || got[1].Key != marker.KeyIncomplete {
		t.Errorf("got %v, %v", got, err)
	}
}
