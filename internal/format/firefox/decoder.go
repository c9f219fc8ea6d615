package firefox

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// A decoder walks JSON. Its first error sticks and ends every loop. A value of
// another kind than the one asked for is skipped and reads as absent, as the
// many nulls of a profile should.
type decoder struct {
	json   *jsontext.Decoder
	limits format.Limits
	err    error
	name   []byte
}

func newDecoder(r io.Reader, limits format.Limits) decoder {
	// Firefox writes page text as it finds it, lone surrogates included.
	return decoder{limits: limits, json: jsontext.NewDecoder(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))}
}

func (d *decoder) peek() jsontext.Kind {
	if d.err != nil {
		return jsontext.KindInvalid
	}
	return d.json.PeekKind()
}

// value returns the next value's JSON, which is valid until the next call.
func (d *decoder) value() jsontext.Value {
	if d.err != nil {
		return nil
	}
	v, err := d.json.ReadValue()
	if err != nil {
		d.fail(err)
	}
	return v
}

func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = &jsontext.SyntacticError{ByteOffset: d.json.InputOffset(), Err: io.ErrUnexpectedEOF}
	}
	d.err = err
	// Within a value that is skipped, only the library's own higher limit is felt.
	if syntax := (*jsontext.SyntacticError)(nil); errors.As(err, &syntax) {
		if tooDeep := d.limits.CheckDepth(strings.Count(string(syntax.JSONPointer), "/")); tooDeep != nil {
			d.err = tooDeep
		}
	}
}

// skip passes over a value. Reading it whole is several times faster than
// reading its tokens.
func (d *decoder) skip() { d.value() }

// skipLarge passes over a table without holding more than a column or a row.
func (d *decoder) skipLarge() {
	for key := range d.members() {
		if string(key) != "data" {
			d.skip()
			continue
		}
		for range d.elements() {
			d.skip()
		}
	}
}

// enter reads the opening of an object or array, or else skips the value.
func (d *decoder) enter(open jsontext.Kind) bool {
	if d.peek() != open {
		d.skip()
		return false
	}
	d.token()
	if d.err == nil {
		d.err = d.limits.CheckDepth(d.json.StackDepth())
	}
	return d.err == nil
}

// more reports whether an item comes before the closing, and otherwise reads that.
func (d *decoder) more(closing jsontext.Kind) bool {
	if kind := d.peek(); kind != closing && kind != jsontext.KindInvalid {
		return true
	}
	d.token()
	return false
}

func (d *decoder) token() {
	if d.err != nil {
		return
	}
	if _, err := d.json.ReadToken(); err != nil {
		d.fail(err)
	}
}

// members yields an object's keys. The loop's body reads one value, and the key
// is valid until it does.
func (d *decoder) members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !d.enter(jsontext.KindBeginObject) {
			return
		}
		for d.more(jsontext.KindEndObject) {
			d.name = unquote(d.name[:0], d.value())
			if d.err != nil || !yield(d.name) {
				return
			}
		}
	}
}

// elements yields an array's indexes. The loop's body reads one value.
func (d *decoder) elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !d.enter(jsontext.KindBeginArray) {
			return
		}
		for i := 0; d.more(jsontext.KindEndArray); i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// text reads a string or a number: ids are either.
func (d *decoder) text() string {
	if d.peek() == jsontext.KindString {
		d.name = unquote(d.name[:0], d.value())
		return string(d.name)
	}
	if n := d.number(); !math.IsNaN(n) {
		return numberValue(n).String()
	}
	return ""
}

func (d *decoder) texts() []string {
	list := []string{}
	for range d.elements() {
		list = push(list, d.text())
	}
	return list
}

func (d *decoder) flag() bool { return d.value().Kind() == jsontext.KindTrue }

// number reads a number as JavaScript would. Anything else is NaN.
func (d *decoder) number() float64 {
	v := d.value()
	if n, ok := shortDecimal(v); ok {
		return n
	}
	if v.Kind() != jsontext.KindNumber {
		return math.NaN()
	}
	n, err := strconv.ParseFloat(string(v), 64)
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

func unquote(dst []byte, quoted jsontext.Value) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return append(dst, quoted[1:len(quoted)-1]...)
	}
	dst, _ = jsontext.AppendUnquote(dst, quoted) // It fails only to say that it replaced invalid UTF-8.
	return dst
}

// index converts a number to an index into a list of length n.
func index(number float64, n int) (int, bool) {
	if number >= 0 && number < float64(n) {
		return int(number), true
	}
	return 0, false
}

// at returns the item that a number refers to, if there is one.
func at[T any](list []T, number float64) (item T, ok bool) {
	if i, ok := index(number, len(list)); ok {
		return list[i], true
	}
	return item, false
}
