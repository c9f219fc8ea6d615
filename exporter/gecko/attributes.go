package gecko

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

type typedValue struct {
	typedField
	value spantree.Value
}

// writeAttributes writes each attribute once: as a field of the marker's type
// if its value suits one, or else as a row of the table.
func (w *markerWriter) writeAttributes(attrs spantree.Attributes, typ *markerType) {
	w.slots, w.typed = w.slots[:0], w.typed[:0]
	rows, stack := 0, ""
	for k, v := range attrs.All() {
		if k == marker.KeyStack {
			stack = v.Str()
		}
		if w.claim(typ, k, v) {
			continue
		}
		if rows++; rows == 1 {
			w.open(`,"attributes":`)
		}
		w.writeRow(k, v)
	}
	if rows > 0 {
		w.close()
	}
	for _, t := range w.typed {
		w.writeField(t)
		w.taken[t.index] = false
	}
	if slices.ContainsFunc(w.slots, func(s geckofile.Slot) bool { return s != geckofile.SlotPlain }) {
		column(w.output, `,"slots":`, w.slots)
	}
	if stack != "" {
		w.raw(`,"cause":{"stack":`)
		w.optional(int32(w.tables.codeStack(stack)))
		w.raw("}")
	}
}

// isPoint reports whether a marker has a value for each of its type's graphs.
func (w *markerWriter) isPoint(attrs spantree.Attributes, typ *markerType) bool {
	for _, key := range typ.graphs {
		if v, _ := attrs.Get(key); !w.suits(typ.fields[key], v) {
			return false
		}
	}
	return len(typ.graphs) > 0
}

func (w *markerWriter) writeRow(key string, v spantree.Value) {
	w.next()
	w.openRow(key)
	slot := geckofile.SlotPlain
	if !w.writePlain(v) {
		w.literal = geckofile.AppendLiteral(w.literal[:0], v)
		w.text(string(w.literal))
		slot = geckofile.SlotLiteral
	}
	w.raw("]")
	w.slots = append(w.slots, slot)
}

// A rowOpening is the JSON that begins an attribute's row.
type rowOpening struct {
	key  string
	json []byte
}

// openRow quotes a key only if it was not among the last few: keys are half of
// all text, and there are few of them.
func (w *markerWriter) openRow(key string) {
	slot := uint8(len(key))
	if key != "" {
		slot = slot*37 + key[len(key)-1] + key[len(key)/2]*11
	}
	cached := &w.openings[slot]
	if cached.json != nil && cached.key == key {
		w.buf = append(w.buf, cached.json...)
		return
	}
	from := len(w.buf)
	w.raw("[")
	w.text(key)
	w.raw(",")
	cached.key, cached.json = key, append(cached.json[:0], w.buf[from:]...)
}

// writePlain writes a value that keeps its type in JSON, and in JavaScript.
func (w *markerWriter) writePlain(v spantree.Value) bool {
	switch typ := v.Type(); {
	case typ == pcommon.ValueTypeStr:
		w.text(v.Str())
	case typ == pcommon.ValueTypeBool:
		w.buf = strconv.AppendBool(w.buf, v.Bool())
	case isIntWithin(v, 0, geckofile.MaxExactInt):
		w.int(v.Int())
	default:
		return false
	}
	return true
}

// isIntWithin reports whether v is an integer no further than reach from
// centre, which is not negative.
func isIntWithin(v spantree.Value, centre, reach int64) bool {
	return v.Type() == pcommon.ValueTypeInt && v.Int() >= centre-reach && v.Int()-centre <= reach
}

// claim takes the attribute for a field, unless the field has a value already.
func (w *markerWriter) claim(typ *markerType, key string, v spantree.Value) bool {
	// Most markers have no type of their own, and this spares them the lookups.
	if len(typ.fields) == len(stackFields) && key != keyExceptionStack && key != marker.KeyStack {
		return false
	}
	f, ok := typ.fields[key]
	if !ok || !w.suits(f, v) {
		return false
	}
	if f.index >= len(w.taken) {
		w.taken = append(w.taken, make([]bool, f.index+1-len(w.taken))...)
	}
	if w.taken[f.index] {
		return false
	}
	w.taken[f.index] = true
	w.typed = append(w.typed, typedValue{f, v})
	w.slots = append(w.slots, geckofile.FieldSlot(f.index, v.Type() == pcommon.ValueTypeDouble))
	return true
}

// suits reports whether the viewer can show v in the field, and keeps it exact.
func (w *markerWriter) suits(f typedField, v spantree.Value) bool {
	d := v.Double()
	number := isIntWithin(v, 0, geckofile.MaxExactInt) ||
		v.Type() == pcommon.ValueTypeDouble && !math.IsNaN(d) && !math.IsInf(d, 0) && (d != 0 || !math.Signbit(d))
	text := v.Type() == pcommon.ValueTypeStr && !f.graph
	switch f.format {
	case marker.FormatDuration:
		return isIntWithin(v, 0, geckofile.MaxExactNanos)
	case marker.FormatTime:
		return isIntWithin(v, w.zero, geckofile.MaxExactNanos)
	case marker.FormatURL, marker.FormatFilePath, marker.FormatSanitizedString:
		return text
	case formatLines:
		return text && strings.Contains(v.Str(), "\n")
	case marker.FormatString:
		return text || number || v.Type() == pcommon.ValueTypeBool && !f.graph
	default:
		return number
	}
}

func (w *markerWriter) writeField(t typedValue) {
	w.raw(t.opening)
	switch {
	case t.format == marker.FormatDuration:
		w.millis(t.value.Int())
	case t.format == marker.FormatTime:
		w.millis(t.value.Int() - w.zero)
	case t.format == formatLines:
		w.writeLines(t.value.Str())
	case !w.writePlain(t.value):
		w.buf = strconv.AppendFloat(w.buf, t.value.Double(), 'g', -1, 64)
	}
}

// maxLines bounds the items of a list. The last one holds the rest of the text.
const maxLines = 1000

// writeLines writes a text as a list of its lines, since the viewer ignores line breaks.
// It would print "(empty)" for an empty line, so such a line stays with its neighbour.
func (w *markerWriter) writeLines(text string) {
	w.raw("[")
	for range maxLines - 1 {
		fromText := strings.TrimLeft(text, "\n")
		_, rest, _ := strings.Cut(fromText, "\n")
		if rest == "" {
			break
		}
		w.text(text[:len(text)-len(rest)-1])
		w.raw(",")
		text = rest
	}
	w.text(text)
	w.raw("]")
}
