package record

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
)

// A Pack is a record of KindPack. It holds markers that wait for room in the ring, so that a crash
// leaves them in the file.
//
// Most of their bytes are the same few stacks, which are too long for zlib to shrink well. So each line
// of a payload is stored once, and after that by its number. Zlib then compresses those rows of numbers.
type Pack []byte

const (
	packCount = 1
	packSize  = 2
	// PackAcks is the offset of a byte for each marker, in which a later run notes who has it.
	PackAcks = 6
	// MaxPacked is the most markers in a pack. Their acknowledgements then lie in its first cell.
	MaxPacked = 100
)

// A code in a pack's content is endOfPayload, or 2n for a new line of n bytes that follows,
// or 2n+1 for the nth new line again.
const endOfPayload = 0

// A Packer makes packs. The zero value is ready.
type Packer struct{ compressor *zlib.Writer }

// Pack takes the payloads of at most [MaxPacked] records.
func (p *Packer) Pack(payloads [][]byte) Pack {
	var content []byte
	size, numbers := 0, map[string]int{}
	for _, payload := range payloads {
		for line := range bytes.Lines(payload) {
			if number, isKnown := numbers[string(line)]; isKnown {
				content = binary.AppendUvarint(content, uint64(2*number+1))
				continue
			}
			numbers[string(line)] = len(numbers)
			content = binary.AppendUvarint(content, uint64(2*len(line)))
			content = append(content, line...)
		}
		content = append(content, endOfPayload)
		size += len(payload)
	}
	head := make([]byte, PackAcks+len(payloads))
	head[0], head[packCount] = byte(KindPack), byte(len(payloads))
	le.PutUint32(head[packSize:], uint32(size))

	if p.compressor == nil {
		p.compressor = zlib.NewWriter(nil)
	}
	pack := bytes.NewBuffer(head)
	p.compressor.Reset(pack)
	_, _ = p.compressor.Write(content) // A buffer takes all.
	_ = p.compressor.Close()
	return pack.Bytes()
}

// AsPack returns a record as a pack, if it is one.
func AsPack(payload []byte) (Pack, bool) {
	if KindOf(payload) != KindPack || len(payload) < PackAcks {
		return nil, false
	}
	count := int(payload[packCount])
	return payload, count <= MaxPacked && len(payload) >= PackAcks+count
}

// Size returns the most bytes that [Pack.Unpack] returns.
func (p Pack) Size() int64 { return int64(le.Uint32(p[packSize:])) }

// Unpack returns the payloads.
func (p Pack) Unpack() (payloads [][]byte, err error) {
	count := int(p[packCount])
	decompressor, err := zlib.NewReader(bytes.NewReader(p[PackAcks+count:]))
	if err != nil {
		return nil, err
	}
	// No line's code is more than three times as long as the line.
	content, err := io.ReadAll(io.LimitReader(decompressor, 4*p.Size()+MaxPacked+1))
	if err != nil {
		return nil, err
	}
	u := unpacker{rest: content, room: p.Size()}
	for range count {
		payload, isWhole := u.payload()
		if !isWhole {
			return nil, errShort
		}
		payloads = append(payloads, payload)
	}
	return payloads, nil
}

// An unpacker reads a pack's content, and trusts no byte of it.
type unpacker struct {
	rest []byte
	// lines are the new lines so far.
	lines [][]byte
	// room is how many more bytes the payloads may have.
	room int64
}

func (u *unpacker) payload() (payload []byte, isWhole bool) {
	for {
		code, size := binary.Uvarint(u.rest)
		if size <= 0 {
			return nil, false
		}
		u.rest = u.rest[size:]
		var line []byte
		switch n, isNew := code/2, code%2 == 0; {
		case code == endOfPayload:
			return payload, true
		case isNew && n <= uint64(len(u.rest)):
			line, u.rest = u.rest[:n], u.rest[n:]
			u.lines = append(u.lines, line)
		case !isNew && n < uint64(len(u.lines)):
			line = u.lines[n]
		default:
			return nil, false
		}
		u.room -= int64(len(line))
		if u.room < 0 {
			return nil, false
		}
		payload = append(payload, line...)
	}
}
