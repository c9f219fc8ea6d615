package ring

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// A Run is what a recording holds of one buffer. Recordings that were
// concatenated have several.
type Run struct {
	ID uint64
	// Status is zero if it was damaged.
	Status Status
	// Mapped says that it is a process's own file rather than a snapshot.
	Mapped      bool
	Definitions [][]byte
	Open        [][]byte

	chunks []piece
}

// Damage is a place where a recording is not as it was written.
type Damage struct {
	Offset   int64
	Expected string
	Found    string
}

func (d Damage) String() string { return "expected " + d.Expected + ", found " + d.Found }

// A VersionError says that a recording is from a later release.
type VersionError struct{ Version int }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the recording has format version %d, and this release reads up to %d; upgrade spanmark", e.Version, Version)
}

// Scan splits a recording into its runs, which share memory with data. After
// damage it goes on at the next block whose header is whole.
func Scan(data []byte) ([]*Run, []Damage, error) {
	s := scanner{data: data, byID: map[uint64]*Run{}, budget: 4 * len(data)}
	for at := 0; at < len(data) && s.err == nil; {
		at = s.block(at, len(data))
	}
	if missing := s.wantEnd - int64(len(data)); missing > 0 && len(s.damage) == 0 {
		s.report(len(data), fmt.Sprintf("%d more bytes", missing), "the end of the file")
	}
	for _, run := range s.runs {
		slices.SortStableFunc(run.chunks, func(a, b piece) int { return comparePositions(a.start, b.start) })
	}
	return s.runs, s.damage, s.err
}

// Holds reports whether data has a whole block header anywhere.
func Holds(data []byte) bool {
	s := scanner{data: data}
	return s.nextHeader(0, len(data)) < len(data)
}

// Chunks returns the number of chunks that have records.
func (r *Run) Chunks() int { return len(r.chunks) }

// Visit visits the ring's records in the order in which their chunks were
// begun, and counts those that lack a fragment.
func (r *Run) Visit(visit func(Record)) (partial Counts) {
	var j joiner
	for _, p := range r.chunks {
		p.each(func(record Record) {
			if record, whole := j.add(record); whole {
				visit(record)
			}
		})
	}
	return j.expire(true)
}

func comparePositions(a, b Position) int { return cmp.Compare(a.Sequence, b.Sequence) }

type scanner struct {
	data   []byte
	runs   []*Run
	byID   map[uint64]*Run
	damage []Damage
	err    error
	// wantEnd is where the last status says that the file ends.
	wantEnd int64
	// budget bounds the bytes checksummed in vain, or headers that all claim
	// the rest of the file would take quadratic time.
	budget int
}

func (s *scanner) report(at int, expected, found string) {
	s.damage = append(s.damage, Damage{int64(at), expected, found})
}

func (s *scanner) isHeader(at, end int) bool {
	b := block(s.data[at:end])
	return len(b) >= headerSize && bytes.HasPrefix(b, []byte(Magic)) && le.Uint32(b[atHeaderSum:]) == b.headerSum()
}

func (s *scanner) nextHeader(at, end int) int {
	for ; at < end; at++ {
		i := bytes.Index(s.data[at:end], []byte(Magic))
		if i < 0 {
			break
		}
		if at += i; s.isHeader(at, end) {
			return at
		}
	}
	return end
}

// block reads the block at an offset, and returns the offset of the next.
func (s *scanner) block(at, end int) int {
	if !s.isHeader(at, end) {
		next := s.nextHeader(at+1, end)
		s.report(at, "a block header", fmt.Sprintf("%d other bytes, starting % x", next-at, s.data[at:min(at+8, next)]))
		return next
	}
	b := block(s.data[at:end])
	if v := int(le.Uint16(b[atVersion:])); v > Version {
		s.err = &VersionError{v}
		return end
	}
	extent, used, ackBytes := int64(le.Uint32(b[atExtent:])), int64(le.Uint32(b[atUsed:])), int64(le.Uint32(b[atAckBytes:]))
	if room := extent - headerSize - ackBytes; used > room {
		s.report(at, fmt.Sprintf("at most %d bytes in the block", max(room, 0)), fmt.Sprintf("a length of %d", used))
		return s.nextHeader(at+headerSize, end)
	}
	if headerSize+used > int64(len(b)) {
		return s.cut(at, end, used)
	}
	next := at + int(min(extent, int64(len(b))))
	if sum := le.Uint32(b[atSum:]); sum != 0 && sum != b.sum() {
		s.report(at, fmt.Sprintf("the checksum %08x of %d bytes", sum, used), fmt.Sprintf("%08x", b.sum()))
		if s.budget -= int(used); s.budget < 0 {
			return next
		}
		return s.nextHeader(at+headerSize, end)
	}
	var acks acks
	if extent <= int64(len(b)) {
		acks = b[:extent].acks()
	} else {
		s.report(at, fmt.Sprintf("a block of %d bytes", extent), fmt.Sprintf("the end of the file after %d", len(b)))
	}
	s.take(at, b[headerSize:headerSize+used], acks, true)
	if next < end && !s.isHeader(next, end) {
		// Bytes may be missing from the block's unused part.
		if early := s.nextHeader(at+headerSize+int(used), end); early < next {
			s.report(at, fmt.Sprintf("a block of %d bytes", extent), fmt.Sprintf("the next after %d", early-at))
			return early
		}
	}
	return next
}

