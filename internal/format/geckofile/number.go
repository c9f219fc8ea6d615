package geckofile

import (
	"math"
	"strconv"
)

const (
	// MaxExactInt is the largest integer that JavaScript tells from its neighbours.
	MaxExactInt = 1<<53 - 1
	// MaxExactNanos is the most nanoseconds, about 11 days, that survive as
	// milliseconds in a double: it holds any 15 digits.
	MaxExactNanos = 1e15 - 1
)

// AppendMillis appends nanoseconds as decimal milliseconds, with no rounding.
func AppendMillis(dst []byte, nanos int64) []byte {
	n := uint64(nanos)
	if nanos < 0 {
		dst, n = append(dst, '-'), -n
	}
	if whole := n / 1e6; whole < 10 {
		dst = append(dst, '0'+byte(whole))
	} else {
		dst = strconv.AppendUint(dst, whole, 10)
	}
	f := uint32(n % 1e6)
	if f == 0 {
		return dst
	}
	a, b, c := byte(f/1e4), byte(f/100%100), byte(f%100)
	dst = append(dst, '.', '0'+a/10, '0'+a%10, '0'+b/10, '0'+b%10, '0'+c/10, '0'+c%10)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// Nanos is the inverse of [AppendMillis], up to [MaxExactNanos].
func Nanos(millis float64) int64 { return int64(math.Round(millis * 1e6)) }
