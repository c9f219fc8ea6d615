package format

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zstd"
)

// IsZstd reports whether head starts a Zstandard frame.
func IsZstd(head []byte) bool { return bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) }

// NewZstd returns a decoder that holds no more than a record, and reads r only
// while it is being read.
func (l Limits) NewZstd(r io.Reader) (*zstd.Decoder, error) {
	const usualWindow, largestWindow = 8 << 20, 1 << 31
	window := min(max(l.MaxRecordBytes, usualWindow), largestWindow)
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
}
