package gecko

import (
	"encoding/hex"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// An output writes JSON piece by piece. After an error it discards what it is
// given, and flush returns the error.
type output struct {
	w   io.Writer
	buf []byte
	err error
	// bare says that the innermost array has no element yet.
	bare bool
}

const outputBytes = 256 << 10

func (o *output) raw(s string)       { o.buf = append(o.buf, s...) }
func (o *output) int(n int64)        { o.buf = strconv.AppendInt(o.buf, n, 10) }
func (o *output) millis(nanos int64) { o.buf = geckofile.AppendMillis(o.buf, nanos) }

// text writes a string, with U+FFFD in place of invalid UTF-8.
func (o *output) text(s string) {
	o.buf, _ = jsontext.AppendQuote(o.buf, s) // The error only reports that replacement.
}

func (o *output) hex(id []byte) { o.buf = append(hex.AppendEncode(append(o.buf, '"'), id), '"') }

// open starts an array after the given text. Each element follows a call of next.
func (o *output) open(before string) {
	o.buf, o.bare = append(append(o.buf, before...), '['), true
}

func (o *output) next() {
	if len(o.buf) >= outputBytes {
		o.spill()
	}
	if !o.bare {
		o.buf = append(o.buf, ',')
	}
	o.bare = false
}

func (o *output) close() { o.buf, o.bare = append(o.buf, ']'), false }

// column writes an array of integers.
func column[T ~int32 | ~uint32 | ~uint16 | ~uint8](o *output, before string, values []T) {
	o.open(before)
	for _, v := range values {
		o.next()
		o.int(int64(v))
	}
	o.close()
}

// optionalColumn writes an array of integers, with null for [none].
func optionalColumn(o *output, before string, values []int32) {
	o.open(before)
	for _, v := range values {
		o.next()
		o.optional(v)
	}
	o.close()
}

func (o *output) optional(v int32) {
	if v == none {
		o.raw("null")
	} else {
		o.int(int64(v))
	}
}

// repeat writes an array that holds one value n times.
func (o *output) repeat(before, value string, n int) {
	o.open(before)
	for range n {
		o.next()
		o.raw(value)
	}
	o.close()
}

func (o *output) meta(m *geckofile.Meta) {
	data, err := json.Marshal(m, jsontext.AllowInvalidUTF8(true))
	o.buf = append(o.buf, data...)
	if o.err == nil {
		o.err = err
	}
}

func (o *output) spill() {
	if o.err == nil {
		_, o.err = o.w.Write(o.buf)
	}
	o.buf = o.buf[:0]
}

func (o *output) flush() error {
	o.spill()
	return o.err
}
