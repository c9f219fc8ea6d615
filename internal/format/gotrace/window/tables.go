package window

import (
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

// text returns a string of the generation's table. It is empty if there is none with that id.
func (g *generation) text(id uint64) string {
	if g.texts != nil {
		return g.texts[id]
	}
	g.texts = map[uint64]string{}
	for _, data := range g.strings {
		for c := (cursor{rest: data}); len(c.rest) > 0 && c.number() == evString; {
			entry := c.number()
			g.texts[entry] = string(c.sized())
		}
	}
	return g.texts[id]
}

// numbersInAFrame are the program counter, the function, the file and the line.
const numbersInAFrame = 4

// A stackEntry has a stack's encoded frames and, once isResolved, the stack.
type stackEntry struct {
	frames     []byte
	stack      *inside.Stack
	isResolved bool
	// releasesNoLock is false until isResolved.
	releasesNoLock bool
}

// indexStacks relies on the runtime's numbering them from one, so that no id exceeds the table's size.
func (g *generation) indexStacks() {
	size := 0
	for _, data := range g.stacks {
		size += len(data)
	}
	g.stackEntries = []stackEntry{{isResolved: true, releasesNoLock: true}}
	for _, data := range g.stacks {
		for c := (cursor{rest: data}); len(c.rest) > 0 && c.number() == evStack; {
			id, frames := c.number(), c.number()
			start := c.rest
			for n := uint64(0); n < frames*numbersInAFrame && !c.isDamaged; n++ {
				c.number()
			}
			if id > uint64(size) {
				continue
			}
			for id >= uint64(len(g.stackEntries)) {
				g.stackEntries = append(g.stackEntries, stackEntry{})
			}
			g.stackEntries[id].frames = start[:len(start)-len(c.rest)]
		}
	}
}

// stack returns nil for the id zero, which stands for none.
func (g *generation) stack(id uint64) *inside.Stack {
	if g.stackEntries == nil {
		g.indexStacks()
	}
	if id >= uint64(len(g.stackEntries)) {
		return nil
	}
	entry := &g.stackEntries[id]
	if !entry.isResolved {
		entry.stack, entry.isResolved = g.resolve(entry.frames), true
		entry.releasesNoLock = entry.stack == nil || !entry.stack.Unlocks
	}
	return entry.stack
}

func (g *generation) resolve(encoded []byte) *inside.Stack {
	var frames marker.Stack
	for c := (cursor{rest: encoded}); len(c.rest) > 0; {
		c.number()
		function := g.text(c.number())
		file := g.text(c.number())
		frames = append(frames, marker.Frame{Function: function, File: file, Line: int(c.number())})
	}
	return inside.NewStack(frames)
}

// mayUnlock is false for a stack that has been resolved, and releases no lock.
func (g *generation) mayUnlock(id uint64) bool {
	return id >= uint64(len(g.stackEntries)) || !g.stackEntries[id].releasesNoLock
}
