package bridge

import (
	"encoding/binary"
	"runtime"
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A Stack is a call stack of up to 64 frames, for [WithStack]. The zero value is none.
type Stack struct {
	// symbols is a [record.TextStack].
	symbols string
}

// CaptureStack returns the caller's stack.
func CaptureStack() Stack { return captureStack(0) }

type programCounters [record.MaxFrames]uintptr

// stacks has the stacks seen so far, so that one seen again takes no allocation.
// Frames are bounded by the program's size, and stacks by maxStacks.
var stacks = struct {
	sync.RWMutex
	known   map[programCounters]Stack
	symbols map[uintptr]uint32
}{known: map[programCounters]Stack{}, symbols: map[uintptr]uint32{}}

const maxStacks = 4096

// captureStack leaves out its caller, and skip more frames.
func captureStack(skip int) Stack {
	if !markersCompiled {
		return Stack{}
	}
	var pcs programCounters
	n := runtime.Callers(3+skip, pcs[:])
	stacks.RLock()
	stack, ok := stacks.known[pcs]
	stacks.RUnlock()
	if ok {
		return stack
	}

	stacks.Lock()
	defer stacks.Unlock()
	symbols := make([]byte, 0, 4*n)
	for _, pc := range pcs[:n] {
		symbols = binary.LittleEndian.AppendUint32(symbols, symbolOf(pc))
	}
	if len(stacks.known) == maxStacks {
		clear(stacks.known)
	}
	stacks.known[pcs] = Stack{string(symbols)}
	return stacks.known[pcs]
}

// symbolOf defines a frame in the recordings, so that reading one takes no
// binary. The caller holds the lock.
func symbolOf(pc uintptr) uint32 {
	number, ok := stacks.symbols[pc]
	if !ok {
		number = uint32(len(stacks.symbols))
		stacks.symbols[pc] = number
		f, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		registry.add(record.DefineSymbol(number, marker.Frame{Function: f.Function, File: f.File, Line: f.Line}))
	}
	return number
}
