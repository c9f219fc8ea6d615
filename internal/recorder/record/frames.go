package record

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A FrameTable shortens the stacks of derived markers. As text, a stack can be twenty times the size of
// a span. So the frames that many markers share are defined once, and the markers have their numbers.
//
// A short stack has a varint for each frame: 2n+1 for the table's frame n, or 2n before n bytes of text.
type FrameTable struct {
	tryDefine func(definition []byte) bool

	// mu guards the rest.
	mu      sync.Mutex
	numbers map[marker.Frame]uint32
}

const (
	// firstTableSymbol is the symbol number of a table's first frame. Those of [TextStack] are lower.
	firstTableSymbol = 1 << 31
	// leastUses keeps the room for the frames that save the most.
	leastUses = 16
	// maxShortStacks is for a wait's own stack, that of its ending, and that of the lock's holder.
	maxShortStacks = 3
)

// NewFrameTable takes a function that stores a definition if there is room for it. Its calls do not overlap.
func NewFrameTable(tryDefine func(definition []byte) bool) *FrameTable {
	return &FrameTable{tryDefine: tryDefine, numbers: map[marker.Frame]uint32{}}
}

// Shorten takes the texts of some stacks, each with the number of its uses. It returns the values to
// store for them, in a marker whose type [Type.HasShortStacks]. It may be called concurrently.
func (t *FrameTable) Shorten(uses map[string]int) map[string]attribute.Value {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addCommonFrames(uses)
	values := make(map[string]attribute.Value, len(uses))
	for text := range uses {
		values[text] = t.valueOf(text)
	}
	return values
}

func (t *FrameTable) addCommonFrames(stackUses map[string]int) {
	uses := map[marker.Frame]int{}
	for text, count := range stackUses {
		for _, frame := range marker.ParseStack(text) {
			uses[frame] += count
		}
	}
	maps.DeleteFunc(uses, func(frame marker.Frame, count int) bool {
		_, isKnown := t.numbers[frame]
		return isKnown || count < leastUses
	})
	mostUsedFirst := func(a, b marker.Frame) int { return cmp.Compare(uses[b], uses[a]) }
	for _, frame := range slices.SortedFunc(maps.Keys(uses), mostUsedFirst) {
		number := uint32(len(t.numbers))
		if !t.tryDefine(DefineSymbol(firstTableSymbol+number, frame)) {
			return
		}
		// The frame's strings are parts of a whole stack's text, which must not stay in memory.
		frame.Function, frame.File = strings.Clone(frame.Function), strings.Clone(frame.File)
		t.numbers[frame] = number
	}
}

// valueOf returns a stack as text, unless the table has any of its frames.
func (t *FrameTable) valueOf(text string) attribute.Value {
	frames := marker.ParseStack(text)
	var short []byte
	hasKnownFrame := false
	for _, frame := range frames {
		if number, isKnown := t.numbers[frame]; isKnown {
			short = binary.AppendUvarint(short, 2*uint64(number)+1)
			hasKnownFrame = true
			continue
		}
		frameText := marker.Stack{frame}.String()
		short = binary.AppendUvarint(short, 2*uint64(len(frameText)))
		short = append(short, frameText...)
	}
	if !hasKnownFrame || len(frames) > MaxFrames {
		return attribute.StringValue(text)
	}
	return attribute.ByteSliceValue(short)
}

// expandStacks puts the text in the place of each short stack.
func (r *reader) expandStacks(attributes []attribute.KeyValue) {
	expanded := 0
	for i, kv := range attributes {
		if kv.Value.Type() == attribute.BYTESLICE && expanded < maxShortStacks {
			attributes[i].Value = attribute.StringValue(r.shortStack(kv.Value.AsByteSlice()))
			expanded++
		}
	}
}

func (r *reader) shortStack(short []byte) string {
	var frames []string
	for len(short) > 0 {
		code, size := binary.Uvarint(short)
		n, isText := code/2, code%2 == 0
		if size <= 0 || len(frames) == MaxFrames || isText && n > uint64(len(short)-size) {
			r.short = true
			break
		}
		short = short[size:]
		if isText {
			frames = append(frames, string(short[:n]))
			short = short[n:]
		} else {
			frames = append(frames, marker.Stack{r.frame(firstTableSymbol + uint32(n))}.String())
		}
	}
	return strings.Join(frames, "\n")
}
