// Package window reads what the runtime's flight recorder holds, quickly enough to do so each second.
//
// The library that reads files checks every event, and puts all in one order, for about as much
// CPU time as the traced program took. A running program wants a few goroutines at a few moments.
// So this package goes through each thread's events by themselves, and its user sorts those that
// it has picked. It knows one version of the format. A test holds it to the library's results.
//
// A trace is a header and batches. A batch has events of one thread, or a part of the tables of
// strings and stacks. Those of about a second form a generation, which stands alone.
package window

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

const header = "go 1.26 trace\x00\x00\x00"

var errDamaged = errors.New("it is not as this release of spanmark expects")

// A Window is some generations of a trace, in order.
type Window struct {
	generations []*generation
	// start is before the first of those if a [Copier] has skipped some.
	start int64
}

type generation struct {
	number uint64
	// threads has the batches of each thread, in order.
	threads                     map[uint64][]batch
	strings, stacks, cpuSamples [][]byte
	// firstTick and lastTick are the times of its first batch and of its tables, which follow
	// all events. Those can go on for a while after the next generation has begun.
	firstTick, lastTick uint64
	// At the tick syncTick it was the Unix time syncTime.
	syncTick   uint64
	syncTime   int64
	nanosATick float64

	// These are filled when they are first needed.
	texts map[uint64]string
	// stackEntries is indexed by id.
	stackEntries []stackEntry
}

type batch struct {
	generation, thread, tick uint64
	data                     []byte
}

// A cursor reads numbers. Past the end it gives zeros, and notes the damage.
type cursor struct {
	rest      []byte
	isDamaged bool
}

func (c *cursor) number() uint64 {
	if len(c.rest) > 0 && c.rest[0] < 0x80 {
		n := uint64(c.rest[0])
		c.rest = c.rest[1:]
		return n
	}
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.rest, c.isDamaged = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

// sized reads a length, and that many bytes.
func (c *cursor) sized() []byte {
	size := c.number()
	if size > uint64(len(c.rest)) {
		c.rest, c.isDamaged = nil, true
		return nil
	}
	data := c.rest[:size]
	c.rest = c.rest[size:]
	return data
}

// batch reads one. The end of a generation and the batch of an experiment have no data.
func (c *cursor) batch() batch {
	kind := c.number()
	if kind == evEndOfGeneration {
		return batch{}
	}
	if kind == evExperimentalBatch {
		c.number()
	}
	b := batch{generation: c.number(), thread: c.number(), tick: c.number(), data: c.sized()}
	if kind != evBatch {
		c.isDamaged = c.isDamaged || kind != evExperimentalBatch
		b.data = nil
	}
	return b
}

// Parse finds the batches of a trace, which may come in parts of whole batches. The window
// shares their memory.
func Parse(first []byte, more ...[]byte) (*Window, error) {
	rest, isKnown := bytes.CutPrefix(first, []byte(header))
	if !isKnown {
		version, _, _ := bytes.Cut(first[:min(len(first), len(header))], []byte{0})
		return nil, fmt.Errorf("this release of spanmark does not know the format %q", version)
	}
	w := new(Window)
	for _, part := range append([][]byte{rest}, more...) {
		if !w.addBatches(cursor{rest: part}) {
			return nil, errDamaged
		}
	}
	lacksClock := func(g *generation) bool { return g.nanosATick == 0 || g.syncTime == 0 }
	if len(w.generations) == 0 || slices.ContainsFunc(w.generations, lacksClock) {
		return nil, errDamaged
	}
	w.start = w.generations[0].start()
	return w, nil
}

// addBatches reports false for damage.
func (w *Window) addBatches(c cursor) bool {
	for len(c.rest) > 0 {
		b := c.batch()
		if c.isDamaged {
			return false
		}
		if len(b.data) > 0 {
			w.generation(b.generation).add(b)
		}
	}
	return true
}

func (w *Window) generation(number uint64) *generation {
	if n := len(w.generations); n > 0 && w.generations[n-1].number == number {
		return w.generations[n-1]
	}
	g := &generation{number: number, threads: map[uint64][]batch{}, firstTick: math.MaxUint64}
	w.generations = append(w.generations, g)
	return g
}

func (g *generation) add(b batch) {
	g.firstTick, g.lastTick = min(g.firstTick, b.tick), max(g.lastTick, b.tick)
	switch content := b.data[1:]; b.data[0] {
	case evStrings:
		g.strings = append(g.strings, content)
	case evStacks:
		g.stacks = append(g.stacks, content)
	case evCPUSamples:
		g.cpuSamples = append(g.cpuSamples, content)
	case evSync:
		g.readClocks(b.tick, cursor{rest: content})
	default:
		g.threads[b.thread] = append(g.threads[b.thread], b)
	}
}

func (g *generation) readClocks(tick uint64, c cursor) {
	for len(c.rest) > 0 {
		switch c.number() {
		case evFrequency:
			g.nanosATick = 1e9 / float64(max(c.number(), 1))
		case evClockSnapshot:
			g.syncTick = tick + c.number()
			c.number() // It is the monotonic clock.
			seconds := int64(c.number())
			g.syncTime = seconds*1e9 + int64(c.number())
		default:
			return
		}
	}
}

func (g *generation) timeOf(tick uint64) int64 {
	return g.syncTime + int64(float64(int64(tick-g.syncTick))*g.nanosATick)
}

// tickOf is the reverse of timeOf. Times beyond the ticks give the first or the last.
func (g *generation) tickOf(unixNano int64) uint64 {
	ticks := float64(unixNano-g.syncTime) / g.nanosATick
	if ticks >= math.MaxInt64/2 {
		return math.MaxUint64
	}
	return uint64(max(int64(g.syncTick)+int64(ticks), 0))
}

// Start returns the Unix time at which the window begins.
func (w *Window) Start() int64 { return w.start }

func (g *generation) start() int64 { return g.timeOf(g.firstTick) }

func (g *generation) end() int64 { return g.timeOf(g.lastTick) }
