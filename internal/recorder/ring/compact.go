package ring

import (
	"bytes"
	"slices"
)

// The flags in which a later run notes what it found in a mapped file, so that the next
// one need not read the file again. The others count only together with Examined.
const (
	// Examined says that the file is as small as is worth making it, and that nothing
	// has been acknowledged since the other findings were noted.
	Examined Flags = 1 << (8 + iota)
	// HoldsRecords says that the file has a span or a marker.
	HoldsRecords
	// HoldsUnfinished says that a span or an interval never ended.
	HoldsUnfinished
	// Owes says that a destination, or whoever sends the file later, lacks a record.
	Owes

	allFindings = Examined | HoldsRecords | HoldsUnfinished | Owes
)

// SetFindings replaces [Examined], and the flags that go with it, in the file's status.
func (l *Ledger) SetFindings(findings Flags) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changeStatus(func(s *Status) { s.Flags = s.Flags&^allFindings | findings })
}

// Pieces are the bytes of a file, in order.
type Pieces [][]byte

// Size returns the number of bytes.
func (p Pieces) Size() (size int) {
	for _, piece := range p {
		size += len(piece)
	}
	return size
}

// Compact returns the mapped file of an ended process without its unused space. That is
// still a mapped file, with the same records, positions and acknowledgements. The pieces
// share memory with data.
//
// It returns nil unless data is one whole mapped run of this version of the format.
func Compact(data []byte) Pieces {
	blocks, crash := splitWholeRun(data)
	if blocks == nil {
		return nil
	}
	// A record in a lent chunk can go on in any cell of the open region.
	keepsAllCells := slices.ContainsFunc(blocks, isLentChunk)

	statusBlock := slices.Clone(blocks[0])
	pieces := Pieces{statusBlock}
	for _, b := range blocks[1:] {
		switch kind := Kind(b[atKind]); {
		case kind == KindDictionary:
			pieces = append(pieces, trimBody(b, b.used())...)
		case kind == KindCells && !keepsAllCells:
			pieces = append(pieces, trimBody(b, cellsInUse(b.body()[:b.used()])*cellSize)...)
		case kind == KindChunk && !isLentChunk(b):
			pieces = append(pieces, trimChunk(b)...)
		default:
			pieces = append(pieces, b)
		}
	}
	setSize(statusBlock, pieces.Size())

	if len(crash) > 0 {
		report := bytes.TrimRight(crash[CrashHeadSize:], "\x00")
		pieces = append(pieces, crash[:CrashHeadSize], report)
	}
	return pieces
}

// splitWholeRun returns the blocks of a mapped file, of which the first is its status, and
// the crash block with all that follows it. It returns no blocks of a file that [Compact] refuses.
func splitWholeRun(data []byte) (blocks []block, crash []byte) {
	runs, damage, err := Scan(data)
	if err != nil || len(damage) > 0 || len(runs) != 1 || runs[0].Version != Version || !runs[0].Mapped {
		return nil, nil
	}
	at := 0
	for at < len(data) && !IsCrashHead(data[at:]) {
		extent := int(le.Uint32(data[at+atExtent:])) // Scan has checked it.
		blocks = append(blocks, data[at:at+extent])
		at += extent
	}
	startsWithStatus := len(blocks) > 0 && Kind(blocks[0][atKind]) == KindStatus && len(blocks[0]) == statusBlockSize
	if !startsWithStatus || uint64(at) != runs[0].Status.Size {
		return nil, nil
	}
	return blocks, data[at:]
}

// isLentChunk reports whether a block is a chunk that holds cells of the open region.
func isLentChunk(b block) bool {
	return Kind(b[atKind]) == KindChunk && b.used() > 0 && le.Uint64(b[atSequence:])&lentBit != 0
}

// setSize changes the size in both copies of the status.
func setSize(statusBlock block, size int) {
	status, serial := parseStatus(statusBlock.body(), Version)
	status.Size = uint64(size)
	for _, next := range []uint64{serial + 1, serial + 2} {
		status.put(statusBlock.body()[next%2*statusSize:], next)
	}
}

// resizedHeader returns a copy of a block's header, for a block of another extent.
func resizedHeader(b block, extent, ackBytes int) block {
	header := slices.Clone(b[:headerSize])
	le.PutUint32(header[atExtent:], uint32(extent))
	le.PutUint32(header[atAckBytes:], uint32(ackBytes))
	le.PutUint32(header[atHeaderChecksum:], header.headerChecksum())
	return header
}

// trimBody cuts a block that is never sealed down to the start of its body.
func trimBody(b block, used int) Pieces {
	header := resizedHeader(b, headerSize+used, 0)
	header.setUsed(used)
	return Pieces{header, b.body()[:used]}
}

// cellsInUse returns the number of cells up to the last that is part of a record. [Scan] must
// have found each record whole within them.
func cellsInUse(cells []byte) (count int) {
	for first := range len(cells) / cellSize {
		index := first
		length := int(le.Uint32(cells[first*cellSize:]) & maxPayload)
		for left := length; left > 0; left -= cellRoom {
			count = max(count, index+1)
			index = int(le.Uint32(cells[index*cellSize+atNextCell:]))
		}
	}
	return count
}

// trimChunk returns the smallest chunk that has the same records and acknowledgements,
// or nothing for an empty one.
func trimChunk(b block) Pieces {
	if b.used() == 0 {
		return nil
	}
	old := b.acks()
	bitmaps := len(old.bits) / max(old.size, 1)
	if bitmaps > MaxTracked {
		return Pieces{b}
	}
	// A bitmap has a byte for each unit of the extent, so a unit has that much less room for the rest.
	const unit = 8 * minRecord
	roomInUnit := unit - bitmaps
	units := (headerSize + b.used() + roomInUnit - 1) / roomInUnit
	if units >= old.size {
		return Pieces{b}
	}

	padding := make([]byte, units*roomInUnit-headerSize-b.used())
	pieces := Pieces{resizedHeader(b, units*unit, units*bitmaps), b.body()[:b.used()], padding}
	for destination := range bitmaps {
		pieces = append(pieces, old.bits[destination*old.size:][:units])
	}
	return pieces
}
