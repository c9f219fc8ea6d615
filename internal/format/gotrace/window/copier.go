package window

import (
	"maps"
	"math"
	"runtime"
	"runtime/trace"
)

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

	// epochs has those of the window's generations, so that an event has the same time in each copy.
	epochs map[uint64]epoch

	// clocks has those of the generation that is being copied.
	clocks generation
	// early has, for each thread, the batches before from that a later one has not yet made needless.
	early map[uint64][]byte
}

// An extent is the Unix times of a generation.
type extent struct{ start, end int64 }

const blockSize = 1 << 20

// Read returns what has happened from a Unix time on, as far back as the flight recorder goes. Of
// earlier times it has only parts. The window is valid until the next call.
func (c *Copier) Read(flight *trace.FlightRecorder, from int64) (*Window, error) {
	c.used, c.from, c.skipped = 0, from, map[uint64]extent{}
	if c.epochs == nil {
		c.epochs = map[uint64]epoch{}
	}
	c.clocks, c.early = generation{}, map[uint64][]byte{}
	if _, err := flight.WriteTo(c); err != nil {
		return nil, err
	}
	c.keepAllEarly()
	w, err := Parse(c.blocks[0], c.blocks[1:c.used]...)
	if err != nil {
		return nil, err
	}
	c.known = c.skipped
	for _, g := range w.generations {
		c.correct(g)
		c.known[g.number] = extent{g.start(), g.end()}
	}
	w.start = math.MaxInt64
	for _, times := range c.known {
		w.start = min(w.start, times.start)
	}
	maps.DeleteFunc(c.epochs, func(number uint64, _ epoch) bool { return c.known[number] == extent{} })
	return w, nil
}

// correct gives a generation the epoch that it is taken to have. On other systems than Linux the ticks
// drift from the wall clock, so each generation keeps its own.
func (c *Copier) correct(g *generation) {
	if runtime.GOOS != "linux" {
		return
	}
	given := g.timeOf(0)
	own, isKnown := c.epochs[g.number]
	if !isKnown {
		own = c.epochs[g.number-1].next(given)
		c.epochs[g.number] = own
	}
	g.syncTime += own.taken - given
}

// Write takes one batch, or the header, as the flight recorder writes them.
func (c *Copier) Write(raw []byte) (int, error) {
	b := (&cursor{rest: raw}).batch()
	switch {
	case len(b.data) == 0:
		c.keep(raw)
	case c.hasEnded(b.generation):
		c.skipped[b.generation] = c.known[b.generation]
	default:
		c.take(b, raw)
	}
	return len(raw), nil
}

// hasEnded reports whether a generation is known to have ended before c.from.
func (c *Copier) hasEnded(generation uint64) bool {
	times, isKnown := c.known[generation]
	return isKnown && times.end < c.from
}

// take holds a thread's batch back if it begins before c.from. All that a scan needs of that time is
// which goroutine runs, and the last such batch nearly always tells.
func (c *Copier) take(b batch, raw []byte) {
	if b.generation != c.clocks.number {
		c.keepAllEarly()
		c.clocks = generation{number: b.generation}
	}
	if b.data[0] == evSync {
		c.clocks.readClocks(b.tick, cursor{rest: b.data[1:]})
		c.correct(&c.clocks)
	}
	isOfThread := numbersIn[b.data[0]] > 0
	if !isOfThread || c.clocks.nanosATick == 0 {
		c.keep(raw)
		return
	}
	early, fromTick := c.early[b.thread], c.clocks.tickOf(c.from)
	switch {
	case b.tick >= fromTick:
		c.keep(early)
		c.keep(raw)
		delete(c.early, b.thread)
	case b.startsAGoroutineBefore(fromTick):
		c.early[b.thread] = append(early[:0], raw...)
	default:
		c.early[b.thread] = append(early, raw...)
	}
}

func (b batch) startsAGoroutineBefore(until uint64) bool {
	var numbers [maxNumbers]uint64
	for tick, data := b.tick, b.data; len(data) > 0; {
		size := readNumbers(numbers[:numbersIn[data[0]]], data[1:])
		tick += numbers[0]
		if size == 0 || tick >= until {
			return false
		}
		if data[0] == evGoStart {
			return true
		}
		data = data[1+size:]
	}
	return false
}

func (c *Copier) keepAllEarly() {
	for _, batches := range c.early {
		c.keep(batches)
	}
	clear(c.early)
}

// keep puts whole batches in one block.
func (c *Copier) keep(batches []byte) {
	if c.used == 0 || len(c.blocks[c.used-1])+len(batches) > blockSize {
		if c.used == len(c.blocks) {
			c.blocks = append(c.blocks, make([]byte, 0, blockSize))
		}
		c.blocks[c.used] = c.blocks[c.used][:0]
		c.used++
	}
	c.blocks[c.used-1] = append(c.blocks[c.used-1], batches...)
}
