package ring

import (
	"encoding/binary"
	"hash/crc32"
)

// Magic starts every block, and so every recording.
const Magic = "\x89SPANMK\n"

// Version is the version of the format that this package writes.
const Version = 2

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
	// KindChunk holds records of the ring, or cells while it is lent.
	KindChunk
	// KindCells holds the open region of a mapped file.
	KindCells
	// KindOpen holds the open records of a snapshot.
	KindOpen
	// KindCrash comes before the report of a crash: see [Crash].
	KindCrash
)

// The offsets of a block header's fields. The fields before atUsed never change,
// and have a checksum of their own.
const (
	atVersion        = 8
	atKind           = 10
	atExtent         = 12 // The size of the whole block.
	atRun            = 16
	atAckBytes       = 24 // The size of the ackBitmaps.
	atHeaderChecksum = 28
	atUsed           = 32 // How many bytes of the body count.
	atChecksum       = 36 // Zero until the block is sealed.
	atSequence       = 40
	headerSize       = 48
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// storeWhole writes a word that makes other bytes of a mapped file count. A kill must not tear it, and
// the race detector's checks would split it into a store for each byte.
//
//go:norace
func storeWhole(b []byte, word uint32) { le.PutUint32(b, word) }

// storeWhole64 is storeWhole for eight bytes.
//
//go:norace
func storeWhole64(b []byte, word uint64) { le.PutUint64(b, word) }

// A block is a header and a body. A chunk of a live buffer also ends in ackBitmaps.
type block []byte

// newBlock writes an empty block's header over the start of mem. It relies on
// zeros in the fields that it does not set.
func newBlock(mem []byte, kind Kind, run uint64, ackBytes int) block {
	copy(mem, Magic)
	le.PutUint16(mem[atVersion:], Version)
	mem[atKind] = byte(kind)
	le.PutUint32(mem[atExtent:], uint32(len(mem)))
	le.PutUint64(mem[atRun:], run)
	le.PutUint32(mem[atAckBytes:], uint32(ackBytes))
	le.PutUint32(mem[atHeaderChecksum:], block(mem).headerChecksum())
	return mem
}

// appendBlock appends a sealed block that is just large enough for body.
func appendBlock(dst []byte, kind Kind, run, sequence uint64, body []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, headerSize)...)
	dst = append(dst, body...)
	b := newBlock(dst[start:], kind, run, 0)
	le.PutUint64(b[atSequence:], sequence)
	b.setUsed(len(body))
	b.seal()
	return dst
}

func (b block) used() int     { return int(le.Uint32(b[atUsed:])) }
func (b block) setUsed(n int) { storeWhole(b[atUsed:], uint32(n)) }
func (b block) bodyEnd() int  { return len(b) - int(le.Uint32(b[atAckBytes:])) }
func (b block) body() []byte  { return b[headerSize:b.bodyEnd()] }

func (b block) acks() ackBitmaps { return ackBitmaps{b[b.bodyEnd():], bitmapSize(len(b))} }

// seal stores the checksum of a block that takes no more records.
func (b block) seal() { storeWhole(b[atChecksum:], b.checksum()) }

func (b block) headerChecksum() uint32 { return crc32.Checksum(b[:atHeaderChecksum], castagnoli) }

// checksum covers the sequence number and the used part of the body. It is never
// zero, which stands for a block that is not sealed.
func (b block) checksum() uint32 {
	covered := b[atSequence : headerSize+b.used()]
	return max(crc32.Checksum(covered, castagnoli), 1)
}
