package ring

import "cmp"

// A Class says how a record is counted, where it goes, and when a reader may see it.
type Class uint8

// The classes of record.
const (
	// Note is any record that is neither a span nor counted, such as a definition.
	Note Class = 0
	// Marker is counted as a marker.
	Marker Class = countedBit
	// Span is counted as a span. A reader sees it only after every Note and
	// Marker that was written before it.
	Span Class = countedBit | spanBit
	// Unsampled is a Span that is not counted, since it is owed to no destination.
	Unsampled Class = spanBit | unsampledBit
	// UnsampledNote is a Note that is owed to no destination.
	UnsampledNote Class = unsampledBit
)

// The bits of a class, as they are stored.
const (
	// countedBit says that the record is counted if it is lost.
	countedBit Class = 1 << 0
	// spanBit says that the record is a span, sampled or not.
	spanBit Class = 1 << 1
	// fragmentBit marks a fragment. A record's last fragment has the bits of the
	// record's class too, and its other fragments have this one and unsampledBit at most.
	fragmentBit Class = 1 << 2
	// gapBit, alone, marks a gap: a frame without a payload. A gap stands in a
	// snapshot for as many bytes of records as its length says, which were left
	// out. So the remaining records keep their positions.
	gapBit Class = 1 << 3
	// unsampledBit puts a record in the unsampled tier, if there is one.
	unsampledBit Class = 1 << 4

	// countingBits are the bits that decide what a record counts as.
	countingBits = countedBit | spanBit
)

// IsUnsampled reports whether the class is [Unsampled] or [UnsampledNote].
func (c Class) IsUnsampled() bool { return c&unsampledBit != 0 }

// tier returns the class's index in Buffer.tiers.
func (c Class) tier() Class { return c / unsampledBit & 1 }

func (c Class) isSpan() bool     { return c&spanBit != 0 }
func (c Class) isFragment() bool { return c&fragmentBit != 0 }

const (
	// frameSize is the size of what comes before a payload: the class in one byte,
	// and the payload's length in three.
	frameSize  = 4
	maxPayload = 1<<24 - 1
	// minRecord is the least size of a record with its frame. It gives each record
	// an acknowledgement bit of its own.
	minRecord = 16
	// MinPayload is the least size of a record that may be written.
	MinPayload = minRecord - frameSize
)

// A Position names a record for the whole run of its process.
type Position struct {
	// Sequence is the sequence number that the record's chunk had.
	Sequence uint64
	// Offset is where the record's frame starts in the chunk's body.
	Offset uint32
	// home says where the record is acknowledged. In a live buffer it is the chunk's
	// index. In a recording it is the offset of the chunk's bitmaps or, if Sequence
	// is zero, that of an open record's first cell.
	home uint32
	// With a fifth field, the compiler would no longer keep a Position in registers.
	accounting
}

// accounting is what it takes to acknowledge a record, besides its place.
type accounting struct {
	// bitmapSize is that of one of the chunk's bitmaps, in a recording.
	bitmapSize uint16
	// counting has the countingBits of the record's class.
	counting Class
}

// A Record is what one write put in the buffer. A record that was written in
// fragments has the position of its last fragment.
type Record struct {
	Payload []byte
	Position
	Class Class
	Acks  Acks
}

func frameOf(class Class, length int) uint32 { return uint32(length)<<8 | uint32(class) }

func appendRecord(dst []byte, class Class, payload []byte) []byte {
	dst = le.AppendUint32(dst, frameOf(class, len(payload)))
	return append(dst, payload...)
}

// A recordList is consecutive records of one block, as they are stored.
type recordList struct {
	data []byte
	// start is the position of data's first byte.
	start Position
	// acks is the whole block's, or the zero value.
	acks ackBitmaps
}

// each visits the records, fragments as they are. It stops at the first that is
// cut off or has no length, and returns the number of bytes before that one.
func (l recordList) each(visit func(Record)) int {
	position := l.start
	read := 0
	for len(l.data)-read >= frameSize {
		frame := le.Uint32(l.data[read:])
		class := Class(frame)
		length := int(frame >> 8)
		if class == gapBit {
			position.Offset += uint32(length)
			read += frameSize
			continue
		}
		end := read + frameSize + length
		if length == 0 || end > len(l.data) {
			break
		}
		position.counting = class & countingBits
		visit(Record{l.data[read+frameSize : end : end], position, class, l.acks.at(position.Offset)})
		position.Offset += uint32(end - read)
		read = end
	}
	return read
}

// bySequence orders the lists of chunks as the chunks were begun.
func bySequence(a, b recordList) int { return cmp.Compare(a.start.Sequence, b.start.Sequence) }
