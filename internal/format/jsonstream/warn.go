package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

// WarnTo makes a document warn a sink of the values that it cannot use, as records do.
func (d *Decoder) WarnTo(sink format.Sink) { d.sink = sink }

// Damagef warns that what was read last cannot be used, and names its field.
// Warnings with the same field and the same unformatted message are of one kind.
func (d *Decoder) Damagef(message string, args ...any) {
	d.DamageOfKind(message, fmt.Sprintf(message, args...))
}

// DamageOfKind is [Decoder.Damagef] for a message that is already worded.
func (d *Decoder) DamageOfKind(kind, message string) {
	if d.sink == nil {
		return
	}
	field := d.field()
	if field != "" {
		message += ", in " + field
	}
	d.sink.Warn(d.warning(message).OfKind(field + " " + kind))
}

// Notef is [Decoder.Damagef] for what is no damage.
func (d *Decoder) Notef(message string, args ...any) {
	if d.sink != nil {
		d.sink.Warn(format.Note(fmt.Sprintf(message, args...)).OfKind(message))
	}
}

// SkipUnknown passes over the value of a member that the format does not have,
// and notes its name unless the value is null.
func (d *Decoder) SkipUnknown() {
	isNull := d.Kind() == 'n'
	d.Skip()
	if !isNull && !d.Failed() && d.sink != nil {
		d.sink.Warn(format.UnknownField(d.field()))
	}
}

// field names the member that was read last and the one around it, as in "status.code".
func (d *Decoder) field() string {
	const (
		longestName = 40
		longestPath = 1 << 10
	)
	// Each call copies the whole path, so huge names must not be paid for again and again.
	if d.hugeNames {
		return "a field with a long path"
	}
	path := d.dec.StackPointer()
	d.hugeNames = len(path) > longestPath
	var names []string
	for level, name := range slices.Collect(path.Tokens()) {
		if kind, _ := d.dec.StackIndex(level + 1); kind == '{' {
			names = append(names, fmt.Sprintf("%.*s", longestName, name))
		}
	}
	return strings.Join(names[max(len(names)-2, 0):], ".")
}

// warning returns a warning of damage at the decoder's position.
func (d *Decoder) warning(message string) format.Warning {
	var offset, line int64
	switch {
	case d.isDocument():
		return format.Damaged(d.Offset(), message)
	case d.found != nil:
		offset, line = d.found.Offset, d.found.Line
	case d.Failed() && !errors.Is(d.err, io.ErrUnexpectedEOF):
		offset, line = d.src.nextToken()
	default:
		offset, line = d.src.offset(), d.src.line()
	}
	return format.Damaged(offset, fmt.Sprintf("line %d: %s", line, message))
}

// nonFinite matches what Python's json module and printf write for such a number.
var nonFinite = regexp.MustCompile(`^(?i)[-+]?(nan|inf|infinity)\b`)

// describe words the failure of a broken record.
func (d *Decoder) describe() string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](d.err)
	if !ok || errors.Is(d.err, io.ErrUnexpectedEOF) {
		return "the JSON is cut short"
	}
	var upcoming []byte
	if d.found != nil {
		upcoming = bytes.TrimLeft(d.found.JSON[d.dec.InputOffset():], space+",:")
	} else {
		upcoming = d.src.upcoming(len("-Infinity,"))
	}
	if word := nonFinite.Find(upcoming); word != nil {
		const advice = `put it in quotes, as OTLP does with "NaN", "Infinity" and "-Infinity"`
		return fmt.Sprintf("broken JSON: it has no bare %s; %s", word, advice)
	}
	return fmt.Sprintf("broken JSON: %v", syntax.Err)
}
