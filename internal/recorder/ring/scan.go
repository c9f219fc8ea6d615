package ring

import (
	"bytes"
	"fmt"
	"slices"
)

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
	return fmt.Sprintf("the recording has format version %d, and this release reads up to %d; upgrade spanmark",
		e.Version, Version)
}

// Scan splits a recording into its runs, which share memory with data. After
// damage it goes on at the next block whose header is whole.
func Scan(data []byte) ([]*Run, []Damage, error) {
	s := scanner{data: data, runsByID: map[uint64]*Run{}, checksumBudget: 4 * len(data)}
	for at := 0; at < len(data) && s.err == nil; {
		at = s.readBlock(at, len(data))
	}
	s.readCells()
	if missing := s.promisedEnd - int64(len(data)); missing > 0 && len(s.damage) == 0 {
		s.report(len(data), fmt.Sprintf("%d more bytes", missing), "the end of the file")
	}
	for _, run := range s.runs {
		slices.SortStableFunc(run.chunks, bySequence)
	}
	return s.runs, s.damage, s.err
}

// Holds reports whether data has a whole block header anywhere.
func Holds(data []byte) bool {
	s := scanner{data: data}
	return s.nextHeader(0, len(data)) < len(data)
}

// A scanner reads the blocks of a recording, and trusts no byte of it.
//
// In its methods, at and end are offsets in data: where to read, and the end of
// what encloses that place, which is the file or a dictionary block.
type scanner struct {
	data []byte
	// runs are in the order of their first blocks.
	runs     []*Run
	runsByID map[uint64]*Run
	damage   []Damage
	// cells are those that have been found and not yet read.
	cells storedCells
	// err ends the scan.
	err error
	// promisedEnd is where the last status says that the file ends.
	promisedEnd int64
	// checksumBudget is how many more bytes may be checksummed in vain before the
	// scanner stops searching inside bad blocks. Without it, headers that all
	// claim the rest of the file would take quadratic time.
	checksumBudget int
}

func (s *scanner) report(at int, expected, found string) {
	s.damage = append(s.damage, Damage{int64(at), expected, found})
}

// isHeader reports whether a whole header with a good checksum starts at an offset.
func (s *scanner) isHeader(at, end int) bool {
	b := block(s.data[at:end])
	if len(b) < headerSize || !bytes.HasPrefix(b, []byte(Magic)) {
		return false
	}
	return le.Uint32(b[atHeaderChecksum:]) == b.headerChecksum()
}

// nextHeader returns the first offset from at on where a header starts, or else end.
func (s *scanner) nextHeader(at, end int) int {
	for ; at < end; at++ {
		skipped := bytes.Index(s.data[at:end], []byte(Magic))
		if skipped < 0 {
			break
		}
		at += skipped
		if s.isHeader(at, end) {
			return at
		}
	}
	return end
}

// readBlock reads the block at an offset, and returns the offset of the next.
func (s *scanner) readBlock(at, end int) int {
	if !s.isHeader(at, end) {
		next := s.nextHeader(at+1, end)
		found := fmt.Sprintf("%d other bytes, starting % x", next-at, s.data[at:min(at+8, next)])
		s.report(at, "a block header", found)
		return next
	}
	rest := block(s.data[at:end]) // The block, and all that follows it.
	if version := int(le.Uint16(rest[atVersion:])); version > Version {
		s.err = &VersionError{version}
		return end
	}

	if IsCrashHead(rest) {
		return s.readCrash(at, end)
	}

	extent := int64(le.Uint32(rest[atExtent:]))
	used := int64(le.Uint32(rest[atUsed:]))
	ackBytes := int64(le.Uint32(rest[atAckBytes:]))
	if room := extent - headerSize - ackBytes; used > room {
		s.report(at, fmt.Sprintf("at most %d bytes in the block", max(room, 0)), fmt.Sprintf("a length of %d", used))
		return s.nextHeader(at+headerSize, end)
	}
	if headerSize+used > int64(len(rest)) {
		return s.readTruncatedBlock(at, end, used)
	}

	next := at + int(min(extent, int64(len(rest))))
	if stored := le.Uint32(rest[atChecksum:]); stored != 0 && stored != rest.checksum() {
		s.report(at, fmt.Sprintf("the checksum %08x of %d bytes", stored, used), fmt.Sprintf("%08x", rest.checksum()))
		s.checksumBudget -= int(used)
		if s.checksumBudget < 0 {
			return next
		}
		return s.nextHeader(at+headerSize, end)
	}

	reportShort := func(found string) { s.report(at, fmt.Sprintf("a block of %d bytes", extent), found) }
	var acks ackBitmaps
	if extent <= int64(len(rest)) {
		acks = rest[:extent].acks()
	} else {
		reportShort(fmt.Sprintf("the end of the file after %d", len(rest)))
	}
	s.readBody(at, rest[headerSize:headerSize+used], acks, true)

	if next < end && !s.isHeader(next, end) {
		// If bytes are missing from this block's unused part, the next block starts within its extent.
		if actual := s.nextHeader(at+headerSize+int(used), end); actual < next {
			reportShort(fmt.Sprintf("the next after %d", actual-at))
			return actual
		}
	}
	return next
}

