package spanprofile

import (
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/geckofile"
)

var errSlots = errors.New("its slots do not match its attributes")

// A cell is an attribute's value as a marker shows it.
type cell struct {
	text            jsontext.Value
	format          string
	literal, double bool
}

func (m *meta) copyAttributes(dst pcommon.Map, d *data) error {
	slots, rows, fields := d.Slots, d.Rows, m.fields[d.Type]
	if slots == nil {
		slots = make([]geckofile.Slot, len(rows))
	}
	keys, cells := make([]string, len(slots)), make([]cell, len(slots))
	for i, slot := range slots {
		if slot == geckofile.SlotPlain || slot == geckofile.SlotLiteral {
			if len(rows) == 0 || rows[0][0].Kind() != '"' {
				return errSlots
			}
			keys[i], cells[i] = unquote(rows[0][0]), cell{text: rows[0][1], literal: slot == geckofile.SlotLiteral}
			rows = rows[1:]
			continue
		}
		index, double := slot.Field()
		if index >= len(fields) || d.Typed[fields[index].Key] == nil {
			return errSlots
		}
		f := fields[index]
		keys[i], cells[i] = f.Attribute, cell{text: d.Typed[f.Key], format: string(f.Format), double: double}
		delete(d.Typed, f.Key) // A value fills one slot.
	}
	if len(rows) > 0 {
		return errSlots
	}
	return fill(dst, keys, func(i int, v pcommon.Value) error { return m.copyValue(v, cells[i]) })
}

func (m *meta) copyValue(dst pcommon.Value, c cell) error {
	switch kind := c.text.Kind(); {
	case kind == '"' && c.literal:
		return geckofile.ParseLiteral(dst, unquote(c.text), m.limits.CheckDepth)
	case kind == '"':
		dst.SetStr(unquote(c.text))
		return nil
	case kind == 't' || kind == 'f':
		dst.SetBool(kind == 't')
		return nil
	}
	n, err := strconv.ParseFloat(string(c.text), 64)
	switch {
	case err != nil:
		return errors.New("its value is not text, a number or a boolean")
	case c.format == geckofile.FormatDuration:
		dst.SetInt(geckofile.Nanos(n))
	case c.format == geckofile.FormatTime:
		dst.SetInt(m.zero + geckofile.Nanos(n))
	case c.double || n != math.Trunc(n) || math.Abs(n) > geckofile.MaxExactInt:
		dst.SetDouble(n)
	default:
		dst.SetInt(int64(n))
	}
	return nil
}

// unquote decodes a string that the decoder has already checked.
func unquote(text jsontext.Value) string {
	var room [128]byte
	s, _ := jsontext.AppendUnquote(room[:0], text) // The error only reports that it replaced invalid UTF-8.
	return string(s)
}
