package firefox

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
)

// maxPrefix is the length of key up to which a nested object is flattened.
// Without a bound, one long key would be copied into each of many below it.
const maxPrefix = 128

// A payloadStore holds the payloads of all markers, free of pointers so that
// the garbage collector need not walk them.
type payloadStore struct {
	payloads []payload
	fields   []field
	// words are the keys and strings, each once. words[0] is "".
	words     []string
	wordIndex map[string]word
	// composites are the arrays, and the objects that were not flattened.
	composites []attribute.Value

	// lastUse holds, for each word, 1 + the index of the last field with that key.
	lastUse []int
	// first is the index of the first field of the payload being read.
	first         int
	path, scratch []byte
}

// A word is an index into payloadStore.words.
type word uint32

type payload struct {
	// Its fields are payloadStore.fields[first:end].
	first, end int
	typ        word
	// stack is an index into the thread's stack table, or NaN.
	stack  float64
	window float64
}

// A field is a member of a payload. Those of nested objects have dotted keys.
type field struct {
	key  word
	kind fieldKind
	// value is a number, 0 or 1, a word, or an index into composites.
	value float64
}

type fieldKind uint8

const (
	numberField fieldKind = iota
	boolField
	stringField
	compositeField
)

func (s *payloadStore) intern(text []byte) word {
	if s.words == nil {
		s.words, s.lastUse, s.wordIndex = []string{""}, []int{0}, map[string]word{"": 0}
	}
	w, ok := s.wordIndex[string(text)]
	if !ok {
		w = word(len(s.words))
		s.words, s.lastUse = push(s.words, string(text)), push(s.lastUse, 0)
		s.wordIndex[s.words[w]] = w
	}
	return w
}

// payload reads a marker's payload and returns its index.
func (p *parser) payload() int {
	p.first = len(p.fields)
	pl := payload{first: p.first, typ: p.intern(nil), stack: math.NaN()}
	for key := range p.members() {
		switch name := string(key); {
		case name == "type" && p.peek() == jsontext.KindString:
			pl.typ = p.word()
		case name == "innerWindowID":
			pl.window = p.number()
		case name == "stack" && p.peek() == jsontext.KindBeginObject:
			pl.stack = p.rawStack()
		case name == "cause" && p.peek() == jsontext.KindBeginObject:
			pl.stack = p.numberNamed("stack")
		default:
			p.path = append(p.path[:0], key...)
			p.field()
		}
	}
	pl.end = len(p.fields)
	if p.words[pl.typ] == "ExtensionText" {
		p.rejoinExtensionText(&pl)
	}
	p.payloads = push(p.payloads, pl)
	return len(p.payloads) - 1
}

// rejoinExtensionText restores the Text payload that Firefox wrote. From
// processed version 72 on, the viewer splits an extension's id off it.
func (p *parser) rejoinExtensionText(pl *payload) {
	name, ok := p.find(pl, "name")
	if !ok || name.kind != stringField {
		return
	}
	if id := p.textIn(pl, "extensionId"); id != "" {
		name.value = float64(p.intern([]byte(id + ", " + p.words[int(name.value)])))
	}
	p.fields[pl.first] = name
	pl.typ, pl.end = p.intern([]byte("Text")), pl.first+1
}

func (p *parser) word() word {
	p.scratch = unquote(p.scratch[:0], p.value())
	return p.intern(p.scratch)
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
		f = field{kind: stringField, value: float64(p.word())}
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
	f.key = p.intern(p.path)
	// Firefox writes some keys twice. The later value holds, as in JavaScript.
	if i := p.lastUse[f.key]; i > p.first {
		p.fields[i-1] = f
		return
	}
	p.fields = push(p.fields, f)
	p.lastUse[f.key] = len(p.fields)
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
func (p *parser) rawStack() float64 {
	var row [8]float64
	var width int
	place := math.NaN()
	for key := range p.members() {
		if string(key) != "samples" {
			p.skip()
			continue
		}
		for key := range p.members() {
			switch string(key) {
			case "schema":
				place = p.numberNamed("stack")
			case "data":
				width = p.firstRow(row[:])
			default:
				p.skip()
			}
		}
	}
	return column(row[:width]).at(place)
}

// firstRow reads an array of rows, and returns how many cells of the first it put in row.
func (p *parser) firstRow(row []float64) (width int) {
	for i := range p.elements() {
		for j := range p.elements() {
			if n := p.number(); i == 0 && j < len(row) {
				row[j], width = n, j+1
			}
		}
	}
	return width
}

// numberNamed reads an object for the sake of one member.
func (p *parser) numberNamed(name string) float64 {
	n := math.NaN()
	for key := range p.members() {
		if string(key) == name {
			n = p.number()
		} else {
			p.skip()
		}
	}
	return n
}

func (s *payloadStore) fieldsOf(pl *payload) []field { return s.fields[pl.first:pl.end] }

func (s *payloadStore) find(pl *payload, key string) (field, bool) {
	for _, f := range s.fieldsOf(pl) {
		if s.words[f.key] == key {
			return f, true
		}
	}
	return field{}, false
}

// numberIn returns a payload's number by key, or NaN.
func (s *payloadStore) numberIn(pl *payload, key string) float64 {
	if f, ok := s.find(pl, key); ok && f.kind == numberField {
		return f.value
	}
	return math.NaN()
}

// textIn returns a payload's string or number by key, or "".
func (s *payloadStore) textIn(pl *payload, key string) string {
	if f, ok := s.find(pl, key); ok {
		return s.valueOf(f).String()
	}
	return ""
}

func (s *payloadStore) valueOf(f field) attribute.Value {
	switch f.kind {
	case boolField:
		return attribute.BoolValue(f.value != 0)
	case stringField:
		return attribute.StringValue(s.words[int(f.value)])
	case compositeField:
		return s.composites[int(f.value)]
	default:
		return numberValue(f.value)
	}
}
