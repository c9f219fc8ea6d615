package ring

import "runtime"

// MaxTracked is the number of destinations whose acknowledgements a buffer stores.
const MaxTracked = 8

// Acks says which destinations have acknowledged a record: a bit for each.
type Acks uint8

// Has reports whether a destination has acknowledged the record.
func (a Acks) Has(destination int) bool { return a>>destination&1 != 0 }

// ackBitmaps has a bitmap for each destination, which says what it has acknowledged
// of a chunk. A bitmap has a bit for each minRecord bytes of the body, for the record
// that starts in them. The zero value has no bitmap.
type ackBitmaps struct {
	bits []byte
	// size is that of one bitmap.
	size int
}

func bitmapSize(chunkSize int) int { return chunkSize / minRecord / 8 }

// placeInBitmap returns the byte and the bit for the record at an offset.
func placeInBitmap(offset uint32) (index int, bit byte) {
	return int(offset / minRecord / 8), 1 << (offset / minRecord % 8)
}

// set does nothing for a destination that has no bitmap.
func (a ackBitmaps) set(destination int, offset uint32) {
	index, bit := placeInBitmap(offset)
	if index += destination * a.size; index < len(a.bits) {
		a.bits[index] |= bit
	}
}

func (a ackBitmaps) at(offset uint32) (acks Acks) {
	index, bit := placeInBitmap(offset)
	if index >= a.size {
		return 0
	}
	for destination := 0; index < len(a.bits) && destination < MaxTracked; destination++ {
		if a.bits[index]&bit != 0 {
			acks |= 1 << destination
		}
		index += a.size
	}
	return acks
}

// Acknowledge notes that a destination is done with some records of the ring, each
// for the first time. refused says how many of them it would not take.
func (b *Buffer) Acknowledge(destination int, records []Position, refused Counts) {
	// Records that have left the ring can be counted only in the status.
	var recycled Counts
	for len(records) > 0 {
		// Neighbors in one chunk are marked under one lock.
		n := 1
		for n < len(records) && records[n].Sequence == records[0].Sequence {
			n++
		}
		recycled = recycled.Plus(b.chunks[records[0].home].acknowledge(destination, records[:n]))
		records = records[n:]
	}
	if destination < MaxTracked && recycled.Plus(refused) != (Counts{}) {
		b.changeStatus(func(s *Status) {
			d := &s.Deliveries[destination]
			d.Recycled = d.Recycled.Plus(recycled)
			d.Refused = d.Refused.Plus(refused)
		})
	}
}

// acknowledge marks records of one use of the chunk. If the chunk has been reused
// since, it returns their counts instead.
func (c *chunk) acknowledge(destination int, records []Position) (recycled Counts) {
	var level fillLevel
	for _, p := range records {
		level += levelOfClass[p.counting]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sequence != records[0].Sequence {
		return level.counts()
	}
	acks := c.block.acks()
	for _, p := range records {
		acks.set(destination, p.Offset)
	}
	c.progress[destination].acknowledged += level
	return Counts{}
}

// CountsOf returns what some records count as.
func CountsOf(records []Position) (counts Counts) {
	for _, p := range records {
		counts = counts.Plus(p.counting.Counts())
	}
	return counts
}

// HasRecycled reports whether the ring has needed the room of all these records.
func (b *Buffer) HasRecycled(records []Position) bool {
	for _, p := range records {
		c := &b.chunks[p.home]
		c.mu.Lock()
		isHeld := c.sequence == p.Sequence
		c.mu.Unlock()
		if isHeld {
			return false
		}
	}
	return len(records) > 0
}

// Supersede acknowledges an unsampled record for every destination, since a copy
// of it is owed in its place.
func (b *Buffer) Supersede(record Position) {
	for destination := range b.tracked {
		b.chunks[record.home].acknowledge(destination, []Position{record})
	}
}

// AcknowledgeOpen notes in a mapped file that a destination is done with the open
// records that match. The note lasts until the record changes.
func (b *Buffer) AcknowledgeOpen(destination int, matches func(payload []byte) bool) {
	if b.open.mapped == nil || destination >= MaxTracked {
		return
	}
	for s := range b.openSlots {
		if !s.isHidden && matches(s.Record) {
			b.open.cell(s.cells[0])[atCellAcks] |= 1 << destination
		}
	}
	runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
}
