package firefox

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// This file reads single values. One of another kind than expected reads as
// absent, as the many nulls of a profile should.

// text reads a string or a number: ids are either.
func (p *parser) text() string {
	if p.json.Kind() == jsontext.KindString {
		return p.json.Str()
	}
	n := p.json.Number()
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

func (p *parser) flag() bool { return p.json.Raw().Kind() == jsontext.KindTrue }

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
