package input

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// mix adds a word to a digest.
func mix(h, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(h^word^odd>>1, odd)
	return hi ^ lo
}

// scan returns the digest of text, and whether it is UTF-8. One pass does both
// for ASCII, which matters since a span has dozens of short strings.
func scan(seed uint64, text []byte) (digest uint64, valid bool) {
	h := mix(seed, uint64(len(text)))
	var last, all uint64
	if len(text) < 8 {
		for _, c := range text {
			last = last<<8 | uint64(c)
		}
	} else {
		last = binary.LittleEndian.Uint64(text[len(text)-8:])
		for rest := text; len(rest) > 8; rest = rest[8:] {
			word := binary.LittleEndian.Uint64(rest)
			h = mix(h, word)
			all |= word
		}
	}
	ascii := (all|last)&0x8080808080808080 == 0
	return mix(h, last), ascii || utf8.Valid(text)
}
