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

// Add adds to them.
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
	b.publishing.Lock()
	defer b.publishing.Unlock()
	b.published++
	b.Status().put(b.status.body()[b.published%2*statusSize:], b.published)
}

const (
	statusWords = 10
	statusSize  = statusWords*8 + 8
	statusBlock = headerSize + 2*statusSize
)

func (s Status) put(dst []byte, serial uint64) {
	for i, word := range [statusWords]uint64{
		serial, uint64(s.Time), uint64(s.Horizon), s.Overwritten.Spans, s.Overwritten.Markers,
		s.Dropped.Spans, s.Dropped.Markers, s.Hidden, s.Undefined, s.Size,
	} {
		le.PutUint64(dst[8*i:], word)
	}
	le.PutUint32(dst[8*statusWords:], crc32.Checksum(dst[:8*statusWords], castagnoli))
}

// parseStatus returns the newer of the copies that are whole.
func parseStatus(body []byte) (s Status, ok bool) {
	var newest uint64
	for ; len(body) >= statusSize; body = body[statusSize:] {
		word := func(i int) uint64 { return le.Uint64(body[8*i:]) }
		if word(0) > newest && le.Uint32(body[8*statusWords:]) == crc32.Checksum(body[:8*statusWords], castagnoli) {
			newest = word(0)
			s = Status{int64(word(1)), int64(word(2)), Counts{word(3), word(4)}, Counts{word(5), word(6)}, word(7), word(8), word(9)}
		}
	}
	return s, newest > 0
}
