package ring

import (
	"encoding/binary"
	"hash/crc32"
)

// Magic starts every block, and so every recording.
const Magic = "\x89SPANMK\n"

// Version is the version of the format that this package writes.
const Version = 1

// A Kind says what a block holds.
type Kind uint8

// The kinds of block.
const (
	// KindStatus holds two copies of the [Status].
	KindStatus Kind = iota + 1
	// KindDictionary holds blocks of KindDefinitions.
	KindDictionary
	// KindDefinitions holds records that others refer to.
	KindDefinitions
	// KindChunk holds records of the ring.
	KindChunk
	// KindCells holds the open region of a mapped file.
	KindCells
	// KindOpen holds the open records of a snapshot.
	KindOpen
)

// The offsets of a block header's fields. Those before atUsed never change.
const (
	atVersion   = 8
	atKind      = 10
	atExtent    = 12
	atRun       = 16
	atAckBytes  = 24
	atHeaderSum = 28
	atUsed      = 32
	atSum       = 36
	atSequence  = 40
	headerSize  = 48
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A block is a header, a body, and for a chunk of a live buffer one
// acknowledgement bit for each minRecord bytes of the body.
type block []byte

// newBlock writes an empty block's header over the start of mem.
func newBlock(mem []byte, kind Kind, run uint64, ackBytes int) block {
	copy(mem, Magic)
	le.PutUint16(mem[atVersion:], Version)
	mem[atKind] = byte(kind)
	le.PutUint32(mem[atExtent:], uint32(len(mem)))
	le.PutUint64(mem[atRun:], run)
	le.PutUint32(mem[atAckBytes:], uint32(ackBytes))
	le.PutUint32(mem[atHeaderSum:], block(mem).headerSum())
	return mem
}

// appendBlock appends a sealed block that is just large enough for body.
func appendBlock(dst []byte, kind Kind, run, sequence uint64, body []byte) []byte {
	start := len(dst)
	dst = append(append(dst, make([]byte, headerSize)...), body...)
	b := newBlock(dst[start:], kind, run, 0)
	le.PutUint64(b[atSequence:], sequence)
	b.setUsed(len(body))
	b.seal()
	return dst
}

func (b block) field(at int) int  { return int(le.Uint32(b[at:])) }
func (b block) setUsed(n int)     { le.PutUint32(b[atUsed:], uint32(n)) }
func (b block) body() []byte      { return b[headerSize : len(b)-b.field(atAckBytes)] }
func (b block) acks() acks        { return acks(b[len(b)-b.field(atAckBytes):]) }
func (b block) headerSum() uint32 { return crc32.Checksum(b[:atHeaderSum], castagnoli) }
func (b block) seal()             { le.PutUint32(b[atSum:], b.sum()) }

// sum covers the sequence number and the used part of the body. It is never
// zero, which stands for a block that is not sealed.
func (b block) sum() uint32 {
	return max(crc32.Checksum(b[atSequence:headerSize+b.field(atUsed)], castagnoli), 1)
}

// acks says which records of a chunk the backend has acknowledged.
type acks []byte

func (a acks) set(offset uint32) { a[offset/minRecord/8] |= 1 << (offset / minRecord % 8) }

func (a acks) has(offset uint32) bool {
	i := int(offset / minRecord / 8)
	return i < len(a) && a[i]&(1<<(offset/minRecord%8)) != 0
}
