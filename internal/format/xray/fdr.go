package xray

import (
	"bytes"
	"errors"
	"math"

	"github.com/spanmark/spanmark/internal/format"
)

// An FDR log is a row of buffers. Each opens with a preamble of four metadata
// records: its extents, thread, monotonic time and process. The low bit of a
// record's first byte tells a metadata record from a function record.
const (
	metadataSize = 16
	functionSize = 8
	preambleSize = 4 * metadataSize

	// Functions are numbered from 1, so in a damaged buffer an id above this is
	// far more likely junk than a function.
	likelyFunctions = 1 << 20
)

var (
	errCut     = errors.New("cut")
	errInvalid = errors.New("invalid")
)

func tag(k kind) byte { return byte(k-metadata)<<1 | 1 }

// bufferAt returns the size that a buffer at the start of b claims, if a whole
// preamble is there.
func bufferAt(b []byte) (size int, ok bool) {
	if len(b) < preambleSize || b[0] != tag(kindExtents) || b[16] != tag(kindNewBuffer) ||
		b[32] != tag(kindWallTime) || b[48] != tag(kindPID) {
		return 0, false
	}
	extents := le.Uint64(b[1:])
	if extents < preambleSize-metadataSize || le.Uint32(b[41:]) >= 1e6 {
		return 0, false
	}
	return int(min(extents, math.MaxInt32-metadataSize)) + metadataSize, true
}

// nextBuffer returns the offset of the first preamble at or after from, or the
// end of the log.
func (l *log) nextBuffer(from int) int {
	for ; ; from++ {
		i := bytes.IndexByte(l.data[from:], tag(kindExtents))
		if i < 0 {
			return len(l.data)
		}
		from += i
		if _, ok := bufferAt(l.data[from:]); ok {
			return from
		}
	}
}

func (l *log) indexFDR() {
	typedEvents := 0
	for at := headerSize; at < len(l.data); {
		rest := l.data[at:]
		if size, ok := bufferAt(rest); ok {
			var typed int
			at, typed = l.indexBuffer(at, size)
			typedEvents += typed
			continue
		}
		if len(rest) >= metadataSize && rest[0] == tag(kindExtents) && le.Uint64(rest[1:]) == 0 {
			at += metadataSize // An empty buffer.
			continue
		}
		next := l.nextBuffer(at)
		l.damaged(at, "want a buffer's whole preamble, found %s; skipped %d bytes to byte %d",
			describe(rest), next-at, next)
		l.breaks++
		at = next
	}
	if typedEvents > 0 {
		l.sink.Warn(format.Note("for each typed event, XRay's runtime leaves 16 bytes off the end of the buffer, " +
			"so the last records of such buffers are not in the log"))
	}
}

// describe names the record that b starts with, as far as its first byte tells.
func describe(b []byte) string {
	if b[0] == tag(kindExtents) {
		return "only a part"
	}
	return "junk that starts like a " + kindOf(b[0]).String()
}

// indexBuffer adds the sound records of the buffer at start as a run. It
// returns where the buffer ends and how many typed events it holds.
func (l *log) indexBuffer(start, size int) (end, typed int) {
	end = start + min(size, len(l.data)-start)
	if _, followed := bufferAt(l.data[end:]); !followed {
		// Where bytes are missing, the next buffer starts early.
		end = min(end, l.nextBuffer(start+preambleSize))
	}
	missing := size - (end - start)
	b := l.data[start:end]
	r := run{
		from: start + preambleSize, tid: le.Uint32(b[17:]), pid: le.Uint32(b[49:]),
		began: int64(le.Uint64(b[33:]))*1e6 + int64(le.Uint32(b[41:])), breaks: l.breaks,
	}
	s := survey(b[preambleSize:], math.MaxUint32)
	// The runtime's own fault with typed events can cut a record in two.
	whole := missing == 0 && (s.err == nil || s.typed > 0 && errors.Is(s.err, errCut))
	if !whole {
		s = survey(b[preambleSize:], likelyFunctions)
		l.reportBuffer(r, s, end, missing)
	}
	if missing > 0 {
		l.breaks++
	}
	r.to, r.firstTick, r.short = r.from+s.size, s.first, !whole || s.typed > 0
	l.first, l.last = min(l.first, s.first), max(l.last, s.last)
	l.runs = append(l.runs, r)
	return end, s.typed
}

