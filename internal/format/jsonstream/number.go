package jsonstream

import (
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Number reads a bare number as JavaScript would. Any other value is NaN, and
// is not reported.
func (d *Decoder) Number() float64 { return ParseNumber(d.Raw()) }

// ParseNumber is [Decoder.Number] for a value that is already read.
func ParseNumber(raw jsontext.Value) float64 {
	if n, ok := shortDecimal(raw); ok {
		return n
	}
	if raw.Kind() != jsontext.KindNumber {
		return math.NaN()
	}
	n, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

// shortDecimal parses the numbers that make up most of a profile: no sign, no
// exponent and at most 15 digits. Those digits and a power of ten are exact as
// floats, so their quotient is correctly rounded.
func shortDecimal(text []byte) (float64, bool) {
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	digits, decimals := int64(0), 0
	for i, c := range text {
		switch {
		case c >= '0' && c <= '9':
			digits = digits*10 + int64(c-'0')
		case c == '.':
			decimals = len(text) - 1 - i
		default:
			return 0, false
		}
	}
	if decimals == 0 {
		return float64(digits), true
	}
	return float64(digits) / math.Pow10(decimals), true
}

// Uint reads a whole number, quoted or not.
func (d *Decoder) Uint() uint64 {
	text := d.Text()
	if len(text) == 0 {
		return 0
	}
	if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return n
	}
	if n, ok := Whole(text, 1); ok && n.IsUint64() {
		return n.Uint64()
	}
	d.Damagef("%.40q is not a whole number from 0 to 2^64-1", text)
	return 0
}

// ParseInt parses a whole number in any notation of JSON.
func ParseInt(text []byte) (int64, bool) {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n, true
	}
	if n, ok := Whole(text, 1); ok && n.IsInt64() {
		return n.Int64(), true
	}
	return 0, false
}

// Whole returns a number times scale, exactly, if that is a whole number.
func Whole(text []byte, scale int64) (*big.Int, bool) {
	r, ok := scaled(text, scale)
	if !ok || !r.IsInt() {
		return nil, false
	}
	return r.Num(), true
}

// Rounded returns the whole number that is nearest to a number times scale.
func Rounded(text []byte, scale int64) (*big.Int, bool) {
	r, ok := scaled(text, scale)
	if !ok {
		return nil, false
	}
	r.Add(r, big.NewRat(1, 2))
	return new(big.Int).Div(r.Num(), r.Denom()), true
}

func scaled(text []byte, scale int64) (*big.Rat, bool) {
	// A float bounds the exponent before any digits are computed.
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || len(text) > 64 {
		return nil, false
	}
	if f == 0 {
		return new(big.Rat), true
	}
	r, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, false
	}
	return r.Mul(r, big.NewRat(scale, 1)), true
}
