package record

import (
	"encoding/json"
	"fmt"

	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Type defines a marker type.
type Type struct {
	Name        string `json:"name"`
	Category    string `json:"category"`
	Subcategory string `json:"subcategory,omitempty"`
	// Schema is nil for untyped markers.
	Schema *marker.Schema `json:"schema,omitempty"`
	// Storage has one letter for each field of the schema.
	Storage string `json:"storage,omitempty"`
	// HasAttributes says that each marker has attributes of its own after its fields:
	// see [AppendOwnAttribute]. Such markers are instants, or intervals that were written whole.
	HasAttributes bool `json:"attributes,omitempty"`
	// HasShortStacks says that an attribute whose value is bytes is a stack from a [FrameTable].
	HasShortStacks bool `json:"short_stacks,omitempty"`
	// Redacted has the keys of the attributes whose values were hidden before they
	// were stored.
	Redacted []string `json:"redacted,omitempty"`
}

// The ways in which a field is stored. Numbers take 8 bytes, and the last two a
// length of 4 bytes and the content.
const (
	StoreBool   = 'b'
	StoreInt    = 'i'
	StoreUint   = 'u'
	StoreFloat  = 'f'
	StoreEntity = 'e'
	StoreString = 's'
	StoreBytes  = 'x'
)

type symbol struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

type entity struct {
	Type   string `json:"type"`
	Name   string `json:"name"`
	Parent int64  `json:"parent,omitempty"`
}

// A definition is its kind, its number in 8 bytes, and its content.
const definitionHead = 9

func definition(kind Kind, number uint64) []byte { return le.AppendUint64([]byte{byte(kind)}, number) }

func jsonDefinition[T Type | symbol | entity](kind Kind, number uint64, content T) []byte {
	encoded, _ := json.Marshal(content) // Strings and integers always encode.
	return append(definition(kind, number), encoded...)
}

// DefineResource returns the record that defines a run's resource, and the limits of its spans.
func DefineResource(r *resource.Resource, limits SpanCounts) []byte {
	return wire.AppendResource(definition(KindResource, limits.pack()), r)
}

// DefineScope returns the record that defines a scope, with its attribute
// values limited to a depth.
func DefineScope(number uint32, s instrumentation.Scope, depth int) []byte {
	return wire.AppendScope(definition(KindScope, uint64(number)), s, depth)
}

// DefineType returns the record that defines a marker type.
func DefineType(number uint16, t Type) []byte { return jsonDefinition(KindType, uint64(number), t) }

// DefineSymbol returns the record that defines a stack frame.
func DefineSymbol(number uint32, f marker.Frame) []byte {
	return jsonDefinition(KindSymbol, uint64(number), symbol(f))
}

// DefineEntity returns the record that defines an entity.
func DefineEntity(e marker.Entity) []byte {
	return jsonDefinition(KindEntity, uint64(e.ID), entity{e.Type, e.Name, e.Parent})
}

// DefinitionText returns a record that is no span or marker as one line of text.
func DefinitionText(payload []byte) string {
	if len(payload) < definitionHead {
		return fmt.Sprintf("%v %q", KindOf(payload), payload)
	}
	return fmt.Sprintf("%v %d %q", KindOf(payload), le.Uint64(payload[1:]), payload[definitionHead:])
}

// limitBits is the room of a limit in the number of a resource's definition.
const limitBits = 21

// pack stores each limit plus one, so that zero stands for none. A limit that is too large
// for its bits counts as none.
func (limits SpanCounts) pack() (packed uint64) {
	for i, limit := range []int{limits.Attributes, limits.Events, limits.Links} {
		if limit >= 0 && limit < 1<<limitBits-1 {
			packed |= uint64(limit+1) << (i * limitBits)
		}
	}
	return packed
}

func unpackLimits(packed uint64) SpanCounts {
	limit := func(i int) int { return int(packed>>(i*limitBits)&(1<<limitBits-1)) - 1 }
	return SpanCounts{Attributes: limit(0), Events: limit(1), Links: limit(2)}
}
