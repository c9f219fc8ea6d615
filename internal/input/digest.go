package input

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// odd is a constant with no pattern in its bits.
const odd = 0x9e3779b97f4a7c15

// mix adds a word to a digest.
func mix(h, word uint64) uint64 { return fold(h^word^odd>>1, odd) }

// fold returns the two halves of a product in one word.
func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// scan returns the digest of text, which is zero if it is empty, and whether it
// is UTF-8. One pass does both for ASCII, which matters since a span has dozens
// of short strings. The pass takes two words at a time; the last two may overlap.
func scan(seed uint64, text []byte) (digest uint64, valid bool) {
	le, n := binary.LittleEndian, len(text)
	h := seed ^ odd
	var a, b, all uint64
	switch {
	case n > 16:
		for i := 0; i < n-16; i += 16 {
			words := text[i : i+16]
			a, b = le.Uint64(words), le.Uint64(words[8:])
			h = fold(a^seed, b^h)
			all |= a | b
		}
		a, b = le.Uint64(text[n-16:]), le.Uint64(text[n-8:])
	case n >= 8:
		a, b = le.Uint64(text), le.Uint64(text[n-8:])
	case n >= 4:
		a, b = uint64(le.Uint32(text)), uint64(le.Uint32(text[n-4:]))
	case n > 0:
		a, b = uint64(text[0]), uint64(text[n/2])<<8|uint64(text[n-1])
	default:
		return 0, true
	}
	digest = fold(a^seed, b^h) + uint64(n)*seed
	if (all|a|b)&0x8080808080808080 == 0 {
		return digest, true
	}
	return digest, utf8.Valid(text)
}