// readTruncatedBlock is readBlock for a block whose used bytes pass the end. If
// the file was cut off there, the block's whole records are good. If another block
// follows, bytes are missing from somewhere within, and no record can be trusted.
func (s *scanner) readTruncatedBlock(at, end int, used int64) int {
	body := s.data[at+headerSize : end]
	s.report(at, fmt.Sprintf("%d bytes in the block", used), fmt.Sprintf("the end of the file after %d", len(body)))
	next := s.nextHeader(at+headerSize, end)
	if next == end {
		s.readBody(at, body, ackBitmaps{}, false)
	}
	return next
}

// readBody adds the body of the block at an offset to the block's run. If the body
// is not whole, the caller has reported that, and its ragged end is no new damage.
func (s *scanner) readBody(at int, body []byte, acks ackBitmaps, whole bool) {
	header := s.data[at:]
	bodyAt := at + headerSize
	run := s.run(le.Uint64(header[atRun:]))
	run.Version = int(le.Uint16(header[atVersion:]))
	start := Position{Sequence: le.Uint64(header[atSequence:])}
	if len(acks.bits) > 0 {
		start.home = uint32(at) + le.Uint32(header[atExtent:]) - uint32(len(acks.bits))
		start.bitmapSize = uint16(acks.size)
	}
	records := recordList{data: body, start: start, acks: acks}
	read := len(body)
	switch kind := Kind(header[atKind]); kind {
	case KindStatus:
		status, serial := parseStatus(body, run.Version)
		if serial > 0 {
			run.Status = status
			s.promisedEnd = int64(at) + int64(status.Size)
		} else if whole {
			s.report(at, "the loss counts", "a wrong checksum")
		}
	case KindDictionary:
		run.Mapped = true
		s.readDictionary(bodyAt, bodyAt+len(body))
	case KindDefinitions:
		read = records.each(func(r Record) { run.Definitions = append(run.Definitions, r.Payload) })
	case KindOpen:
		read = records.each(func(r Record) { run.Open = append(run.Open, Record{Payload: r.Payload}) })
	case KindCells:
		s.readCells() // Any so far are those of another file.
		s.addCells(run, bodyAt, body, 0)
	case KindChunk:
		if start.Sequence&lentBit != 0 {
			s.addCells(run, bodyAt, body, start.Sequence&^lentBit)
			break
		}
		read = records.each(func(Record) {})
		if read > 0 {
			run.chunks = append(run.chunks, records)
		}
	default:
		s.report(at, "a kind of block from 1 to 7", fmt.Sprint(uint8(kind)))
	}
	if read < len(body) && whole {
		s.report(bodyAt+read, "a record", fmt.Sprintf("%d bytes that are none", len(body)-read))
	}
}

// run returns the run with an id, which it adds if need be.
func (s *scanner) run(id uint64) *Run {
	run := s.runsByID[id]
	if run == nil {
		run = &Run{ID: id}
		s.runsByID[id] = run
		s.runs = append(s.runs, run)
	}
	return run
}

// readDictionary reads the blocks in a dictionary. It takes only blocks of
// definitions, which hold no further blocks, so the recursion ends there.
func (s *scanner) readDictionary(at, end int) {
	for at < end && s.err == nil {
		if s.isHeader(at, end) && Kind(s.data[at+atKind]) != KindDefinitions {
			s.report(at, "a definition", "another kind of block")
			return
		}
		at = s.readBlock(at, end)
	}
}
