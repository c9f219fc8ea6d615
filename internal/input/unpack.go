package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/spanmark/spanmark/internal/format"
)

// A source reads an input as it is stored.
type source struct {
	f        *File
	r        io.Reader
	progress func(int)
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	if s.progress != nil {
		s.progress(n)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.f.fault = err
	}
	return n, err
}

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

// maxLayers allows for a compressed file that a server compressed again.
const maxLayers = 2

func (f *File) unpack(src io.Reader) (io.Reader, error) {
	// The count is taken after the large buffer, so that it is close to what
	// the decompressor has used.
	packed := &counter{r: bufio.NewReaderSize(src, 256<<10)}
	g := &guard{f: f, r: packed, packed: packed}
	for range maxLayers {
		layer := bufio.NewReader(g.r)
		g.r = layer
		magic, _ := layer.Peek(4) // Reading on meets any error again.
		switch {
		case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
			f.Compression = append(f.Compression, "gzip")
			z, err := gzip.NewReader(layer)
			if err != nil {
				return nil, errors.New(breakage("gzip", err))
			}
			g.r = z
		case format.IsZstd(magic):
			f.Compression = append(f.Compression, "zstd")
			z, err := f.Options.NewZstd(layer)
			if err != nil {
				return nil, err
			}
			f.closers = append(f.closers, z.Close)
			g.r = z
		default:
			return g, nil
		}
	}
	return g, nil
}

// tryZstd returns the limit that the start of an input breaks, if it is zstd.
// Damage is left for the reading proper to meet.
func (f *File) tryZstd(start io.Reader) error {
	trial := &File{Options: f.Options, ctx: f.ctx}
	defer trial.Close()
	if unpacked, err := trial.unpack(start); err == nil && slices.Contains(trial.Compression, "zstd") {
		_, _ = io.Copy(io.Discard, unpacked) // An error is in trial.fault.
	}
	return trial.fault
}

func breakage(compression string, err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Sprintf("the %s data is cut short", compression)
	}
	return fmt.Sprintf("the %s data is damaged: %v", compression, err)
}

// A guard holds unpacked bytes to the limits. Broken compression becomes the
// end of the input, so that a format's reader keeps what came before.
type guard struct {
	f        *File
	r        io.Reader
	packed   *counter
	unpacked int64
	held     [][]byte
	err      error
}

func (g *guard) Read(p []byte) (int, error) {
	if len(g.held) == 0 {
		n := g.fill(p)
		// Bytes that expand like a bomb wait until that is settled. Unpacking
		// them is quick, where parsing them might not be.
		for g.err == nil && g.f.Options.Suspect(g.expansion()) {
			more := make([]byte, 32<<10)
			g.held = append(g.held, more[:g.fill(more)])
		}
		if g.f.fault != nil {
			return 0, g.f.fault
		}
		if len(g.held) > 0 {
			return n, nil
		}
		return n, g.err
	}
	n := copy(p, g.held[0])
	if g.held[0] = g.held[0][n:]; len(g.held[0]) == 0 {
		g.held[0], g.held = nil, g.held[1:]
	}
	return n, nil
}

func (g *guard) expansion() format.Expansion {
	return format.Expansion{Packed: g.packed.n, Unpacked: g.unpacked, Zstd: slices.Contains(g.f.Compression, "zstd")}
}

// fill reads until p is full or the input ends, and notes why it ended.
func (g *guard) fill(p []byte) (n int) {
	if g.err != nil {
		return 0
	}
	for n < len(p) && g.err == nil {
		var got int
		got, g.err = g.r.Read(p[n:])
		n += got
	}
	g.unpacked += int64(n)
	f := g.f
	if f.fault == nil {
		f.fault = f.ctx.Err()
	}
	if f.fault == nil {
		f.fault = f.Options.CheckExpansion(g.expansion())
	}
	if errors.Is(g.err, zstd.ErrWindowSizeExceeded) || errors.Is(g.err, zstd.ErrDecoderSizeExceeded) {
		f.fault = &format.LimitError{
			What:    "the size in bytes of the zstd window",
			Max:     f.Options.MaxRecordBytes,
			Setting: format.SettingMaxRecordBytes,
		}
	}
	switch {
	case f.fault != nil:
		g.err, g.held = f.fault, nil
	case g.err != nil && !errors.Is(g.err, io.EOF):
		f.damage = new(format.Damaged(g.unpacked, breakage(f.Compression[0], g.err)))
		g.err = io.EOF
	}
	return n
}
