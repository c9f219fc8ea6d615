package gecko

import (
	"slices"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// Indexes into the tables that all threads share.
type (
	stringIndex   int32
	resourceIndex int32
	sourceIndex   int32
	funcIndex     int32
	frameIndex    int32
	stackIndex    int32
)

// none is an index to nothing.
const none = -1

// A table holds distinct rows, in the order in which they were first added.
type table[I ~int32, Row comparable] struct {
	rows    []Row
	indexes map[Row]I
}

func (t *table[I, Row]) add(row Row) I {
	i, ok := t.indexes[row]
	if !ok {
		if t.indexes == nil {
			t.indexes = map[Row]I{}
		}
		i = I(len(t.rows))
		t.rows, t.indexes[row] = append(t.rows, row), i
	}
	return i
}

type function struct {
	name     stringIndex
	resource resourceIndex
	source   sourceIndex
}

type frame struct {
	function funcIndex
	category categoryIndex
	line     int32
}

type stack struct {
	prefix stackIndex
	frame  frameIndex
}

type tables struct {
	strings   table[stringIndex, string]
	resources table[resourceIndex, stringIndex]
	sources   table[sourceIndex, stringIndex]
	functions table[funcIndex, function]
	frames    table[frameIndex, frame]
	stacks    table[stackIndex, stack]
	parsed    map[code]stackIndex
}

// A code is the text of a stack, with where its frames go.
type code struct {
	under    stackIndex
	text     string
	category categoryIndex
}

// spanFrame returns the frame of a span. Its resource is the service.
func (t *tables) spanFrame(name string, service resourceIndex, category categoryIndex) frameIndex {
	return t.frames.add(frame{t.functions.add(function{t.strings.add(name), service, none}), category, none})
}

// codeStack returns the stack for the text of a code.stacktrace attribute.
func (t *tables) codeStack(text string) stackIndex {
	return t.codeStackUnder(none, text, categoryOther)
}

// codeStackUnder is codeStack for code that goes on from another stack.
func (t *tables) codeStackUnder(under stackIndex, text string, category categoryIndex) stackIndex {
	key := code{under, text, category}
	index, ok := t.parsed[key]
	if ok {
		return index
	}
	index = under
	for _, f := range slices.Backward(marker.ParseStack(text[:min(len(text), wire.MaxParsedText)])) {
		fn, line := function{t.strings.add(f.Function), none, none}, int32(none)
		if f.File != "" {
			fn.source = t.sources.add(t.strings.add(f.File))
		}
		if f.Line > 0 && f.Line == int(int32(f.Line)) {
			line = int32(f.Line)
		}
		index = t.stacks.add(stack{index, t.frames.add(frame{t.functions.add(fn), category, line})})
	}
	if t.parsed == nil {
		t.parsed = map[code]stackIndex{}
	}
	t.parsed[key] = index
	return index
}

func project[Row any](rows []Row, cell func(i int, row Row) int32) []int32 {
	cells := make([]int32, len(rows))
	for i, row := range rows {
		cells[i] = cell(i, row)
	}
	return cells
}

func (t *tables) write(o *output) {
	o.open(`{"stringArray":`)
	for _, s := range t.strings.rows {
		o.next()
		o.text(s)
	}
	o.close()
	t.writeStacks(o)
	t.writeFrames(o)
	t.writeFunctions(o)
	t.writeOrigins(o)
	o.raw(`,"nativeSymbols":{"libIndex":[],"address":[],"name":[],"functionSize":[],"length":0}`)
	o.raw(`,"sourceLocationTable":{"source":[],"line":[],"column":[],"length":0}}`)
}

func endTable(o *output, length int) {
	o.raw(`,"length":`)
	o.int(int64(length))
	o.raw("}")
}

func (t *tables) writeStacks(o *output) {
	rows := t.stacks.rows
	column(o, `,"stackTable":{"frame":`, project(rows, func(_ int, s stack) int32 { return int32(s.frame) }))
	column(o, `,"prefixOffset":`, project(rows, func(i int, s stack) int32 {
		if s.prefix == none {
			return 0
		}
		return int32(i) - int32(s.prefix)
	}))
	endTable(o, len(rows))
}

func (t *tables) writeFrames(o *output) {
	rows := t.frames.rows
	column(o, `,"frameTable":{"func":`, project(rows, func(_ int, f frame) int32 { return int32(f.function) }))
	column(o, `,"category":`, project(rows, func(_ int, f frame) int32 { return int32(f.category) }))
	optionalColumn(o, `,"line":`, project(rows, func(_ int, f frame) int32 { return f.line }))
	o.repeat(`,"subcategory":`, "0", len(rows))
	o.repeat(`,"address":`, "-1", len(rows))
	o.repeat(`,"lib":`, "-1", len(rows))
	o.repeat(`,"inlineDepth":`, "0", len(rows))
	o.repeat(`,"nativeSymbol":`, "null", len(rows))
	o.repeat(`,"innerWindowID":`, "0", len(rows))
	o.repeat(`,"column":`, "null", len(rows))
	o.repeat(`,"originalLocation":`, "null", len(rows))
	endTable(o, len(rows))
}

func (t *tables) writeFunctions(o *output) {
	rows := t.functions.rows
	column(o, `,"funcTable":{"name":`, project(rows, func(_ int, f function) int32 { return int32(f.name) }))
	column(o, `,"resource":`, project(rows, func(_ int, f function) int32 { return int32(f.resource) }))
	optionalColumn(o, `,"source":`, project(rows, func(_ int, f function) int32 { return int32(f.source) }))
	o.repeat(`,"isJS":`, "false", len(rows))
	o.repeat(`,"relevantForJS":`, "false", len(rows))
	o.repeat(`,"lineNumber":`, "null", len(rows))
	o.repeat(`,"columnNumber":`, "null", len(rows))
	o.repeat(`,"originalLocation":`, "null", len(rows))
	endTable(o, len(rows))
}

func (t *tables) writeOrigins(o *output) {
	n := len(t.resources.rows)
	column(o, `,"resourceTable":{"name":`, t.resources.rows)
	o.repeat(`,"host":`, "null", n)
	o.repeat(`,"type":`, "0", n)
	endTable(o, n)

	n = len(t.sources.rows)
	column(o, `,"sources":{"filename":`, t.sources.rows)
	o.repeat(`,"id":`, "null", n)
	o.repeat(`,"startLine":`, "1", n)
	o.repeat(`,"startColumn":`, "1", n)
	o.repeat(`,"sourceMapURL":`, "null", n)
	o.repeat(`,"content":`, "null", n)
	endTable(o, n)
}
