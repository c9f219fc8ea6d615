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

// trialBytes is enough to fill the default MaxBytes at the default MaxExpansion.
const trialBytes = 41 << 20

// Trial gives the start of r to try, and returns a reader of all of r. It is for
// zstd, which may expand so far that a small input would be parsed for minutes
// before it reached a limit: unpacking alone finds that out much sooner.
func Trial(r io.Reader, try func(start io.Reader) error) (io.Reader, error) {
	var start bytes.Buffer
	err := try(io.TeeReader(io.LimitReader(r, trialBytes), &start))
	return io.MultiReader(&start, r), err
}
