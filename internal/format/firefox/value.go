package firefox

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// This file reads single values. Null reads as absent. So does a value of another
// kind than expected, with a warning.

// text reads a string or a number: ids are either.
func (p *parser) text() string {
	if p.json.Kind() == jsontext.KindString {
		return p.json.Str()
	}
	n := p.number()
	if math.IsNaN(n) {
		return ""
	}
	return numberValue(n).String()
}

func (p *parser) texts() []string {
	list := []string{}
	for range p.json.Rows() {
		list = push(list, p.text())
	}
	return list
}

// number returns NaN for what is absent.
func (p *parser) number() float64 {
	raw := p.json.Raw()
	n := jsonstream.ParseNumber(raw)
	if math.IsNaN(n) {
		p.misfit(raw)
	}
	return n
}

func (p *parser) flag() bool {
	raw := p.json.Raw()
	if kind := raw.Kind(); kind != jsontext.KindTrue && kind != jsontext.KindFalse {
		p.misfit(raw)
	}
	return raw.Kind() == jsontext.KindTrue
}

// misfit warns of a value that is not of the kind that was expected, unless it is null.
func (p *parser) misfit(raw jsontext.Value) {
	if len(raw) > 0 && raw.Kind() != jsontext.KindNull {
		p.json.Damagef("left out %.40q, which is of another kind or too large", []byte(raw))
	}
}

// numberNamed reads an object for the sake of one member.
func numberNamed(d *jsonstream.Decoder, name string) float64 {
	n := math.NaN()
	for key := range d.Object() {
		if string(key) == name {
			n = d.Number()
		} else {
			d.Skip()
		}
	}
	return n
}
