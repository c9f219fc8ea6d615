package firefox

import (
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
	for key := range p.json.Object() {
		p.path = append(p.path[:0], key...) // Asking for the value's kind may overwrite key.
		switch {
		case string(p.path) == "type" && p.json.Kind() == jsontext.KindString:
			pl.typ = p.intern(p.json.Text())
		case string(p.path) == "innerWindowID":
			pl.window = p.number()
		case string(p.path) == "isPrivateBrowsing":
			pl.private = p.flag()
		case string(p.path) == "stack" && p.json.Kind() == jsontext.KindBeginObject:
			pl.stack = p.rawStack()
		case string(p.path) == "cause" && p.json.Kind() == jsontext.KindBeginObject:
			pl.stack = numberNamed(p.json, "stack")
		default:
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

// field reads the value of the key p.path. Nulls are left out.
func (p *parser) field() {
	if p.json.CountItem() != nil {
		return
	}
	var f field
	switch kind := p.json.Kind(); {
	case kind == jsontext.KindNumber:
		f.value = p.number()
		if math.IsNaN(f.value) {
			return
		}
	case kind == jsontext.KindString:
		f = p.stringField(p.json.Text())
	case kind == jsontext.KindTrue || kind == jsontext.KindFalse:
		f.kind = boolField
		if p.flag() {
			f.value = 1
		}
	case kind == jsontext.KindBeginObject && len(p.path) <= maxPrefix:
		prefix := len(p.path)
		for key := range p.json.Object() {
			p.path = append(append(p.path[:prefix], '.'), key...)
			p.field()
		}
		return
	case kind == jsontext.KindBeginObject || kind == jsontext.KindBeginArray:
		f = field{kind: compositeField, value: float64(len(p.composites))}
		p.composites = append(p.composites, p.composite())
	default:
		p.json.Skip()
		return
	}
	p.addField(p.intern(p.path), f)
}

// composite reads any value. The decoder's limit on depth bounds its recursion.
func (p *parser) composite() attribute.Value {
	// All are held, as one table.
	p.compositeValues++
	p.json.Stop(p.limits.CheckRows(p.compositeValues))
	switch p.json.Kind() {
	case jsontext.KindBeginArray:
		var items []attribute.Value
		for range p.json.Array() {
			items = append(items, p.composite())
		}
		return attribute.SliceValue(items...)
	case jsontext.KindBeginObject:
		var members []attribute.KeyValue
		for key := range p.json.Object() {
			name := attribute.Key(key)
			if p.json.CountItem() != nil {
				break
			}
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
