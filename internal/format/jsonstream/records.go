package jsonstream

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// Read calls value for each top-level value of r. It must consume the value.
func Read(r io.Reader, limits format.Limits, sink format.Sink, value func(*Decoder)) error {
	d := &Decoder{limits: limits, sink: sink}
	d.src = newSource(r, limits, &d.dec)
	for {
		d.reset(d.src)
		for d.err == nil {
			d.record(value)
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

// record reads one top-level value.
func (d *Decoder) record(value func(*Decoder)) {
	switch d.Kind() {
	case '{', '[':
		_, line := d.src.nextToken()
		value(d)
		if d.err == nil {
			d.src.oneALine = d.src.line() == line
		}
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

// describe words the failure for a warning.
func (d *Decoder) describe() string {
	if errors.Is(d.err, io.ErrUnexpectedEOF) {
		return "the JSON is cut short"
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](d.err)
	if !ok {
		return d.err.Error()
	}
	if word := nonFinite.Find(d.src.upcoming(len("-Infinity,"))); word != nil {
		const advice = `put it in quotes, as OTLP does with "NaN", "Infinity" and "-Infinity"`
		return fmt.Sprintf("broken JSON: it has no bare %s; %s", word, advice)
	}
	return fmt.Sprintf("broken JSON: %v", syntax.Err)
}

// Deliver calls send, which hands on what was intact of a record that may have
// failed. An error from it ends the reading. It is not for documents.
func (d *Decoder) Deliver(send func() error) {
	if d.src.err == nil {
		d.src.err = send()
		d.Stop(d.src.err)
	}
}

// Damagef warns that what was read last cannot be used. In a document it does
// nothing.
func (d *Decoder) Damagef(message string, args ...any) {
	if d.isDocument() {
		return
	}
	offset, line := d.src.offset(), d.src.line()
	if d.Failed() && !errors.Is(d.err, io.ErrUnexpectedEOF) {
		offset, line = d.src.nextToken()
	}
	d.sink.Warn(format.Damaged(offset, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(message, args...)))
}
