package ring

// A Class says how a record is counted, and when a drain may see it.
type Class uint8

// The classes of record.
const (
	// Note is not counted.
	Note Class = 0
	// Marker is counted as a marker.
	Marker Class = counted
	// Span is counted as a span. A drain sees it only after every Note and
	// Marker that was written before it.
	Span Class = counted | late
	// Unsampled is a Span that is not counted, since it is not owed to the backend.
	Unsampled Class = late

	counted Class = 1 << 0
	late    Class = 1 << 1
	// A part of a record that no chunk holds whole. The last has the record's class.
	fragment Class = 1 << 2
	// A gap has no payload. It stands in a snapshot for records that were left
	// out, so that the rest keep their positions.
	gap Class = 1 << 3
)

const (
	// A record starts with its payload's length times 256, plus its class.
	frameSize  = 4
	maxPayload = 1<<24 - 1
	// minRecord is the least size of a record with its frame.
	minRecord = 16
	// MinPayload is the least size of a record that may be written.
	MinPayload = minRecord - frameSize
)

// A Position names a record for the whole run of its process.
type Position struct {
	Sequence uint64
	Offset   uint32
	// chunk is where a live buffer had the record.
	chunk uint32
}

// A Record is what one write put in the buffer.
type Record struct {
	Payload []byte
	Position
	Class Class
	// Acknowledged says that the backend has it.
	Acknowledged bool
}

func frameOf(class Class, length int) uint32 { return uint32(length)<<8 | uint32(class) }

func appendRecord(dst []byte, class Class, payload []byte) []byte {
	dst = le.AppendUint32(dst, frameOf(class, len(payload)))
	return append(dst, payload...)
}

// A piece is a run of records from one block.
type piece struct {
	data  []byte
	start Position
	acks  acks
}

// each visits the records, and returns the number of bytes that held whole ones.
func (p piece) each(visit func(Record)) int {
	at, read := p.start, 0
	for len(p.data)-read >= frameSize {
		frame := le.Uint32(p.data[read:])
		class, length := Class(frame), int(frame>>8)
		if class == gap {
			at.Offset += uint32(length)
			read += frameSize
			continue
		}
		end := read + frameSize + length
		if length == 0 || end > len(p.data) {
			break
		}
		visit(Record{p.data[read+frameSize : end : end], at, class, p.acks.has(at.Offset)})
		at.Offset += uint32(end - read)
		read = end
	}
	return read
}
