package stdouttrace

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// A node is a part of an attribute as it is printed: a scalar, a list, an
// object of Key and Value, or one of Type and Value. The type may follow the
// value that it explains, so the whole is read before any is converted.
type node struct {
	text, key, typ string
	items          []node
	value          *node
	// kind is that of the JSON value.
	kind jsontext.Kind
}

func (r *reader) node() node {
	n := node{kind: r.d.Kind()}
	switch n.kind {
	case '[':
		for range r.d.Array() {
			n.items = append(n.items, r.node())
		}
	case '{':
		for name := range r.d.Object() {
			switch string(name) {
			case "Key":
				n.key = r.d.Str()
			case "Type":
				n.typ = r.d.Str()
			case "Value":
				n.value = new(r.node())
			default:
				r.d.SkipUnknown()
			}
		}
	default:
		n.text = r.d.Str()
	}
	return n
}

func (r *reader) attributes(attrs pcommon.Map) {
	if r.d.Kind() == '{' {
		r.d.Map(attrs) // Some releases print an empty set as {}.
		return
	}
	var pairs []node
	for range r.d.Array() {
		pairs = append(pairs, r.node())
	}
	if !r.d.Failed() {
		r.put(attrs, pairs)
	}
}

func (r *reader) put(attrs pcommon.Map, pairs []node) {
	keys := make([]string, len(pairs))
	for i, pair := range pairs {
		keys[i] = pair.key
		if pair.kind != '{' {
			r.d.Damagef("found another kind of value where a Key and its Value belong")
		}
	}
	attrconv.Fill(attrs, keys, func(i int, v pcommon.Value) {
		if pairs[i].value != nil {
			r.setTyped(v, *pairs[i].value)
		}
	})
}

// setTyped stores an object of Type and Value. Any other value stands for itself.
func (r *reader) setTyped(v pcommon.Value, n node) {
	switch {
	case n.kind != '{':
		r.setUntyped(v, n)
	case n.value != nil:
		r.set(v, n.typ, *n.value)
	}
}

func (r *reader) set(v pcommon.Value, typ string, n node) {
	isList := n.kind == '[' || n.kind == 'n'
	switch {
	case typ == "EMPTY" || typ == "INVALID":
	case typ == "MAP" && isList:
		r.put(v.SetEmptyMap(), n.items)
	case typ == "SLICE" && isList:
		items := v.SetEmptySlice()
		for _, item := range n.items {
			r.setTyped(items.AppendEmpty(), item)
		}
	case strings.HasSuffix(typ, "SLICE") && typ != "BYTESLICE" && isList:
		items := v.SetEmptySlice()
		for _, item := range n.items {
			r.set(items.AppendEmpty(), strings.TrimSuffix(typ, "SLICE"), item)
		}
	case n.kind == '[' || n.kind == '{':
		r.setUntyped(v, n) // Such as the ARRAY of early releases.
	default:
		jsonstream.SetTyped(v, typ, n.text)
	}
}

// setUntyped stores a value with the type that JSON gives it.
func (r *reader) setUntyped(v pcommon.Value, n node) {
	switch n.kind {
	case 'n':
	case '{':
		r.d.Damagef("left out an attribute's value: it is an object, and its Type is none that holds one")
	case '[':
		items := v.SetEmptySlice()
		for _, item := range n.items {
			r.setTyped(items.AppendEmpty(), item)
		}
	case '"':
		v.SetStr(n.text)
	default:
		jsonstream.SetTyped(v, jsonstream.TypeOf(n.text), n.text)
	}
}
