package window

import "runtime/trace"

// A Copier reads a flight recorder again and again, into the same memory. That is in blocks,
// since one buffer would be copied each time that it grew, and end up twice as large as the window.
// The zero value is ready.
type Copier struct {
	blocks [][]byte
	// used counts the blocks that hold this copy.
	used int
}

const blockSize = 1 << 20

// Read returns all that has happened so far, as far back as the flight recorder goes. The
// window is valid until the next call.
func (c *Copier) Read(flight *trace.FlightRecorder) (*Window, error) {
	c.used = 0
	if _, err := flight.WriteTo(c); err != nil {
		return nil, err
	}
	return Parse(c.blocks[0], c.blocks[1:c.used]...)
}

// Write keeps a batch in one block. The flight recorder writes one at a time.
func (c *Copier) Write(batch []byte) (int, error) {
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
