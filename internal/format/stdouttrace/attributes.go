package stdouttrace

import (
	"strings"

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
}

func (r *reader) node() node {
	var n node
	switch r.d.Kind() {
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
				r.d.Skip()
			}
		}
	default:
		n.text = r.d.Str()
	}
	return n
}

func (r *reader) attributes(attrs pcommon.Map) { put(attrs, r.node().items) }

func put(attrs pcommon.Map, pairs []node) {
	keys := make([]string, len(pairs))
	for i, pair := range pairs {
		keys[i] = pair.key
	}
	attrconv.Fill(attrs, keys, func(i int, v pcommon.Value) {
		if pairs[i].value != nil {
			setTyped(v, *pairs[i].value)
		}
	})
}

func setTyped(v pcommon.Value, n node) {
	if n.value != nil {
		set(v, n.typ, *n.value)
	}
}

func set(v pcommon.Value, typ string, n node) {
	switch typ {
	case "EMPTY", "INVALID":
	case "MAP":
		put(v.SetEmptyMap(), n.items)
	case "SLICE":
		items := v.SetEmptySlice()
		for _, item := range n.items {
			setTyped(items.AppendEmpty(), item)
		}
	case "BOOLSLICE", "INT64SLICE", "FLOAT64SLICE", "STRINGSLICE":
		items := v.SetEmptySlice()
		for _, item := range n.items {
			jsonstream.SetTyped(items.AppendEmpty(), strings.TrimSuffix(typ, "SLICE"), item.text)
		}
	default:
		jsonstream.SetTyped(v, typ, n.text)
	}
}
