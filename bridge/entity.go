package bridge

import (
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// An Entity is a named instance, such as a pool, a tenant or a plug-in. A marker
// field of this type stores only its id, and becomes the attributes <key>.id,
// <key>.name, <key>.type and <key>.parent.id. Two entities never have the same
// id, whatever their names. The zero value is no entity.
type Entity struct{ id int64 }

// NewEntity registers an instance of a type with every recorder, present and
// future, until [Entity.Release]. The name may be empty.
func NewEntity(typeName, name string) Entity { return Entity{}.NewChild(typeName, name) }

// NewChild is [NewEntity] for an instance that belongs to e.
func (e Entity) NewChild(typeName, name string) Entity {
	if !markersCompiled {
		return Entity{}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	registry.lastEntity++
	id := registry.lastEntity
	definition := record.DefineEntity(marker.Entity{ID: id, Type: typeName, Name: name, Parent: e.id})
	registry.entities[id] = definition
	registry.each(func(r *Recorder) { r.showEntity(id, definition) })
	return Entity{id}
}

// Release frees what the entity takes. The markers that were recorded with it
// keep its name; later ones may have only its id.
func (e Entity) Release() {
	var recorders []*Recorder
	registry.mu.Lock()
	if registry.entities[e.id] != nil {
		delete(registry.entities, e.id)
		registry.each(func(r *Recorder) { recorders = append(recorders, r) })
	}
	registry.mu.Unlock()
	for _, r := range recorders {
		r.releaseEntity(e.id)
	}
}

// entitySlots keep entities as open spans are kept: in the open region while
// they live, and then in the ring, behind the markers that refer to them. The
// dictionary, which never shrinks, would fill up.
type entitySlots struct {
	mu   sync.Mutex
	byID map[int64]*ring.Slot
}

func (r *Recorder) showEntity(id int64, definition []byte) {
	definition, _ = record.Redact(definition, r.config.filter)
	r.learn(definition)
	s := &ring.Slot{Record: definition, Lasting: true}
	s.Lock()
	r.buffer.Show(s)
	s.Unlock()
	r.entities.mu.Lock()
	defer r.entities.mu.Unlock()
	if r.entities.byID == nil {
		r.entities.byID = map[int64]*ring.Slot{}
	}
	r.entities.byID[id] = s
}

func (r *Recorder) releaseEntity(id int64) {
	r.entities.mu.Lock()
	s := r.entities.byID[id]
	delete(r.entities.byID, id)
	r.entities.mu.Unlock()
	if !r.isReachable() {
		return // The entity stays in the open region.
	}
	r.buffer.Write(ring.Note, s.Record)
	if r.config.flight != nil { // Unsampled markers are overwritten at another pace.
		r.buffer.Write(ring.UnsampledNote, s.Record)
	}
	s.Lock()
	r.buffer.Discard(s)
	s.Unlock()
	r.dictionary.Release(id)
	if r.export == nil {
		r.dictionary.Age()
	}
}
