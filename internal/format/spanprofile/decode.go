package spanprofile

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// decodeMeta reads the parts of the metadata that markers refer to.
func decodeMeta(d *jsonstream.Decoder) *geckofile.Meta {
	m := &geckofile.Meta{}
	for name := range d.Object() {
		switch string(name) {
		case "importedFrom":
			m.ImportedFrom = d.Str()
		case "spanmarkLayout":
			// What follows in a newer layout may not even decode.
			m.Layout = int(min(d.Uint(), math.MaxInt32))
			if m.Layout > geckofile.Layout {
				const tooNew = "the profile has spanmark's layout version %d, and this release reads up to %d; " +
					"upgrade spanmark"
				d.Stop(fmt.Errorf(tooNew, m.Layout, geckofile.Layout))
			}
		case "startTime":
			m.StartTime = int64(d.Uint())
		case "markerSchema":
			m.Schemas = decodeList(d, decodeSchema)
		case "extra":
			for range d.Records() {
				m.Sections = append(m.Sections, decodeSection(d))
			}
		default:
			d.Skip()
		}
	}
	return m
}

func decodeList[T any](d *jsonstream.Decoder, element func(*jsonstream.Decoder) T) (list []T) {
	for range d.Array() {
		list = append(list, element(d))
	}
	return list
}

func decodeSchema(d *jsonstream.Decoder) (s geckofile.Schema) {
	for name := range d.Object() {
		switch string(name) {
		case "name":
			s.Name = d.Str()
		case "fields":
			s.Fields = decodeList(d, decodeField)
		default:
			d.Skip()
		}
	}
	return s
}

func decodeField(d *jsonstream.Decoder) (f geckofile.Field) {
	for name := range d.Object() {
		switch string(name) {
		case "key":
			f.Key = d.Str()
		case "attribute":
			f.Attribute = d.Str()
		case "format":
			f.Format = strconv.AppendQuote(nil, decodeScalar(d).text)
		default:
			d.Skip()
		}
	}
	return f
}

func decodeSection(d *jsonstream.Decoder) (s geckofile.Section) {
	for name := range d.Object() {
		switch string(name) {
		case "label":
			s.Label = d.Str()
		case "kind":
			s.Kind = d.Str()
		case "entries":
			s.Entries = decodeList(d, decodeEntry)
		default:
			d.Skip()
		}
	}
	return s
}

func decodeEntry(d *jsonstream.Decoder) (e geckofile.Entry) {
	for name := range d.Object() {
		switch string(name) {
		case "label":
			e.Label = d.Str()
		case "value":
			e.Value = d.Str()
		case "holds":
			e.Holds = d.Str()
		default:
			d.Skip()
		}
	}
	return e
}

// data is a marker's data. A span has an origin, and an event has none.
type data struct {
	typ, name                                             string
	traceID, spanID, parentID                             string
	kind, status, statusMessage, traceState               string
	flags, droppedAttributes, droppedEvents, droppedLinks uint32

	// copy says that another marker holds the same span or event.
	copy bool

	origin, slots []uint32
	exactTimes    []uint64
	rows, links   [][]scalar
	fields        map[string]scalar // All other members.
}

func decodeData(d *jsonstream.Decoder, layout int) *data {
	m := &data{}
	for name := range d.Object() {
		if text := m.textField(name); text != nil {
			*text = d.Str()
			continue
		}
		if count := m.countField(name); count != nil {
			*count = decodeCount(d)
			continue
		}
		switch string(name) {
		case "origin":
			m.origin = decodeList(d, decodeCount)
		case "slots":
			m.slots = decodeList(d, decodeCount)
		case "exactTimes":
			m.exactTimes = decodeList(d, (*jsonstream.Decoder).Uint)
			if len(m.exactTimes) != 2 && !d.Failed() {
				d.Damagef("want a start and an end, so the marker's own times are taken")
			}
		case "attributes":
			m.rows = decodeList(d, decodeRow)
		case "links":
			m.links = decodeList(d, decodeRow)
		case "color", "cause":
			d.Skip()
		default:
			m.decodeOther(d, name, layout)
		}
	}
	return m
}

func (m *data) decodeOther(d *jsonstream.Decoder, name []byte, layout int) {
	// In layout 1, a typed field could have one of these keys.
	if layout >= 2 {
		switch string(name) {
		case "copy":
			m.copy = decodeScalar(d).kind == 't'
			return
		case "service", "instance":
			d.Skip()
			return
		}
	}
	if m.fields == nil {
		m.fields = map[string]scalar{}
	}
	key := string(name)
	if d.Kind() == '[' {
		lines := decodeList(d, (*jsonstream.Decoder).Str)
		m.fields[key] = scalar{'"', strings.Join(lines, "\n")}
	} else {
		m.fields[key] = decodeScalar(d)
	}
}

func (m *data) textField(name []byte) *string {
	switch string(name) {
	case "type":
		return &m.typ
	case "name":
		return &m.name
	case "traceId":
		return &m.traceID
	case "spanId":
		return &m.spanID
	case "parentId":
		return &m.parentID
	case "kind":
		return &m.kind
	case "status":
		return &m.status
	case "statusMessage":
		return &m.statusMessage
	case "traceState":
		return &m.traceState
	}
	return nil
}

func (m *data) countField(name []byte) *uint32 {
	switch string(name) {
	case "flags":
		return &m.flags
	case "droppedAttributes":
		return &m.droppedAttributes
	case "droppedEvents":
		return &m.droppedEvents
	case "droppedLinks":
		return &m.droppedLinks
	}
	return nil
}

func decodeCount(d *jsonstream.Decoder) uint32 { return uint32(min(d.Uint(), math.MaxUint32)) }

// A scalar is a JSON value and its kind. An object or an array has no text.
type scalar struct {
	kind jsontext.Kind
	text string
}

func decodeScalar(d *jsonstream.Decoder) scalar {
	kind := d.Kind()
	if kind == '{' || kind == '[' {
		d.Skip()
		return scalar{kind: kind}
	}
	return scalar{kind, d.Str()}
}

func decodeRow(d *jsonstream.Decoder) []scalar {
	row := make([]scalar, 0, 2)
	for range d.Array() {
		row = append(row, decodeScalar(d))
	}
	return row
}

func decodeTimes(d *jsonstream.Decoder) (column []float64) {
	for range d.Rows() {
		column = append(column, decodeMillis(d))
	}
	return column
}

// decodeMillis returns NaN for anything but a number.
func decodeMillis(d *jsonstream.Decoder) float64 {
	millis, err := strconv.ParseFloat(string(d.Text()), 64)
	if err != nil {
		return math.NaN()
	}
	return millis
}
