package bridge

import (
	"slices"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// keptParts are the name and the attributes of an open span as the program gave them. They are
// kept beside its record if there are processors, which can then read the ended span with no decoding.
type keptParts struct {
	wire.Parts
	// isInUse says that they were kept from the span's start. areWhole says that they are still
	// just what decoding the record would give.
	isInUse, areWhole bool
}

const (
	// keptAttributes bounds the room that an idle slot keeps.
	keptAttributes = 32
	// maxSearchedAttributes bounds the search for a key that is set again. A span with more is decoded.
	maxSearchedAttributes = 128
)

func (p *keptParts) begin() { p.isInUse, p.areWhole = true, true }

// release lets go of the program's texts.
func (p *keptParts) release() {
	clear(p.Attributes)
	p.Name, p.Attributes = "", p.Attributes[:0]
	if cap(p.Attributes) > keptAttributes {
		p.Attributes = nil
	}
	p.isInUse, p.areWhole = false, false
}

// setName takes a name, and the field that was recorded for it.
func (p *keptParts) setName(name string, field []byte) {
	_, start, end := wire.Next(field)
	p.Name, p.areWhole = name, name == string(field[start:end])
}

// setAttribute takes an attribute that has been recorded, with its text limited to a length.
func (p *keptParts) setAttribute(kv *attribute.KeyValue, isNew bool, maxLength int) {
	switch kv.Value.Type() {
	case attribute.INT64, attribute.BOOL, attribute.FLOAT64:
	case attribute.STRING:
		text := kv.Value.AsString()
		p.areWhole = uint(len(text)) <= uint(maxLength) && utf8.ValidString(text)
	default:
		p.areWhole = false
	}
	p.areWhole = p.areWhole && utf8.ValidString(string(kv.Key)) && len(p.Attributes) < maxSearchedAttributes
	if isNew {
		p.Attributes = append(p.Attributes, *kv)
		return
	}
	hasKey := func(have attribute.KeyValue) bool { return have.Key == kv.Key }
	if i := slices.IndexFunc(p.Attributes, hasKey); i >= 0 {
		p.Attributes[i] = *kv
	}
}
