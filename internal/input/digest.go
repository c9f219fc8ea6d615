package input

import "math/bits"

// mix adds a word to a digest.
func mix(h, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(h^word^odd>>1, odd)
	return hi ^ lo
}

// scan returns the digest of s, and whether s is ASCII. Doing both in one pass
// matters, since a span has dozens of short strings.
func scan(seed uint64, s string) (digest uint64, ascii bool) {
	h := mix(seed, uint64(len(s)))
	var last, all uint64
	if len(s) < 8 {
		for i := range len(s) {
			last = last<<8 | uint64(s[i])
		}
	} else {
		last = word(s[len(s)-8:])
		for ; len(s) > 8; s = s[8:] {
			w := word(s)
			h, all = mix(h, w), all|w
		}
	}
	return mix(h, last), (all|last)&0x8080808080808080 == 0
}

func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
