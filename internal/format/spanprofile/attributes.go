package spanprofile

import (
	"errors"
	"math"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

var errSlots = errors.New("its slots do not match its attributes")

// A cell is an attribute's value as a marker shows it.
type cell struct {
	scalar
	format          string
	literal, double bool
}

func (m *meta) copyAttributes(dst pcommon.Map, d *data) error {
	slots, rows, fields := d.slots, d.rows, m.fields[d.typ]
	if slots == nil {
		slots = make([]uint32, len(rows))
	}
	keys, cells := make([]string, len(slots)), make([]cell, len(slots))
	for i := range slots {
		slot := geckofile.Slot(slots[i])
		if slot == geckofile.SlotPlain || slot == geckofile.SlotLiteral {
			if len(rows) == 0 || len(rows[0]) != 2 {
				return errSlots
			}
			keys[i], cells[i] = rows[0][0].text, cell{scalar: rows[0][1], literal: slot == geckofile.SlotLiteral}
			rows = rows[1:]
			continue
		}
		index, double := slot.Field()
		if index >= len(fields) {
			return errSlots
		}
		f := fields[index]
		keys[i], cells[i] = f.Attribute, cell{scalar: d.fields[f.Key], format: string(f.Format), double: double}
		delete(d.fields, f.Key) // A value fills one slot.
	}
	if len(rows) > 0 {
		return errSlots
	}
	return fill(dst, keys, func(i int, v pcommon.Value) error { return m.copyValue(v, cells[i]) })
}

func (m *meta) copyValue(dst pcommon.Value, c cell) error {
	switch {
	case c.literal:
		return geckofile.ParseLiteral(dst, c.text, m.limits.CheckDepth, m.countItem)
	case c.kind == '"':
		dst.SetStr(c.text)
		return nil
	case c.kind == 't' || c.kind == 'f':
		dst.SetBool(c.kind == 't')
		return nil
	}
	n, err := strconv.ParseFloat(c.text, 64)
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
