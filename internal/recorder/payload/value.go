//go:build !purego

package payload

import (
	"encoding/binary"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A Value points to a struct of the type that its plan was made for.
type Value struct{ base unsafe.Pointer }

// Of returns the Value for v, which may stay on the stack.
func Of[T any](v *T) Value { return Value{unsafe.Pointer(v)} }

// text reads a string, or the pointer and length that start a slice.
func (v Value) text(s *step) string { return *(*string)(unsafe.Add(v.base, s.offset)) }

// Size returns the number of bytes that Put writes.
func (p *Plan) Size(v Value) int {
	n := p.fixed
	for i := range p.sized {
		n += len(v.text(&p.sized[i]))
	}
	return n
}

// Put writes v's fields to b.
func (p *Plan) Put(b []byte, v Value) {
	for i := range p.steps {
		s := &p.steps[i]
		var n uint64
		if s.sized {
			b = record.PutText(b, v.text(s))
			continue
		}
		if field := unsafe.Add(v.base, s.offset); s.word {
			n = *(*uint64)(field)
		} else {
			n = number(field, s.kind)
		}
		binary.LittleEndian.PutUint64(b, n)
		b = b[8:]
	}
}

func number(field unsafe.Pointer, kind reflect.Kind) uint64 {
	switch kind {
	case reflect.Bool, reflect.Uint8:
		return uint64(*(*uint8)(field))
	case reflect.Uint16:
		return uint64(*(*uint16)(field))
	case reflect.Uint32:
		return uint64(*(*uint32)(field))
	case reflect.Uint:
		return uint64(*(*uint)(field))
	case reflect.Int:
		return uint64(*(*int)(field))
	case reflect.Int8:
		return uint64(*(*int8)(field))
	case reflect.Int16:
		return uint64(*(*int16)(field))
	case reflect.Int32:
		return uint64(*(*int32)(field))
	case reflect.Float32:
		return math.Float64bits(float64(*(*float32)(field)))
	default:
		return unixNano(*(*time.Time)(field))
	}
}

// unixNano stores the zero time, which has no Unix time in 64 bits, as zero.
func unixNano(t time.Time) uint64 {
	if t.IsZero() {
		return 0
	}
	return uint64(t.UnixNano())
}
