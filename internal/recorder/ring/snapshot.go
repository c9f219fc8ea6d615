package ring

import (
	"bufio"
	"io"
	"slices"
)

// A Selection narrows or adds to a snapshot. The zero value takes what the
// buffer holds.
type Selection struct {
	// Keep says whether to take a record of the ring or the open region. A
	// record in fragments is asked for whole.
	Keep func(payload []byte, open bool) bool
	// Tidy may rewrite the copy of an open record, or return nil to leave it out.
	Tidy func(payload []byte) []byte
	// Definitions returns records to add to the dictionary's.
	Definitions func() [][]byte
	// Pending are records to add to the ring's.
	Pending []Pending
}

// A Pending record is not in the ring, or not yet. In a snapshot it is a chunk by itself.
type Pending struct {
	// Sequence is that of no other chunk of the run.
	Sequence uint64
	Class    Class
	Payload  []byte
}

// Snapshot writes a recording of the buffer. It copies one slot or chunk at a
// time beside the writers, and writes when it has them all.
func (b *Buffer) Snapshot(w io.Writer, sel Selection) error {
	// A record's definitions are written first, then its slot, and it enters the
	// ring before it leaves its slot. So copying the slots, then the ring, and
	// then the definitions misses nothing.
	var open [][]byte
	b.VisitOpen(func(payload []byte) { open = append(open, slices.Clone(payload)) })
	chunks := b.copyChunks()
	for _, r := range sel.Pending {
		chunk := recordList{data: appendRecord(nil, r.Class, r.Payload), start: Position{Sequence: r.Sequence}}
		chunks = append(chunks, chunk)
	}

	if sel.Tidy != nil {
		for i := range open {
			open[i] = sel.Tidy(open[i])
		}
		open = slices.DeleteFunc(open, func(payload []byte) bool { return payload == nil })
	}
	if sel.Keep != nil {
		open = slices.DeleteFunc(open, func(payload []byte) bool { return !sel.Keep(payload, true) })
		filterChunks(chunks, func(payload []byte) bool { return sel.Keep(payload, false) })
		chunks = slices.DeleteFunc(chunks, func(list recordList) bool { return len(list.data) == 0 })
	}

	// The status comes first in the file, but is filled in last: it has the size.
	out := make([]byte, statusBlockSize)
	out = append(out, b.dictionary.sealedBlocks()...)
	if sel.Definitions != nil {
		out = b.appendSmallBlocks(out, KindDefinitions, sel.Definitions())
	}
	out = b.appendSmallBlocks(out, KindOpen, open)
	size := len(out)
	for _, list := range chunks {
		size += headerSize + len(list.data)
	}
	b.putSnapshotStatus(out[:statusBlockSize], size)
	b.Publish() // Of a run's recordings the latest is read first, so a mapped file must not seem older.

	buffered := bufio.NewWriterSize(w, maxChunkSize) // It keeps the first error for Flush.
	_, _ = buffered.Write(out)
	for _, list := range chunks {
		out = appendBlock(out[:0], KindChunk, b.run, list.start.Sequence, list.data)
		_, _ = buffered.Write(out)
	}
	return buffered.Flush()
}

// putSnapshotStatus makes mem the status block of a snapshot of size bytes.
func (b *Buffer) putSnapshotStatus(mem []byte, size int) {
	status := b.Status()
	status.Size = uint64(size)
	status.Hidden = b.Forgotten()
	statusBlock := newBlock(mem, KindStatus, b.run, 0)
	status.put(statusBlock.body(), 1)
	statusBlock.setUsed(2 * statusSize)
	statusBlock.seal()
}

// copyChunks copies the chunks that have records, and returns the oldest first.
func (b *Buffer) copyChunks() []recordList {
	var lists []recordList
	for i := range b.chunks {
		c := &b.chunks[i]
		if c.committed() == 0 {
			continue
		}
		// Allocate before locking: an allocation may have to help the garbage collector.
		data := make([]byte, 0, len(c.body))
		c.mu.Lock()
		data = append(data, c.body[:c.committed().bytes()]...)
		sequence := c.sequence
		c.mu.Unlock()
		lists = append(lists, recordList{data: data, start: Position{Sequence: sequence}})
	}
	slices.SortFunc(lists, bySequence)
	return lists
}

// filterChunks replaces the records that keep refuses by gaps.
func filterChunks(chunks []recordList, keep func(payload []byte) bool) {
	keptNumbers := keptFragmentedRecords(chunks, keep)
	isKept := func(r Record) bool {
		if r.Class.isFragment() {
			return keptNumbers[recordNumber(r.Payload)]
		}
		return keep(r.Payload)
	}
	for i, list := range chunks {
		var kept []byte
		var keptEnd uint32 // The offset after the last record that was kept.
		list.each(func(r Record) {
			if !isKept(r) {
				return
			}
			if r.Offset > keptEnd {
				kept = le.AppendUint32(kept, frameOf(gapBit, int(r.Offset-keptEnd)))
			}
			kept = appendRecord(kept, r.Class, r.Payload)
			keptEnd = r.Offset + uint32(frameSize+len(r.Payload))
		})
		chunks[i].data = kept
	}
}

// keptFragmentedRecords returns the numbers of the records in fragments that are
// whole and that keep accepts.
func keptFragmentedRecords(chunks []recordList, keep func(payload []byte) bool) map[uint64]bool {
	var j joiner
	numbers := map[uint64]bool{}
	for _, list := range chunks {
		list.each(func(r Record) {
			if !r.Class.isFragment() {
				return
			}
			joined, whole := j.add(r)
			if whole && keep(joined.Payload) {
				numbers[recordNumber(r.Payload)] = true
			}
		})
	}
	return numbers
}

// smallBlockSize is the size of body at which appendSmallBlocks ends a block.
const smallBlockSize = 4 << 10

// appendSmallBlocks packs records into sealed blocks. The blocks are small, so
// that damage to one takes few records.
func (b *Buffer) appendSmallBlocks(dst []byte, kind Kind, payloads [][]byte) []byte {
	var body []byte
	for i, payload := range payloads {
		body = appendRecord(body, Note, payload)
		if len(body) >= smallBlockSize || i == len(payloads)-1 {
			dst = appendBlock(dst, kind, b.run, 0, body)
			body = body[:0]
		}
	}
	return dst
}
