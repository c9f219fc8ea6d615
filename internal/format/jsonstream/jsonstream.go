// Package jsonstream reads JSON as trace files hold it: one value or many,
// pretty or one a line, perhaps with cut lines and other text among them.
//
// A [Decoder] has no error results. A value of the wrong kind is reported to
// the sink and reads as zero. After broken syntax every read gives zero and
// [Decoder.Failed] is true, until [Read] resumes at the next line that starts
// with a brace.
package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// HasKey reports whether one of the keys is the name of a member in head.
func HasKey(head []byte, keys ...string) bool {
	for _, key := range keys {
		for rest, found := head, true; found; {
			_, rest, found = bytes.Cut(rest, []byte(`"`+key+`"`))
			if bytes.HasPrefix(bytes.TrimLeft(rest, space), []byte(":")) {
				return true
			}
		}
	}
	return false
}

// A Decoder reads the parts of one JSON value.
type Decoder struct {
	dec     jsontext.Decoder
	src     *source
	limits  format.Limits
	sink    format.Sink
	err     error
	scratch []byte
}

// Read calls value for each top-level value of r. It must consume the value.
func Read(r io.Reader, limits format.Limits, sink format.Sink, value func(*Decoder)) error {
	d := &Decoder{limits: limits, sink: sink}
	d.src = newSource(r, limits, &d.dec)
	for {
		d.err = nil
		d.dec.Reset(d.src, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		for d.err == nil {
			d.top(value)
		}
		_, broken := errors.AsType[*jsontext.SyntacticError](d.err)
		switch {
		case d.src.err != nil:
			return d.src.err
		case broken || errors.Is(d.err, errNoRecord):
			d.Damagef("%s", d.describe())
		case errors.Is(d.err, io.EOF):
			return nil
		default:
			return d.err
		}
		if !d.src.resume() {
			return d.src.err
		}
	}
}

var errNoRecord = errors.New("skipped text that is not a JSON object")

func (d *Decoder) top(value func(*Decoder)) {
	switch d.Kind() {
	case '{', '[':
		_, line := d.src.nextToken()
		value(d)
		d.src.oneALine = d.err == nil && d.src.line() == line || d.err != nil && d.src.oneALine
	case 'n':
		d.token()
	default:
		if !errors.Is(d.err, io.EOF) {
			d.err = errNoRecord
		}
	}
}

// nonFinite matches what Python's json module and printf write for such a number.
var nonFinite = regexp.MustCompile(`^(?i)[-+]?(nan|inf|infinity)\b`)

func (d *Decoder) describe() string {
	if errors.Is(d.err, io.ErrUnexpectedEOF) {
		return "the JSON is cut short"
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](d.err)
	if !ok {
		return d.err.Error()
	}
	if word := nonFinite.Find(d.src.upcoming(len("-Infinity,"))); word != nil {
		return fmt.Sprintf(`broken JSON: it has no bare %s; put it in quotes, as OTLP does with "NaN", "Infinity" and "-Infinity"`, word)
	}
	return fmt.Sprintf("broken JSON: %v", syntax.Err)
}

// Stop ends the reading with err, unless that is nil.
func (d *Decoder) Stop(err error) {
	if d.err == nil {
		d.err = err
	}
}

// Failed reports whether the rest of the top-level value is lost.
func (d *Decoder) Failed() bool { return d.err != nil }

// Deliver calls send, which hands on what was intact of a value that may have
// failed. An error from it ends the reading.
func (d *Decoder) Deliver(send func() error) {
	if d.src.err == nil {
		d.src.err = send()
		d.Stop(d.src.err)
	}
}

// Offset returns the position after what was read last.
func (d *Decoder) Offset() int64 { return d.src.offset() }

// Damagef warns that what was read last cannot be used.
func (d *Decoder) Damagef(message string, args ...any) {
	offset, line := d.src.offset(), d.src.line()
	if d.Failed() && !errors.Is(d.err, io.ErrUnexpectedEOF) {
		offset, line = d.src.nextToken()
	}
	d.sink.Warn(format.Damaged(offset, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(message, args...)))
}

// Kind returns the kind of the next value, or 0 after a failure.
func (d *Decoder) Kind() jsontext.Kind {
	if d.err != nil {
		return 0
	}
	kind := d.dec.PeekKind()
	if kind == 0 {
		d.token()
	}
	return kind
}

func (d *Decoder) token() {
	if _, d.err = d.dec.ReadToken(); d.err == nil {
		if err := d.limits.CheckDepth(d.dec.StackDepth()); err != nil {
			d.err, d.src.err = err, err
		}
	}
}

// Skip passes over the next value.
func (d *Decoder) Skip() {
	for depth := d.dec.StackDepth(); d.err == nil; {
		if d.token(); d.dec.StackDepth() <= depth {
			return
		}
	}
}

// enter consumes the opening of a value of that kind, or else all the value.
func (d *Decoder) enter(kind jsontext.Kind, name string) bool {
	got := d.Kind()
	if got == kind {
		d.token()
		return d.err == nil
	}
	if d.Skip(); got != 'n' && d.err == nil {
		d.Damagef("found another kind of value where %s belongs", name)
	}
	return false
}

// more reports whether the object or array goes on, and otherwise leaves it.
func (d *Decoder) more() bool {
	if kind := d.Kind(); kind == '}' || kind == ']' {
		d.token()
		return false
	}
	return d.err == nil
}

// Object yields the names of an object's members. The loop must consume each
// value, which ends the name's life, and must not break. Null has no members.
func (d *Decoder) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for ok := d.enter('{', "an object"); ok && d.more(); {
			name := d.scalar()
			ok = d.err == nil && yield(name)
		}
	}
}

// Array runs its loop once for each element, on the terms of [Decoder.Object].
func (d *Decoder) Array() func(func() bool) {
	return func(yield func() bool) {
		for ok := d.enter('[', "an array"); ok && d.more(); {
			ok = yield()
		}
	}
}