func (l *log) reportBuffer(r run, s extent, end, missing int) {
	at := r.from + s.size
	switch {
	case errors.Is(s.err, errInvalid):
		l.damaged(at, "invalid %s after a %s in a buffer of thread %d; skipped %d bytes to byte %d",
			s.stop, s.lastKind, r.tid, end-at, end)
	case s.err != nil:
		l.damaged(at, "a buffer of thread %d is cut inside a %s; skipped %d bytes to byte %d",
			r.tid, s.stop, end-at, end)
	default:
		l.damaged(at, "a buffer of thread %d is cut after a %s, %d bytes early", r.tid, s.lastKind, missing)
	}
}

// An extent describes the sound records at the start of a buffer's body.
type extent struct {
	size        int
	first, last uint64
	typed       int
	lastKind    kind
	// err is why the record after them, of kind stop, is not sound.
	err  error
	stop kind
}

func survey(body []byte, maxFunction uint32) extent {
	s := extent{first: math.MaxUint64, lastKind: kindPID}
	var r record
	for s.size < len(body) {
		n, err := r.decodeFDR(body[s.size:])
		// Times are deltas, so a buffer must first say what from.
		if err == nil && (r.function > maxFunction || s.size == 0 && r.kind != kindNewCPU && r.kind != kindTSCWrap) {
			err = errInvalid
		}
		if err != nil {
			s.err, s.stop = err, r.kind
			break
		}
		if r.kind.timed() {
			s.first, s.last = min(s.first, r.ticks), max(s.last, r.ticks)
		}
		if r.kind == kindTypedEvent {
			s.typed++
		}
		s.size, s.lastKind = s.size+n, r.kind
	}
	return s
}

func (l *log) replayFDR(in run, c *calls) {
	var r record
	for b := l.data[in.from:in.to]; len(b) > 0 && c.err == nil; {
		n, _ := r.decodeFDR(b) // The first pass found it sound.
		c.add(&r)
		b = b[n:]
	}
}

func kindOf(first byte) kind {
	if first&1 != 0 {
		return metadata + kind(first>>1)
	}
	return kind(first >> 1 & 7)
}

// decodeFDR replaces r, which holds the record before, with the one that b
// starts with, and returns its size.
func (r *record) decodeFDR(b []byte) (int, error) {
	r.kind = kindOf(b[0])
	if r.kind >= metadata {
		return r.decodeMetadata(b)
	}
	if r.kind > kindEnterArg {
		return 0, errInvalid
	}
	if len(b) < functionSize {
		return 0, errCut
	}
	r.function = le.Uint32(b) >> 4
	if r.function == 0 {
		return 0, errInvalid
	}
	r.ticks += uint64(le.Uint32(b[4:]))
	return functionSize, nil
}

func (r *record) decodeMetadata(b []byte) (int, error) {
	if r.kind > kindPID {
		return 0, errInvalid
	}
	if len(b) < metadataSize {
		return 0, errCut
	}
	switch r.kind {
	case kindNewCPU:
		r.cpu, r.ticks = le.Uint16(b[1:]), le.Uint64(b[3:])
	case kindTSCWrap:
		r.ticks = le.Uint64(b[1:])
	case kindArgument:
		r.argument = le.Uint64(b[1:])
	case kindCustomEvent, kindTypedEvent:
		size := int(int32(le.Uint32(b[1:])))
		if size < 0 {
			return 0, errInvalid
		}
		if size > len(b)-metadataSize {
			return 0, errCut
		}
		r.ticks += uint64(int32(le.Uint32(b[5:])))
		r.eventType, r.payload = le.Uint16(b[9:]), b[metadataSize:][:size]
		return metadataSize + size, nil
	default:
		return 0, errInvalid
	}
	return metadataSize, nil
}
