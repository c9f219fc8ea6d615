//go:build purego

package payload

import (
	"encoding/binary"
	"math"
	"reflect"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A Value points to a struct of the type that its plan was made for.
type Value struct{ v reflect.Value }

// Of returns the Value for v, which may stay on the stack.
func Of[T any](v *T) Value { return Value{reflect.ValueOf(v).Elem()} }

func (v Value) field(s *step) reflect.Value {
	f := v.v
	for _, i := range s.index {
		f = f.Field(i)
	}
	return f
}

// Size returns the number of bytes that Put writes.
func (p *Plan) Size(v Value) int {
	n := p.fixed
	for i := range p.sized {
		n += v.field(&p.sized[i]).Len()
	}
	return n
}

// Put writes v's fields to b.
func (p *Plan) Put(b []byte, v Value) {
	for i := range p.steps {
		var n uint64
		switch f := v.field(&p.steps[i]); {
		case f.Kind() == reflect.String:
			b = record.PutText(b, f.String())
			continue
		case f.Kind() == reflect.Slice:
			b = record.PutText(b, f.Bytes())
			continue
		case f.CanInt():
			n = uint64(f.Int())
		case f.CanUint():
			n = f.Uint()
		case f.CanFloat():
			n = math.Float64bits(f.Float())
		case f.Kind() == reflect.Struct:
			n = readTime(f)
		case f.Bool():
			n = 1
		}
		binary.LittleEndian.PutUint64(b, n)
		b = b[8:]
	}
}

// readTime returns Unix nanoseconds, or zero for the zero time. Getting the
// time.Time out of a reflect.Value would move the whole struct to the heap, so it
// decodes the two words that package time describes: seconds since 1885 or else
// since year 1, and nanoseconds. A test compares it with package time.
func readTime(t reflect.Value) uint64 {
	const from1885, from1970 = 59453308800, 62135596800
	wall, seconds := t.Field(0).Uint(), t.Field(1).Int()
	if wall>>63 == 1 {
		seconds = from1885 + int64(wall<<1>>31)
	}
	nanos := int64(wall & (1<<30 - 1))
	if seconds == 0 && nanos == 0 {
		return 0
	}
	return uint64((seconds-from1970)*1e9 + nanos)
}
