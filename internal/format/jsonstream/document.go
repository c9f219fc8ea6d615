package jsonstream

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// NewDocument returns a decoder for the one value that r holds. A
// [bytes.Buffer] is read in place.
func NewDocument(r io.Reader, limits format.Limits) *Decoder {
	d := &Decoder{limits: limits}
	if _, inPlace := r.(*bytes.Buffer); !inPlace {
		r = boundedReader{r, d}
	}
	d.reset(r)
	return d
}

// A boundedReader ends a document once the decoder holds more of it than a record's size.
type boundedReader struct {
	r io.Reader
	d *Decoder
}

func (b boundedReader) Read(p []byte) (int, error) {
	if err := b.d.limits.CheckRecord(int64(len(b.d.Unread()))); err != nil {
		return 0, err
	}
	return b.r.Read(p)
}

// Err returns what ended a document early, or nil. Broken JSON gives a
// [jsontext.SyntacticError], which wraps [io.ErrUnexpectedEOF] for a cut.
func (d *Decoder) Err() error {
	if errors.Is(d.err, io.EOF) {
		return &jsontext.SyntacticError{ByteOffset: d.Offset(), Err: io.ErrUnexpectedEOF}
	}
	if limit, ok := errors.AsType[*format.LimitError](d.err); ok {
		return limit
	}
	// In a value that is taken whole, only the library's own, higher limit on
	// depth stops the reading. The user should still hear of the one with a flag.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](d.err); ok {
		depth := strings.Count(string(syntax.JSONPointer), "/")
		if tooDeep := d.limits.CheckDepth(depth); tooDeep != nil {
			return tooDeep
		}
	}
	return d.err
}

// Finish reads past the end of a document, and reports whether more JSON follows.
// Any other text there is a failure.
func (d *Decoder) Finish() (moreJSON bool) {
	if d.err != nil {
		return false
	}
	_, err := d.dec.ReadToken()
	if !errors.Is(err, io.EOF) {
		d.err = err
	}
	return err == nil
}

// Unread returns the bytes that are taken from the input but not yet decoded.
// After a failure, they show what stood in the way.
func (d *Decoder) Unread() []byte { return d.dec.UnreadBuffer() }
