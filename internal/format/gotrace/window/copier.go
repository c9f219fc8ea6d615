package window

import "runtime/trace"

// A Copier reads a flight recorder again and again, into the same memory. That is in blocks,
// since one buffer would be copied each time that it grew, and end up twice as large as the window.
// The zero value is ready.
type Copier struct {
	blocks [][]byte
	// used counts the blocks that hold this copy.
	used int

	// known has the times of the generations that earlier copies had, by their numbers.
	known map[uint64]extent
	// from is this copy's, and skipped has the known generations that it leaves out.
	from    int64
	skipped map[uint64]extent
}

// An extent is the Unix times of a generation.
type extent struct{ start, end int64 }

const blockSize = 1 << 20

// Read returns what has happened from a Unix time on, as far back as the flight recorder goes. It does
// not copy the generations that it knows to have ended earlier. The window is valid until the next call.
func (c *Copier) Read(flight *trace.FlightRecorder, from int64) (*Window, error) {
	c.used, c.from, c.skipped = 0, from, map[uint64]extent{}
	if _, err := flight.WriteTo(c); err != nil {
		return nil, err
	}
	w, err := Parse(c.blocks[0], c.blocks[1:c.used]...)
	if err != nil {
		return nil, err
	}
	for _, skipped := range c.skipped {
		w.start = min(w.start, skipped.start)
	}
	c.known = c.skipped
	for _, g := range w.generations {
		c.known[g.number] = extent{g.start(), g.end()}
	}
	return w, nil
}

// Write keeps a batch in one block. The flight recorder writes one at a time.
func (c *Copier) Write(batch []byte) (int, error) {
	if c.skips(batch) {
		return len(batch), nil
	}
	if c.used == 0 || len(c.blocks[c.used-1])+len(batch) > blockSize {
		if c.used == len(c.blocks) {
			c.blocks = append(c.blocks, make([]byte, 0, blockSize))
		}
		c.blocks[c.used] = c.blocks[c.used][:0]
		c.used++
	}
	c.blocks[c.used-1] = append(c.blocks[c.used-1], batch...)
	return len(batch), nil
}

// skips reports whether a batch is of a generation that ended before c.from, and notes that generation.
func (c *Copier) skips(batch []byte) bool {
	head := cursor{rest: batch}
	if head.number() != evBatch {
		return false
	}
	number := head.number()
	times, isKnown := c.known[number]
	if !isKnown || times.end >= c.from {
		return false
	}
	c.skipped[number] = times
	return true
}
