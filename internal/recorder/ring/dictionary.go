package ring

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// The dictionary keeps each definition in a sealed block of its own, so that
// damage to one takes no other.
type dictionary struct {
	// mu guards blocks and the bytes of mapped.
	mu sync.Mutex
	// blocks has every definition, on the heap. It is only appended to.
	blocks []byte
	// mapped has copies of the blocks that it had room for. It is nil unless the
	// buffer is a mapped file.
	mapped block
	// undefined is as in [Status].
	undefined atomic.Uint64
}

// Define adds a record to the dictionary. If a mapped file has no room for the
// record, it is counted as undefined, and only snapshots have it.
func (b *Buffer) Define(payload []byte) {
	d := &b.dictionary
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(payload) > maxPayload {
		d.undefined.Add(1)
		return
	}
	start := len(d.blocks)
	record := appendRecord(nil, Note, payload)
	d.blocks = appendBlock(d.blocks, KindDefinitions, b.run, 0, record)
	if d.mapped != nil {
		d.copyToFile(d.blocks[start:])
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	}
}

// DefinitionSize returns how much of the dictionary a payload takes.
func DefinitionSize(payload []byte) int { return headerSize + frameSize + len(payload) }

// copyToFile stores the used length last, so that a kill leaves no part of a
// block. The caller holds d.mu.
func (d *dictionary) copyToFile(added block) {
	used := d.mapped.used()
	room := d.mapped.body()[used:]
	if len(added) > len(room) {
		d.undefined.Add(1)
		return
	}
	copy(room, added)
	d.mapped.setUsed(used + len(added))
}

// sealedBlocks returns the blocks of all definitions so far. Their bytes never change.
func (d *dictionary) sealedBlocks() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clip(d.blocks)
}
