package jfr

import (
	"bytes"
	"iter"
	"math"
)

const (
	magic      = "FLR\x00"
	headerSize = 68

	// Offsets in a chunk's header.
	atSize       = 8
	atMetadata   = 24
	atStartNanos = 32
	atStartTicks = 48
	atFrequency  = 56
	atState      = 64 // It is zero once the JVM has finished the chunk.

	// The types of the records that are not events.
	typeMetadata   = 0
	typeCheckpoint = 1
)

// A chunk is a self-contained part of a recording.
type chunk struct {
	// data starts with the header, at offset in the file.
	data   []byte
	offset int
	// cut says that the chunk's end is missing, which has been reported.
	cut bool

	types *metadata
	// pools holds, for each class, where each of its constants is in data.
	pools map[*class]map[uint64]int
	// sound lists the stretches of data that hold whole, valid records.
	sound []stretch
	// informative lists the events that [file.learn] reads.
	informative []int

	jvm   *jvm
	clock clock
}

type stretch struct{ from, to int }

func readable(header []byte) bool {
	major := be.Uint16(header[4:])
	return major == 1 || major == 2
}

func isHeader(b []byte) bool {
	return len(b) >= headerSize && Detect(b) && readable(b) && int64(be.Uint64(b[atFrequency:])) > 0
}

// nextHeader returns the offset of the first chunk in b after the one that b
// starts with, or the end of b. Checkpoints hold copies of their own chunk's
// header, which it passes over.
func nextHeader(b []byte) int {
	for at := 1; ; at++ {
		i := bytes.Index(b[at:], []byte(magic))
		if i < 0 {
			return len(b)
		}
		at += i
		if isHeader(b[at:]) && be.Uint64(b[at+atStartNanos:]) != be.Uint64(b[atStartNanos:]) {
			return at
		}
	}
}

// chunks finds the chunks of the file, and reports what lies between them.
func (f *file) chunks() iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		for at := 0; at < len(f.data); {
			if !isHeader(f.data[at:]) {
				next := at + nextHeader(f.data[at:])
				f.damaged(at, "want a chunk's whole header; skipped %d bytes to byte %d", next-at, next)
				at = next
				continue
			}
			c := f.chunkAt(at)
			if !yield(c) {
				return
			}
			at += len(c.data)
		}
	}
}

func (f *file) chunkAt(start int) *chunk {
	b := f.data[start:]
	c := &chunk{offset: start, pools: map[*class]map[uint64]int{}, clock: clock{
		startNanos:   int64(be.Uint64(b[atStartNanos:])),
		startTicks:   int64(be.Uint64(b[atStartTicks:])),
		ticksPerNano: float64(be.Uint64(b[atFrequency:])) / 1e9,
	}}
	size := be.Uint64(b[atSize:])
	fits := size >= headerSize && size <= uint64(len(b))
	if fits && (size == uint64(len(b)) || isHeader(b[size:])) {
		c.data = b[:size]
		return c
	}
	// In a chunk that the JVM did not finish, the size is as of its last flush.
	end := len(b)
	if fits && b[atState] == 0 {
		end = int(size)
	}
	// Where bytes are missing, the next chunk starts early.
	end = min(end, nextHeader(b[:min(end+headerSize, len(b))]))
	c.data = b[:max(end, headerSize)]
	c.cut = size > uint64(len(c.data))
	if c.cut {
		const cutChunk = "the chunk at byte %d is cut after %d of its %d bytes; events may lack stacks and names"
		f.damaged(start+len(c.data), cutChunk, start, len(c.data), size)
	}
	return c
}

// frame returns the fields and the type of the record at an offset, and where
// the next one starts. The cursor has failed if there is no whole record.
func (c *chunk) frame(at int) (body cursor, typ uint64, next int) {
	body = cursor{b: c.data, at: at}
	size := body.varint()
	if size > uint64(len(c.data)-at) || at+int(size) <= body.at {
		body.fail()
		return body, 0, at
	}
	next = at + int(size)
	body.b = c.data[:next]
	typ = body.varint()
	return body, typ, next
}

// A clock turns ticks into nanoseconds, and rounds as the JDK does.
type clock struct {
	startNanos, startTicks int64
	ticksPerNano           float64
}

func (c clock) time(ticks int64) int64 { return add(c.startNanos, c.span(ticks-c.startTicks)) }

func (c clock) span(ticks int64) int64 {
	if c.ticksPerNano == 1 {
		return ticks
	}
	const greatest = math.MaxInt64 &^ 1023 // The greatest int64 that is a float64.
	return int64(max(min(float64(ticks)/c.ticksPerNano, greatest), -greatest))
}

// add saturates at the greatest time.
func add(t, d int64) int64 {
	if d > 0 && t > math.MaxInt64-d {
		return math.MaxInt64
	}
	return t + d
}
