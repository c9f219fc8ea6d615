package record

import "github.com/spanmark/spanmark/marker"

// This file finds the encoded parts of records, for a reader that looks at them
// before it has them decoded.

// DefinitionContent returns what follows the kind and the number of a definition.
func DefinitionContent(payload []byte) (content []byte, ok bool) {
	if len(payload) < definitionHead {
		return nil, false
	}
	return payload[definitionHead:], true
}

// EncodedAttributes returns the attributes that follow a marker's fields, as those of an
// OTLP Span. It returns nil if the marker's type has none.
func (d *Dictionary) EncodedAttributes(m Marker) []byte {
	d.mu.RLock()
	defer d.mu.RUnlock()
	t := d.types[m.TypeNumber()]
	if t == nil || !t.HasAttributes {
		return nil
	}
	r := reader{d: d, rest: m[m.textsStart():]}
	r.texts(m[markerFlags], new(marker.Marker))
	r.fields(nil, t, false)
	if m.Kind() == KindFinish && len(r.rest) > 0 {
		r.fields(nil, t, true)
	}
	return r.rest
}