// cut handles a block whose records pass the end of the data. If the file was
// cut there, the whole records before the cut are good. If another block
// follows, bytes are missing from somewhere within, and none can be trusted.
func (s *scanner) cut(at, end int, used int64) int {
	body := s.data[at+headerSize : end]
	s.report(at, fmt.Sprintf("%d bytes in the block", used), fmt.Sprintf("the end of the file after %d", len(body)))
	next := s.nextHeader(at+headerSize, end)
	if next == end {
		s.take(at, body, nil, false)
	}
	return next
}

// take adds the body of the block at an offset to its run.
func (s *scanner) take(at int, body []byte, acks acks, whole bool) {
	header := s.data[at:]
	id := le.Uint64(header[atRun:])
	run := s.byID[id]
	if run == nil {
		run = &Run{ID: id}
		s.byID[id], s.runs = run, append(s.runs, run)
	}
	p := piece{body, Position{Sequence: le.Uint64(header[atSequence:])}, acks}
	read := len(body)
	switch kind := Kind(header[atKind]); kind {
	case KindStatus:
		if status, ok := parseStatus(body); ok {
			run.Status, s.wantEnd = status, int64(at)+int64(status.Size)
		} else if whole {
			s.report(at, "the loss counts", "a wrong checksum")
		}
	case KindDictionary:
		run.Mapped = true
		s.dictionary(at+headerSize, at+headerSize+len(body))
	case KindDefinitions:
		read = p.each(func(r Record) { run.Definitions = append(run.Definitions, r.Payload) })
	case KindOpen:
		read = p.each(func(r Record) { run.Open = append(run.Open, r.Payload) })
	case KindCells:
		run.Open = append(run.Open, s.cells(at+headerSize, body)...)
	case KindChunk:
		if read = p.each(func(Record) {}); read > 0 {
			run.chunks = append(run.chunks, p)
		}
	default:
		s.report(at, "a kind of block from 1 to 6", fmt.Sprint(uint8(kind)))
	}
	if read < len(body) && whole {
		s.report(at+headerSize+read, "a record", fmt.Sprintf("%d bytes that are none", len(body)-read))
	}
}

// dictionary reads the blocks in a dictionary. Those hold no further ones.
func (s *scanner) dictionary(at, end int) {
	for at < end && s.err == nil {
		if s.isHeader(at, end) && Kind(s.data[at+atKind]) != KindDefinitions {
			s.report(at, "a definition", "another kind of block")
			return
		}
		at = s.block(at, end)
	}
}

// cells returns the records of an open region. No cell is followed twice.
func (s *scanner) cells(at int, body []byte) (records [][]byte) {
	seen := make([]bool, len(body)/cellSize)
	for first := range seen {
		length := int64(le.Uint32(body[first*cellSize:]))
		var record []byte
		for i := uint32(first); int64(len(record)) < length && uint64(i) < uint64(len(seen)) && !seen[i]; {
			cell := body[int(i)*cellSize:][:cellSize]
			record = append(record, cell[cellHeader:][:min(length-int64(len(record)), cellRoom)]...)
			seen[i], i = true, le.Uint32(cell[4:])
		}
		if int64(len(record)) < length {
			s.report(at+first*cellSize, fmt.Sprintf("an open record of %d bytes", length), fmt.Sprintf("cells for %d", len(record)))
		} else if length > 0 {
			records = append(records, record)
		}
	}
	return records
}
