package wire

import "math/bits"

// A KeyFilter knows of most keys that they have not been added to it. The zero value is empty.
type KeyFilter [8]uint64

// Add adds a key, and reports true only if that is certain to be new.
func (f *KeyFilter) Add(key string) bool {
	first := firstWord(key)
	last := first
	if len(key) > 8 {
		last = word(key[len(key)-8:])
	}
	// Two bits of one word stand for a key. usual_amd64.s chooses them in the same way.
	hash := (bits.RotateLeft64(first, 2*len(key)+1) + last) * keyMixer
	cell, mask := &f[hash>>61], uint64(1)<<(hash>>55&63)|1<<(hash>>49&63)
	isNew := *cell&mask != mask
	*cell |= mask
	return isNew
}

// keyMixer is odd, and spreads a word over the high bits of the product.
const keyMixer = 0x1e3779b97f4a7c15

// firstWord returns the first eight bytes of a text, or all of them and zeros.
func firstWord(text string) (first uint64) {
	if len(text) >= 8 {
		return word(text)
	}
	for i := len(text) - 1; i >= 0; i-- {
		first = first<<8 | uint64(text[i])
	}
	return first
}
