package bridge

import (
	"math"
	"slices"
	"sync"
	"weak"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// The registry holds what a program defines for all its recorders: marker
// types, stack frames and entities. Each recorder gets a definition when it is
// made, or else when the recorder is, so that recording checks nothing.
var registry = definitions{types: map[string]uint16{}, entities: map[int64][]byte{}}

type definitions struct {
	mu        sync.Mutex
	recorders []weak.Pointer[Recorder]
	permanent [][]byte
	// types has each type's number by its definition, so that defining one
	// again takes no memory.
	types      map[string]uint16
	entities   map[int64][]byte
	lastEntity int64
}

func (d *definitions) join(r *Recorder) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, definition := range d.permanent {
		r.define(definition)
	}
	for id, definition := range d.entities {
		r.showEntity(id, definition)
	}
	d.each(func(*Recorder) {})
	d.recorders = append(d.recorders, weak.Make(r))
}

// each visits the recorders that the program can still reach. The caller holds mu.
func (d *definitions) each(visit func(*Recorder)) {
	d.recorders = slices.DeleteFunc(d.recorders, func(p weak.Pointer[Recorder]) bool {
		r := p.Value()
		if r != nil {
			visit(r)
		}
		return r == nil
	})
}

// all returns the recorders that the program can still reach.
func (d *definitions) all() (recorders []*Recorder) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.each(func(r *Recorder) { recorders = append(recorders, r) })
	return recorders
}

func (d *definitions) add(definition []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.addLocked(definition)
}

func (d *definitions) addLocked(definition []byte) {
	d.permanent = append(d.permanent, definition)
	d.each(func(r *Recorder) { r.define(definition) })
}

// addType returns a type's number, or false if there are no more.
func (d *definitions) addType(t record.Type) (uint16, bool) {
	key := string(record.DefineType(0, t))
	d.mu.Lock()
	defer d.mu.Unlock()
	number, known := d.types[key]
	if !known && len(d.types) <= math.MaxUint16 {
		number, known = uint16(len(d.types)), true
		d.types[key] = number
		d.addLocked(record.DefineType(number, t))
	}
	return number, known
}
