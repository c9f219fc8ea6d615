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

func (g *generation) indexStacks() {
	g.stackFrames, g.resolved = map[uint64][]byte{}, map[uint64]*inside.Stack{}
	for _, data := range g.stacks {
		for c := (cursor{rest: data}); len(c.rest) > 0 && c.number() == evStack; {
			id, frames := c.number(), c.number()
			start := c.rest
			for n := uint64(0); n < frames*numbersInAFrame && !c.isDamaged; n++ {
				c.number()
			}
			g.stackFrames[id] = start[:len(start)-len(c.rest)]
		}
	}
}

// stack returns nil for the id zero, which stands for none.
func (g *generation) stack(id uint64) *inside.Stack {
	if id == 0 {
		return nil
	}
	if g.stackFrames == nil {
		g.indexStacks()
	}
	stack, isResolved := g.resolved[id]
	if isResolved {
		return stack
	}
	var frames marker.Stack
	for c := (cursor{rest: g.stackFrames[id]}); len(c.rest) > 0; {
		c.number()
		function := g.text(c.number())
		file := g.text(c.number())
		frames = append(frames, marker.Frame{Function: function, File: file, Line: int(c.number())})
	}
	g.resolved[id] = inside.NewStack(frames)
	return g.resolved[id]
}
