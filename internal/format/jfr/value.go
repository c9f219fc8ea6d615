package jfr

import (
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A unit says what a number measures.
type unit struct {
	format marker.Format
	// nanos is the length of one unit of a duration or a time; zero means a tick.
	nanos time.Duration
}

type annotated struct{ annotation, value string }

var units = map[annotated]unit{
	{"jdk.jfr.Timespan", "TICKS"}:                     {marker.FormatDuration, 0},
	{"jdk.jfr.Timespan", "NANOSECONDS"}:               {marker.FormatDuration, time.Nanosecond},
	{"jdk.jfr.Timespan", "MICROSECONDS"}:              {marker.FormatDuration, time.Microsecond},
	{"jdk.jfr.Timespan", "MILLISECONDS"}:              {marker.FormatDuration, time.Millisecond},
	{"jdk.jfr.Timespan", "SECONDS"}:                   {marker.FormatDuration, time.Second},
	{"jdk.jfr.Timestamp", "TICKS"}:                    {marker.FormatTime, 0},
	{"jdk.jfr.Timestamp", "MILLISECONDS_SINCE_EPOCH"}: {marker.FormatTime, time.Millisecond},
	{"jdk.jfr.DataAmount", "BYTES"}:                   {format: marker.FormatBytes},
	{"jdk.jfr.Percentage", ""}:                        {format: marker.FormatPercentage},
}

func (u unit) temporal() bool {
	return u.format == marker.FormatDuration || u.format == marker.FormatTime
}

// formatOf returns how a viewer should show a primitive of a field.
func formatOf(k kind, u unit) marker.Format {
	switch k {
	case kindBoolean, kindChar, kindString, kindStruct:
		return marker.FormatString
	case kindFloat, kindDouble:
		if u.format == "" || u.temporal() {
			return marker.FormatDecimal
		}
	default:
		if u.format == "" {
			return marker.FormatInteger
		}
	}
	return u.format
}

// primitive reads a value that is no structure. It is empty where the JVM wrote
// null, or the number that means "not available".
func (d *decoder) primitive(c *cursor, f *field) attribute.Value {
	t := f.class
	switch t.kind {
	case kindBoolean:
		return attribute.BoolValue(c.byte() != 0)
	case kindChar:
		return attribute.StringValue(string(rune(uint16(c.varint()))))
	case kindFloat:
		return attribute.Float64Value(widen(math.Float32frombits(be.Uint32(c.take(4)))))
	case kindDouble:
		return attribute.Float64Value(math.Float64frombits(be.Uint64(c.take(8))))
	case kindString:
		if s, ok := d.string(c, f); ok {
			return attribute.StringValue(s)
		}
		return attribute.Value{}
	}
	n := c.integer(t.kind, f.unsigned)
	switch {
	case f.unit.temporal() && n == math.MinInt64:
		return attribute.Value{}
	case f.unit.temporal():
		return attribute.Int64Value(d.nanos(n, f.unit))
	case f.unsigned && n < 0:
		// OpenTelemetry has no number that holds it.
		return attribute.StringValue(strconv.FormatUint(uint64(n), 10))
	}
	return attribute.Int64Value(n)
}

// widen keeps a float's shortest decimal form, so that 0.1 does not become
// 0.10000000149011612.
func widen(f float32) float64 {
	var buf [32]byte
	shortest := strconv.AppendFloat(buf[:0], float64(f), 'g', -1, 32)
	wide, _ := strconv.ParseFloat(string(shortest), 64) // It parses all that it formats.
	return wide
}

func (c *cursor) integer(k kind, unsigned bool) int64 {
	var n uint64
	var spare int
	switch k {
	case kindByte:
		n, spare = uint64(c.byte()), 56
	case kindShort:
		n, spare = c.varint(), 48
	case kindInt:
		n, spare = c.varint(), 32
	default:
		n = c.varint()
	}
	if unsigned {
		return int64(n << spare >> spare)
	}
	return int64(n<<spare) >> spare
}

// nanos converts a duration or a time. The greatest int64 means "forever" in
// any unit, and stays as it is.
func (d *decoder) nanos(n int64, u unit) int64 {
	scale := int64(u.nanos)
	switch {
	case n == math.MaxInt64 || scale != 0 && n > math.MaxInt64/scale:
		return math.MaxInt64
	case scale != 0:
		return max(n, math.MinInt64/scale) * scale
	case u.format == marker.FormatTime:
		return d.clock.time(n)
	}
	return d.clock.span(n)
}

// string reads the string of a field, and reports whether it is not null.
func (d *decoder) string(c *cursor, f *field) (string, bool) {
	const (
		short     = 128
		mostTexts = 1 << 16
	)
	start := *c
	switch c.byte() {
	case stringNull:
		return "", false
	case stringPooled:
		entry, ok := d.constant(f, c.varint())
		if !ok || entry.b[entry.at] == stringNull {
			return "", false
		}
		return d.pooledText(entry), true
	}
	*c = start
	c.skipString()
	raw := c.b[start.at:c.at]
	if len(raw) > short {
		return start.text(), true
	}
	s, ok := d.texts[string(raw)]
	if !ok {
		s = start.text()
		if len(d.texts) < mostTexts {
			d.texts[string(raw)] = s
		}
	}
	return s, true
}

func (d *decoder) pooledText(entry cursor) string {
	at := entry.at
	s, ok := d.strings[at]
	if !ok {
		s = entry.text()
		d.strings[at] = s
	}
	return s
}
