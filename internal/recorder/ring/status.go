package ring

import (
	"hash/crc32"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/clock"
)

// Counts are numbers of records of the classes [Span] and [Marker].
type Counts struct{ Spans, Markers uint64 }

// Plus returns the sum.
func (c Counts) Plus(d Counts) Counts { return Counts{c.Spans + d.Spans, c.Markers + d.Markers} }

// Total returns the spans and markers together.
func (c Counts) Total() uint64 { return c.Spans + c.Markers }

// A Counter is Counts for concurrent use.
type Counter struct{ spans, markers atomic.Uint64 }

// Load returns the counts.
func (a *Counter) Load() Counts { return Counts{a.spans.Load(), a.markers.Load()} }

// Add adds to the counts.
func (a *Counter) Add(c Counts) {
	a.spans.Add(c.Spans)
	a.markers.Add(c.Markers)
}

// Status is what a buffer knows of itself.
type Status struct {
	// Time is the last Unix time at which the process was known to run.
	Time int64
	// Horizon is the Unix time after which no record has been overwritten.
	Horizon int64
	// Overwritten counts the records whose chunk was reused before a drain read them.
	Overwritten Counts
	// Dropped counts the records that found no room.
	Dropped Counts
	// Hidden counts the open records that the open region could not keep.
	Hidden uint64
	// Undefined counts the definitions that a mapped file had no room for.
	Undefined uint64
	// Size is the length of the recording in bytes.
	Size uint64
}

// Status returns the current status.
func (b *Buffer) Status() Status {
	return Status{
		Time:        clock.Now().Unix(),
		Horizon:     b.horizon.Load(),
		Overwritten: b.overwritten.Load(),
		Dropped:     b.dropped.Load(),
		Hidden:      b.open.hidden.Load(),
		Undefined:   b.dictionary.undefined.Load(),
		Size:        uint64(b.size),
	}
}

// Publish writes the status to a mapped file. It writes the older of the two
// copies, so that a kill leaves the other whole.
func (b *Buffer) Publish() {
	if b.status == nil {
		return
	}
	// Not TryLock: a chunk must not be emptied before the file counts its records.
	b.statusMu.Lock()
	defer b.statusMu.Unlock()
	b.statusSerial++
	older := b.status.body()[b.statusSerial%2*statusSize:]
	b.Status().put(older, b.statusSerial)
}

// A stored status is statusWords words of 8 bytes, their checksum, and 4 bytes of
// padding. The first word is a serial number, which is higher in the newer copy.
const (
	statusWords      = 10
	atStatusChecksum = statusWords * 8
	statusSize       = atStatusChecksum + 8
	statusBlockSize  = headerSize + 2*statusSize
)

func statusChecksum(stored []byte) uint32 {
	return crc32.Checksum(stored[:atStatusChecksum], castagnoli)
}

// put stores one copy of the status.
func (s Status) put(dst []byte, serial uint64) {
	words := [statusWords]uint64{
		serial,
		uint64(s.Time),
		uint64(s.Horizon),
		s.Overwritten.Spans, s.Overwritten.Markers,
		s.Dropped.Spans, s.Dropped.Markers,
		s.Hidden,
		s.Undefined,
		s.Size,
	}
	for i, word := range words {
		le.PutUint64(dst[8*i:], word)
	}
	le.PutUint32(dst[atStatusChecksum:], statusChecksum(dst))
}

// parseStatus returns the newer of the whole copies in a status block's body. It
// reports false if neither is whole.
func parseStatus(body []byte) (s Status, ok bool) {
	var newestSerial uint64
	for ; len(body) >= statusSize; body = body[statusSize:] {
		word := func(i int) uint64 { return le.Uint64(body[8*i:]) }
		whole := le.Uint32(body[atStatusChecksum:]) == statusChecksum(body)
		serial := word(0)
		if !whole || serial <= newestSerial {
			continue
		}
		newestSerial = serial
		s = Status{
			Time:        int64(word(1)),
			Horizon:     int64(word(2)),
			Overwritten: Counts{Spans: word(3), Markers: word(4)},
			Dropped:     Counts{Spans: word(5), Markers: word(6)},
			Hidden:      word(7),
			Undefined:   word(8),
			Size:        word(9),
		}
	}
	return s, newestSerial > 0
}
