package jsonstream

import (
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// Value reads plain JSON into v, with the types that JSON gives it. The limit on
// depth bounds its recursion.
func (d *Decoder) Value(v pcommon.Value) {
	switch d.Kind() {
	case '{':
		d.Map(v.SetEmptyMap())
	case '[':
		items := v.SetEmptySlice()
		for range d.Array() {
			d.Value(items.AppendEmpty())
		}
	case '"':
		v.SetStr(d.Str())
	case 'n':
		d.Skip()
	default:
		text := d.Str()
		SetTyped(v, TypeOf(text), text)
	}
}

// Map replaces the content of m by the members of an object of plain JSON.
func (d *Decoder) Map(m pcommon.Map) {
	var keys []string
	values := pcommon.NewSlice()
	for name := range d.Object() {
		keys = append(keys, string(name))
		d.Value(values.AppendEmpty())
	}
	attrconv.Fill(m, keys, func(i int, v pcommon.Value) { values.At(i).MoveTo(v) })
}

// TypeOf tells the type of a bare JSON value, as [SetTyped] names it.
func TypeOf(text string) string {
	switch {
	case text == "true" || text == "false":
		return "bool"
	case strings.ContainsAny(text, ".eE"):
		return "float64"
	default:
		return "int64"
	}
}

// Time reads a time in RFC 3339. Null and Go's zero time are 0.
func (d *Decoder) Time() pcommon.Timestamp {
	text := d.Str()
	joined := strings.Replace(text, " ", "T", 1)
	t, err := time.Parse(time.RFC3339Nano, joined)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", joined) // As strftime writes the zone.
	}
	if err != nil && text != "" {
		d.Damagef("%.40q is not a time in RFC 3339", text)
	}
	if t.IsZero() {
		return 0
	}
	if t.Unix() < 0 || t.After(time.Unix(0, math.MaxInt64)) {
		d.Damagef("%.40q lies outside the years 1970 to 2262", text)
		return 0
	}
	return pcommon.NewTimestampFromTime(t)
}
