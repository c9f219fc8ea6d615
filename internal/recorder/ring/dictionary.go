package ring

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// The dictionary keeps each definition in a sealed block of its own, so that
// damage to one takes no other.
type dictionary struct {
	mu        sync.Mutex
	blocks    []byte
	mapped    block
	undefined atomic.Uint64
}

// Define adds a record to the dictionary. If a mapped file has no room for it,
// that is counted, and only snapshots have it.
func (b *Buffer) Define(payload []byte) {
	d := &b.dictionary
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(payload) > maxPayload {
		d.undefined.Add(1)
		return
	}
	start := len(d.blocks)
	d.blocks = appendBlock(d.blocks, KindDefinitions, b.run, 0, appendRecord(nil, Note, payload))
	if d.mapped == nil {
		return
	}
	added, used := d.blocks[start:], d.mapped.field(atUsed)
	if room := d.mapped.body()[used:]; len(added) <= len(room) {
		copy(room, added)
		d.mapped.setUsed(used + len(added))
	} else {
		d.undefined.Add(1)
	}
	runtime.KeepAlive(b)
}

// definitions returns the dictionary's blocks, which never change.
func (d *dictionary) definitions() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.blocks[:len(d.blocks):len(d.blocks)]
}
