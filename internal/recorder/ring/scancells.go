package ring

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
)

// storedCells are the cells of one mapped file: those of its block of KindCells, and those
// of its lent chunks. A record may lead from any to any, so they are read when all are found.
type storedCells struct {
	run *Run
	// size is that of a cell.
	size  int
	areas []storedArea
}

// A storedArea is the cells of one block.
type storedArea struct {
	// at is the offset of data in the recording.
	at   int
	data []byte
	// first is the index of the first cell.
	first uint64
	// seen says which cells have been read.
	seen []bool
}

// addCells notes the cells in the body of a block, which is at an offset.
func (s *scanner) addCells(run *Run, at int, body []byte, first uint64) {
	if s.cells.run != run {
		s.readCells()
		s.cells = storedCells{run: run, size: cellSize}
		if run.Version == 1 {
			s.cells.size = version1CellSize
		}
	}
	seen := make([]bool, len(body)/s.cells.size)
	s.cells.areas = append(s.cells.areas, storedArea{at: at, data: body, first: first, seen: seen})
}

// readCells adds the records in the cells so far to their run, and forgets those cells.
func (s *scanner) readCells() {
	cells := s.cells
	s.cells = storedCells{}
	slices.SortStableFunc(cells.areas, func(a, b storedArea) int { return cmp.Compare(a.first, b.first) })
	for _, a := range cells.areas {
		for i := range a.seen {
			cell, at := a.data[i*cells.size:], a.at+i*cells.size
			length := int(le.Uint32(cell) & maxPayload)
			if length == 0 {
				continue
			}
			payload := cells.follow(a.first+uint64(i), length)
			if len(payload) < length {
				expected := fmt.Sprintf("an open record of %d bytes", length)
				s.report(at, expected, fmt.Sprintf("cells for %d", len(payload)))
				continue
			}
			record := Record{Payload: payload, Position: Position{home: uint32(at)}, Acks: Acks(cell[atCellAcks])}
			cells.run.Open = append(cells.run.Open, record)
		}
	}
}

// follow returns up to length bytes from the chain of cells that starts at an index. It
// stops short at a cell that does not exist or was seen before, so that none is read twice.
func (c *storedCells) follow(index uint64, length int) (payload []byte) {
	for len(payload) < length {
		cell := c.takeUnseen(index)
		if cell == nil {
			break
		}
		n := min(length-len(payload), c.size-cellHeaderSize)
		payload = append(payload, cell[cellHeaderSize:][:n]...)
		index = uint64(le.Uint32(cell[atNextCell:]))
	}
	return payload
}

// takeUnseen returns a cell the first time that it is asked for, and otherwise nil.
func (c *storedCells) takeUnseen(index uint64) []byte {
	after := sort.Search(len(c.areas), func(i int) bool { return c.areas[i].first > index })
	if after == 0 {
		return nil
	}
	a := &c.areas[after-1]
	i := index - a.first
	if i >= uint64(len(a.seen)) || a.seen[i] {
		return nil
	}
	a.seen[i] = true
	return a.data[int(i)*c.size:][:c.size]
}

// Part returns a record that lies inside an open one of a mapped file. Its acknowledgements are
// a byte of the open record's first cell, at an offset in the payload.
func (r Record) Part(payload []byte, acksAt int) Record {
	home := r.home + cellHeaderSize + uint32(acksAt) - atCellAcks
	return Record{Payload: payload, Position: Position{home: home}, Acks: Acks(r.Payload[acksAt])}
}
