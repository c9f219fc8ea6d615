package ring

import (
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/clock"
)

// Counts are numbers of records of the classes [Span] and [Marker].
type Counts struct{ Spans, Markers uint64 }

// Plus returns the sum.
func (c Counts) Plus(d Counts) Counts { return Counts{c.Spans + d.Spans, c.Markers + d.Markers} }

// Minus returns the difference, or zero where that would be negative.
func (c Counts) Minus(d Counts) Counts {
	return Counts{c.Spans - min(d.Spans, c.Spans), c.Markers - min(d.Markers, c.Markers)}
}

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
	// Recycled counts the records whose chunk was reused, acknowledged or not.
	Recycled Counts
	// Dropped counts the records that found no room.
	Dropped Counts
	// Hidden counts the open records that the recording was without at some time. For a
	// mapped file those are all that were hidden. On the heap and in a snapshot they are
	// only those of [Buffer.Forgotten].
	Hidden uint64
	// Undefined counts the definitions that a mapped file had no room for.
	Undefined uint64
	// Size is the length of the recording in bytes.
	Size uint64

	// Service stands for the program that made the recording. It is zero if that is
	// not known.
	Service uint64
	Flags   Flags
	// Processors is the most span processors that the recorder had at once.
	Processors uint64
	// Destinations counts those that the recorder had, up to MaxTracked.
	Destinations int
	// Deliveries has an entry for each of them. Without any, the first is for whoever
	// sends the recording later.
	Deliveries [MaxTracked]Delivery
}

// Flags say how a recording may be sent.
type Flags uint64

// The flags.
const (
	// Wrapped says that an exporter or a client which may be the program's own stood
	// between the buffer and the backend.
	Wrapped Flags = 1 << iota
	// Settled says that a later run has found nothing left to send.
	Settled
	// Flushed says that the span processors were shut down without an error.
	Flushed
	// Closed says that the recorder was shut down.
	Closed
	// Unconfirmed says that a Collector acknowledged records without knowing that the
	// backend has them.
	Unconfirmed
)

// A Delivery is what the ring's acknowledgements do not show of one destination.
type Delivery struct {
	// Recycled counts the acknowledged records whose chunk was reused.
	Recycled Counts
	// Refused counts the acknowledged records that the destination would not take.
	Refused Counts
}

// Overwritten counts the records that are gone, and that a destination has not acknowledged.
func (s *Status) Overwritten(destination int) Counts {
	return s.Recycled.Minus(s.Deliveries[destination].Recycled)
}

// HadOwnCode reports whether the program's own code stood between the buffer and the
// backend, and so may have hidden what the records hold.
func (s *Status) HadOwnCode() bool { return s.Processors > 0 || s.Flags&Wrapped != 0 }

// A statusKeeper holds the parts of the status that have no counter elsewhere.
type statusKeeper struct {
	// mapped is the status block of a mapped file, and nil on the heap.
	mapped block

	// mu guards the bytes of mapped, and the fields below.
	mu    sync.Mutex
	known Status
	// serial counts the writes to mapped.
	serial uint64
}

// Status returns the current status.
func (b *Buffer) Status() Status {
	b.status.mu.Lock()
	defer b.status.mu.Unlock()
	return *b.refreshStatus()
}

// refreshStatus is called with b.status.mu held.
func (b *Buffer) refreshStatus() *Status {
	s := &b.status.known
	s.Time = clock.Now().Unix()
	s.Dropped = b.dropped.Load()
	s.Hidden = b.Forgotten()
	if b.status.mapped != nil {
		s.Hidden = b.open.hidden.ever.Load()
	}
	s.Undefined = b.dictionary.undefined.Load()
	return s
}

// SetFlags adds to the flags of the status.
func (b *Buffer) SetFlags(flags Flags) { b.changeStatus(func(s *Status) { s.Flags |= flags }) }

// NoteProcessors says how many span processors the recorder has now.
func (b *Buffer) NoteProcessors(n int) {
	b.changeStatus(func(s *Status) { s.Processors = max(s.Processors, uint64(n)) })
}

// Publish writes the status to a mapped file.
func (b *Buffer) Publish() { b.changeStatus(func(*Status) {}) }

// changeStatus changes the status, and writes it to a mapped file. It writes the older
// of the two copies there, so that a kill leaves the other whole.
func (b *Buffer) changeStatus(change func(*Status)) {
	k := &b.status
	// Not TryLock: a chunk must not be emptied before the file counts its records.
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.known)
	if k.mapped != nil {
		k.serial++
		b.refreshStatus().put(k.mapped.body()[k.serial%2*statusSize:], k.serial)
	}
}

// A stored status is words of 8 bytes, their checksum, and 4 bytes of padding. The
// first word is a serial number, which is higher in the newer copy. Version 1 of the
// format has only the first version1Words.
const (
	version1Words   = 10
	statusWords     = version1Words + 4 + 4*MaxTracked
	statusSize      = statusWords*8 + 8
	statusBlockSize = headerSize + 2*statusSize
)

// put stores one copy of the status.
func (s *Status) put(dst []byte, serial uint64) {
	words := append(make([]uint64, 0, statusWords),
		serial,
		uint64(s.Time),
		uint64(s.Horizon),
		s.Recycled.Spans, s.Recycled.Markers,
		s.Dropped.Spans, s.Dropped.Markers,
		s.Hidden,
		s.Undefined,
		s.Size,
		s.Service,
		uint64(s.Flags),
		s.Processors,
		uint64(s.Destinations),
	)
	for _, d := range s.Deliveries {
		words = append(words, d.Recycled.Spans, d.Recycled.Markers, d.Refused.Spans, d.Refused.Markers)
	}
	for i, word := range words {
		le.PutUint64(dst[8*i:], word)
	}
	le.PutUint32(dst[8*statusWords:], crc32.Checksum(dst[:8*statusWords], castagnoli))
}

// parseStatus returns the newer of the whole copies in a status block's body, and its
// serial number. That is zero if neither copy is whole.
func parseStatus(body []byte, version int) (s Status, serial uint64) {
	size := 8 * statusWords
	if version == 1 {
		size = 8 * version1Words
	}
	for ; len(body) >= size+8; body = body[size+8:] {
		whole := le.Uint32(body[size:]) == crc32.Checksum(body[:size], castagnoli)
		if !whole || le.Uint64(body) <= serial {
			continue
		}
		var words [statusWords]uint64
		for i := range size / 8 {
			words[i] = le.Uint64(body[8*i:])
		}
		s, serial = statusOf(&words), words[0]
	}
	return s, serial
}

func statusOf(words *[statusWords]uint64) Status {
	countsAt := func(i int) Counts { return Counts{Spans: words[i], Markers: words[i+1]} }
	s := Status{
		Time:         int64(words[1]),
		Horizon:      int64(words[2]),
		Recycled:     countsAt(3),
		Dropped:      countsAt(5),
		Hidden:       words[7],
		Undefined:    words[8],
		Size:         words[9],
		Service:      words[10],
		Flags:        Flags(words[11]),
		Processors:   words[12],
		Destinations: int(min(words[13], MaxTracked)),
	}
	for i := range s.Deliveries {
		s.Deliveries[i] = Delivery{Recycled: countsAt(14 + 4*i), Refused: countsAt(16 + 4*i)}
	}
	return s
}

// RaiseHorizon notes that records up to a Unix time were lost outside the ring.
func (b *Buffer) RaiseHorizon(unixNano int64) {
	b.changeStatus(func(s *Status) { s.Horizon = max(s.Horizon, unixNano) })
}
