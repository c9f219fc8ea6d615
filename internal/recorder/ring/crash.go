package ring

import "bytes"

// A mapped file may end in a block of KindCrash. What follows that block is no block, but
// text that the runtime writes when the process dies, and zeros that keep room for it.

// The body of the block. Its acknowledgements are where a cell has them.
const (
	atCrashHides  = 0
	atCrashScope  = 4
	crashBodySize = 8
	// CrashHeadSize is the size of what [Buffer.CrashHead] returns.
	CrashHeadSize = headerSize + crashBodySize
)

// Hides says which parts of a crash report the program wanted hidden.
type Hides uint8

// The parts.
const (
	HidesMessage Hides = 1 << iota
	HidesStacks
)

// A Crash is the place for the runtime's report in a recording.
type Crash struct {
	// Report is empty unless the process crashed.
	Report []byte
	Hides  Hides
	// Scope is the number of the scope for a span that stands for the crash. Position and
	// Acks are those of that span.
	Scope    uint32
	Position Position
	Acks     Acks
}

// CrashHead returns the block to append to a mapped file, before the room for a report.
func (b *Buffer) CrashHead(scope uint32, hides Hides) []byte {
	head := newBlock(make([]byte, CrashHeadSize), KindCrash, b.run, 0)
	head.body()[atCrashHides] = byte(hides)
	le.PutUint32(head.body()[atCrashScope:], scope)
	head.setUsed(crashBodySize)
	return head
}

// IsCrashHead reports whether data starts with a block of KindCrash.
func IsCrashHead(data []byte) bool {
	s := scanner{data: data}
	return len(data) >= CrashHeadSize && s.isHeader(0, len(data)) && Kind(data[atKind]) == KindCrash
}

// readCrash reads a block of KindCrash and its report, and returns where the next block starts.
func (s *scanner) readCrash(at, end int) int {
	body := s.data[at+headerSize : at+CrashHeadSize]
	next := s.nextHeader(at+CrashHeadSize, end)
	s.run(le.Uint64(s.data[at+atRun:])).Crash = &Crash{
		Report:   bytes.TrimRight(s.data[at+CrashHeadSize:next], "\x00"),
		Hides:    Hides(body[atCrashHides]),
		Scope:    le.Uint32(body[atCrashScope:]),
		Position: Position{home: uint32(at + headerSize)},
		Acks:     Acks(body[atCellAcks]),
	}
	return next
}
