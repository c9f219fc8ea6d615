package firefox

import (
	"bytes"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
)

// maxPrefix is the length of key up to which a nested object is flattened.
// Without a bound, one long key would be copied into each of many below it.
const maxPrefix = 128

// payload reads a marker's payload and returns its index.
func (p *parser) payload() int {
	pl := payload{stack: math.NaN()}
	for key := range p.members() {
		switch name := string(key); {
		case name == "type" && p.peek() == jsontext.KindString:
			pl.typ = p.intern(p.stringBytes())
		case name == "innerWindowID":
			pl.window = p.number()
		case name == "isPrivateBrowsing":
			pl.private = p.flag()
		case name == "stack" && p.peek() == jsontext.KindBeginObject:
			pl.stack = p.rawStack()
		case name == "cause" && p.peek() == jsontext.KindBeginObject:
			pl.stack = p.numberNamed("stack")
		default:
			p.path = append(p.path[:0], key...)
			p.field()
		}
	}
	if p.words[pl.typ] == "ExtensionText" {
		pl.typ = p.rejoinExtensionText()
	}
	return p.addPayload(pl)
}

// rejoinExtensionText restores the Text payload that Firefox wrote. From
// processed version 72 on, the viewer splits an extension's id off it: from
// before an API's call or event, and from after a request that was suspended.
func (p *parser) rejoinExtensionText() (typ word) {
	split := &payload{fields: p.pending}
	name := p.textIn(split, "name")
	switch id := p.textIn(split, "extensionId"); {
	case id == "":
	case strings.HasPrefix(name, "api_"):
		name = id + ", " + name
	default:
		name += " by " + id
	}
	p.pending = p.pending[:0]
	p.addField(p.intern([]byte("name")), p.stringField([]byte(name)))
	return p.intern([]byte("Text"))
}

// stringBytes reads a string, which is valid until the next call.
func (p *parser) stringBytes() []byte {
	p.scratch = unquote(p.scratch[:0], p.value())
	return p.scratch
}

// field reads the value of the key p.path. Nulls are left out.
func (p *parser) field() {
	var f field
	switch kind := p.peek(); {
	case kind == jsontext.KindNumber:
		if f.value = p.number(); math.IsNaN(f.value) {
			return
		}
	case kind == jsontext.KindString:
		f = p.stringField(p.stringBytes())
	case kind == jsontext.KindTrue || kind == jsontext.KindFalse:
		if f.kind = boolField; p.flag() {
			f.value = 1
		}
	case kind == jsontext.KindBeginObject && len(p.path) <= maxPrefix:
		prefix := len(p.path)
		for key := range p.members() {
			p.path = append(append(p.path[:prefix], '.'), key...)
			p.field()
		}
		return
	case kind == jsontext.KindBeginObject || kind == jsontext.KindBeginArray:
		f = field{kind: compositeField, value: float64(len(p.composites))}
		p.composites = append(p.composites, p.composite())
	default:
		p.skip()
		return
	}
	p.addField(p.intern(p.path), f)
}

// composite reads any value. The decoder's limit on depth bounds its recursion.
func (p *parser) composite() attribute.Value {
	switch p.peek() {
	case jsontext.KindBeginArray:
		var items []attribute.Value
		for range p.elements() {
			items = append(items, p.composite())
		}
		return attribute.SliceValue(items...)
	case jsontext.KindBeginObject:
		var members []attribute.KeyValue
		for key := range p.members() {
			name := attribute.Key(key)
			members = append(members, attribute.KeyValue{Key: name, Value: p.composite()})
		}
		return attribute.MapValue(members...)
	case jsontext.KindString:
		return attribute.StringValue(p.text())
	case jsontext.KindTrue, jsontext.KindFalse:
		return attribute.BoolValue(p.flag())
	default:
		if n := p.number(); !math.IsNaN(n) {
			return numberValue(n)
		}
		return attribute.Value{}
	}
}

// numberValue makes a whole number an integer, however the JSON spelled it:
// processing rewrites 1.0 as 1.
func numberValue(n float64) attribute.Value {
	if n == math.Trunc(n) && math.Abs(n) < 1<<63 {
		return attribute.Int64Value(int64(n))
	}
	return attribute.Float64Value(n)
}

// rawStack reads the stack of a raw marker, which is a thread with one sample.
// These are a quarter of a profile, and all alike up to the stack's index. So
// one is walked only if it begins otherwise than the last.
func (p *parser) rawStack() float64 {
	text := p.value()
	if rest, alike := bytes.CutPrefix(text, p.stackOpening); alike && p.stackOpening != nil {
		if end := bytes.IndexAny(rest, ",]"); end > 0 {
			if stack, ok := shortDecimal(rest[:end]); ok {
				return stack
			}
		}
	}
	d := newDecoder(bytes.NewBuffer(text), p.limits)
	stack, opening := d.firstSample()
	if p.stackOpening = nil; opening > 0 {
		p.stackOpening = bytes.Clone(text[:opening])
	}
	if p.err == nil {
		p.err = d.err
	}
	return stack
}

// firstSample reads a raw thread for its first sample's stack. If what comes
// before that cell is enough to tell that it is the one, opening is its offset.
func (d *decoder) firstSample() (stack float64, opening int64) {
	var row column
	place := math.NaN()
	for key := range d.members() {
		if string(key) != "samples" {
			d.skip()
			continue
		}
		for key := range d.members() {
			switch string(key) {
			case "schema":
				place = d.numberNamed("stack")
			case "data":
				for i := range d.elements() {
					for j := range d.elements() {
						if i == 0 && j == 0 && place == 0 {
							opening = d.json.InputOffset()
						}
						if n := d.number(); i == 0 {
							row = append(row, n)
						}
					}
				}
			default:
				d.skip()
			}
		}
	}
	return row.at(place), opening
}

// numberNamed reads an object for the sake of one member.
func (d *decoder) numberNamed(name string) float64 {
	n := math.NaN()
	for key := range d.members() {
		if string(key) == name {
			n = d.number()
		} else {
			d.skip()
		}
	}
	return n
}
