package record

import (
	"encoding/json"
	"errors"
	"sync"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Dictionary holds the definitions of one run. Its methods may be called
// concurrently.
type Dictionary struct {
	mu       sync.RWMutex
	resource string
	// limits are packed as in the resource's definition.
	limits  uint64
	process *marker.Process
	scopes  map[uint32]string
	types   map[uint16]*Type
	symbols map[uint32]marker.Frame
	// A released entity moves from one map to the next, and then is gone.
	entities [3]map[int64]marker.Entity
}

// NewDictionary returns an empty dictionary.
func NewDictionary() *Dictionary {
	return &Dictionary{
		process:  new(marker.Process),
		scopes:   map[uint32]string{},
		types:    map[uint16]*Type{},
		symbols:  map[uint32]marker.Frame{},
		entities: [3]map[int64]marker.Entity{{}, {}, {}},
	}
}

// Add takes a definition. It does not keep payload.
func (d *Dictionary) Add(payload []byte) error {
	if len(payload) < definitionHead {
		return errShort
	}
	number, content := le.Uint64(payload[1:]), payload[definitionHead:]
	d.mu.Lock()
	defer d.mu.Unlock()
	switch KindOf(payload) {
	case KindResource:
		d.limits = number
		return d.setResource(content)
	case KindScope:
		d.scopes[uint32(number)] = string(content)
		return nil
	case KindType:
		return d.addType(uint16(number), content)
	case KindSymbol:
		var s symbol
		if err := json.Unmarshal(content, &s); err != nil {
			return err
		}
		d.symbols[uint32(number)] = marker.Frame(s)
		return nil
	case KindEntity:
		var e entity
		if err := json.Unmarshal(content, &e); err != nil {
			return err
		}
		d.entities[0][int64(number)] = marker.Entity{ID: int64(number), Type: e.Type, Name: e.Name, Parent: e.Parent}
		return nil
	default:
		return errors.New("it is malformed, or out of place")
	}
}

func (d *Dictionary) addType(number uint16, content []byte) error {
	var t Type
	if err := json.Unmarshal(content, &t); err != nil {
		return err
	}
	fields := 0
	if t.Schema != nil {
		fields = len(t.Schema.Fields)
	}
	// The fields that a type does not store may be among the attributes of its markers.
	if len(t.Storage) > fields || len(t.Storage) < fields && !t.HasAttributes {
		return errors.New("its schema and its storage differ in length")
	}
	d.types[number] = &t
	return nil
}

func (d *Dictionary) setResource(content []byte) error {
	r, err := wire.DecodeResource(content)
	if err != nil {
		return err
	}
	d.resource = string(content)
	d.process = &marker.Process{Attributes: r.Attributes, SchemaURL: r.SchemaURL}
	return nil
}

// Limits returns those that an open span has yet to be settled to.
func (d *Dictionary) Limits() SpanCounts {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return unpackLimits(d.limits)
}

// Origin returns the resource, and the scope with a number. One that is not defined is empty.
func (d *Dictionary) Origin(scope uint32) wire.Origin {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return wire.Origin{Resource: d.resource, Scope: d.scopes[scope]}
}

// Process returns the resource as markers refer to it.
func (d *Dictionary) Process() *marker.Process {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.process
}

// maxReleased bounds the released entities that wait for [Dictionary.Age].
const maxReleased = 1 << 16

// Release says that no new marker will refer to an entity. Those that do can be
// decoded until the second call of [Dictionary.Age].
func (d *Dictionary) Release(id int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.entities[1]) == maxReleased {
		d.age()
	}
	if e, ok := d.entities[0][id]; ok {
		d.entities[1][id] = e
		delete(d.entities[0], id)
	}
}

// Recall brings back a released entity from its definition, as if released now.
func (d *Dictionary) Recall(definition []byte) {
	if d.Add(definition) == nil {
		d.Release(int64(le.Uint64(definition[1:])))
	}
}

// Age forgets the entities that were released before its last call.
func (d *Dictionary) Age() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.age()
}

func (d *Dictionary) age() {
	clear(d.entities[2])
	d.entities[1], d.entities[2] = d.entities[2], d.entities[1]
}

// Entities returns the definitions of all entities that are not forgotten.
func (d *Dictionary) Entities() (definitions [][]byte) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, generation := range d.entities {
		for _, e := range generation {
			definitions = append(definitions, DefineEntity(e))
		}
	}
	return definitions
}

// entity is called with the lock held.
func (d *Dictionary) entity(id int64) (marker.Entity, bool) {
	for _, generation := range d.entities {
		if e, ok := generation[id]; ok {
			return e, true
		}
	}
	return marker.Entity{ID: id}, false
}
