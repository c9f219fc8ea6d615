package ring

import (
	"io"
	"slices"
)

// A Selection narrows or adds to a snapshot. The zero value takes what the
// buffer holds.
type Selection struct {
	// Keep says whether to take a record of the ring or the open region. A
	// record in fragments is asked for whole.
	Keep func(payload []byte, open bool) bool
	// Tidy may rewrite the copy of an open record.
	Tidy func(payload []byte) []byte
	// Definitions returns records to add to the dictionary's.
	Definitions func() [][]byte
}

// Snapshot writes a recording of the buffer. It copies one slot or chunk at a
// time beside the writers, and writes when it has them all.
func (b *Buffer) Snapshot(w io.Writer, sel Selection) error {
	// A record enters the ring before it leaves its slot, and its definitions
	// come before both. Copying in the opposite order misses nothing.
	var open [][]byte
	b.VisitOpen(func(payload []byte) { open = append(open, slices.Clone(payload)) })
	chunks := b.copyChunks()
	for i := 0; i < len(open) && sel.Tidy != nil; i++ {
		open[i] = sel.Tidy(open[i])
	}
	if sel.Keep != nil {
		open = slices.DeleteFunc(open, func(payload []byte) bool { return !sel.Keep(payload, true) })
		filter(chunks, func(payload []byte) bool { return sel.Keep(payload, false) })
	}

	head := append(make([]byte, statusBlock), b.dictionary.definitions()...)
	if sel.Definitions != nil {
		head = b.appendBlocks(head, KindDefinitions, sel.Definitions())
	}
	head = b.appendBlocks(head, KindOpen, open)
	status := b.Status()
	status.Size = uint64(len(head))
	for _, p := range chunks {
		status.Size += uint64(headerSize + len(p.data))
	}
	first := newBlock(head[:statusBlock], KindStatus, b.run, 0)
	status.put(first.body(), 1)
	first.setUsed(2 * statusSize)
	first.seal()

	if _, err := w.Write(head); err != nil {
		return err
	}
	for _, p := range chunks {
		head = appendBlock(head[:0], KindChunk, b.run, p.start.Sequence, p.data)
		if _, err := w.Write(head); err != nil {
			return err
		}
	}
	return nil
}

func (b *Buffer) copyChunks() []piece {
	var pieces []piece
	var room []byte
	for i := range b.chunks {
		c := &b.chunks[i]
		if c.committed() == 0 {
			continue
		}
		room = make([]byte, 0, len(c.body)) // Not under the lock: it may have to help the collector.
		c.mu.Lock()
		pieces = append(pieces, piece{data: append(room, c.body[:c.committed().bytes()]...), start: Position{Sequence: c.sequence}})
		c.mu.Unlock()
	}
	slices.SortFunc(pieces, func(a, b piece) int { return comparePositions(a.start, b.start) })
	return pieces
}

// filter replaces the records that keep refuses by gaps.
func filter(chunks []piece, keep func([]byte) bool) {
	var j joiner
	keptFragments := map[uint64]bool{}
	for _, p := range chunks {
		p.each(func(r Record) {
			if r.Class&fragment == 0 {
				return
			}
			if joined, whole := j.add(r); whole && keep(joined.Payload) {
				keptFragments[le.Uint64(r.Payload)] = true
			}
		})
	}
	for i, p := range chunks {
		var kept []byte
		var end uint32
		p.each(func(r Record) {
			if r.Class&fragment == 0 && !keep(r.Payload) || r.Class&fragment != 0 && !keptFragments[le.Uint64(r.Payload)] {
				return
			}
			if r.Offset > end {
				kept = le.AppendUint32(kept, frameOf(gap, int(r.Offset-end)))
			}
			kept = appendRecord(kept, r.Class, r.Payload)
			end = r.Offset + uint32(frameSize+len(r.Payload))
		})
		chunks[i].data = kept
	}
}

// appendBlocks packs records into sealed blocks that are small, to bound what
// damage to one takes.
func (b *Buffer) appendBlocks(dst []byte, kind Kind, records [][]byte) []byte {
	var body []byte
	for i, payload := range records {
		body = appendRecord(body, Note, payload)
		if len(body) >= 4<<10 || i == len(records)-1 {
			dst, body = appendBlock(dst, kind, b.run, 0, body), body[:0]
		}
	}
	return dst
}
