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

// nextHeader returns the offset of the first chunk after the one at start, or
// the end of the file. Checkpoints hold copies of their own chunk's header,
// which it passes over.
func (f *file) nextHeader(start int) int {
	own := f.data[start:]
	for at := start + 1; ; at++ {
		i := bytes.Index(f.data[at:], []byte(magic))
		if i < 0 {
			return len(f.data)
		}
		at += i
		if b := f.data[at:]; isHeader(b) && be.Uint64(b[atStartNanos:]) != be.Uint64(own[atStartNanos:]) {
			return at
		}
	}
}

// chunks finds the chunks of the file, and reports what lies between them.
func (f *file) chunks() iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		for at := 0; at < len(f.data); {
			if !isHeader(f.data[at:]) {
				next := f.nextHeader(at)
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
	c.data = b[:max(f.nextHeader(start)-start, headerSize)]
	switch {
	case size > uint64(len(c.data)):
		c.cut = true
		f.damaged(start+len(c.data), "the chunk at byte %d is cut after %d of its %d bytes; events may lack stacks and names", start, len(c.data), size)
	case fits && b[atState] == 0:
		c.data = b[:size]
	}
	// Otherwise the JVM died, or is still writing: the size is as of its last flush.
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
