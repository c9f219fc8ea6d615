package record

import (
	"bytes"
	"compress/zlib"
	"io"
)

// A Pack is a record of KindPack. It holds markers that wait for room in the ring, compressed, so that
// a crash leaves them in the file.
type Pack []byte

const (
	packCount = 1
	packSize  = 2
	// PackAcks is the offset of a byte for each marker, in which a later run notes who has it.
	PackAcks = 6
	// MaxPacked is the most markers in a pack. Their acknowledgements then lie in its first cell.
	MaxPacked = 100
)

// A Packer makes packs. The zero value is ready.
type Packer struct{ compressor *zlib.Writer }

// Pack takes the payloads of at most [MaxPacked] records.
func (p *Packer) Pack(payloads [][]byte) Pack {
	var content []byte
	for _, payload := range payloads {
		content = le.AppendUint32(content, uint32(len(payload)))
		content = append(content, payload...)
	}
	head := make([]byte, PackAcks+len(payloads))
	head[0], head[packCount] = byte(KindPack), byte(len(payloads))
	le.PutUint32(head[packSize:], uint32(len(content)))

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
	// Asking for a byte more reaches the stream's checksum.
	content, err := io.ReadAll(io.LimitReader(decompressor, p.Size()+1))
	if err != nil {
		return nil, err
	}
	r := reader{rest: content}
	for range count {
		payloads = append(payloads, r.text())
	}
	if r.short || int64(len(content)) != p.Size() {
		return nil, errShort
	}
	return payloads, nil
}
