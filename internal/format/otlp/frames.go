package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// prefixBytes is the size of the big-endian length before a frame.
const prefixBytes = 4

// startsFrame reports whether b starts a frame, of any kind of content.
func startsFrame(b []byte) bool {
	if len(b) <= prefixBytes {
		return false
	}
	size := uint64(binary.BigEndian.Uint32(b))
	b = b[prefixBytes:]
	b = b[:min(size, uint64(len(b)))]
	if format.IsZstd(b) {
		return true
	}
	if bytes.HasPrefix(b, []byte(`{"resource`)) {
		// Four bytes of text before JSON would be a length of over 128 MiB.
		return size < '\t'<<24
	}
	_, first, _ := wire.Head(b)
	return first < size && startsRequest(b)
}

// A frameReader reads the frames of one input.
type frameReader struct {
	*reader
	src    *bufio.Reader
	offset int64

	request  *bufio.Reader
	zstd     *zstd.Decoder
	content  bytes.Buffer
	unpacked int64
	tried    bool
}

func (r *reader) readFrames(src *bufio.Reader) error {
	decoder, err := r.limits.NewZstd(nil)
	if err != nil {
		return err
	}
	defer decoder.Close()
	f := frameReader{reader: r, src: src, request: bufio.NewReader(nil), zstd: decoder}
	return f.each(f.frame)
}

// each calls take at the content of each frame, which take must consume.
func (f *frameReader) each(take func(size int64) error) error {
	for {
		size, err := f.seek()
		if size == 0 || err != nil {
			return err
		}
		if err := take(size); err != nil {
			return err
		}
	}
}

// try only unpacks the frames at the start of what is left, to see if they
// break a limit. The first has that size.
func (f *frameReader) try(size int64) error {
	all, err := format.Trial(f.src, func(start io.Reader) error {
		trial := frameReader{
			reader: &reader{limits: f.limits, sink: unheard{}},
			src:    bufio.NewReaderSize(start, headBytes),
			offset: f.offset,
			zstd:   f.zstd,
		}
		pass := func(size int64) error { return trial.open(size, func(io.Reader, []byte) error { return nil }) }
		if err := pass(size); err != nil {
			return err
		}
		return trial.each(pass)
	})
	f.src, f.tried = bufio.NewReaderSize(all, headBytes), true
	return err
}

// seek moves to the content of the next frame and returns its size, or 0.
func (f *frameReader) seek() (int64, error) {
	const look = 4 << 10
	for from := f.offset; ; {
		next, err := f.src.Peek(look)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		skip := 0
		for ; skip < min(len(next), look/2); skip++ {
			// Among junk, only a frame of a usual size is believed.
			amongJunk := f.offset+int64(skip) > from
			if (!amongJunk || next[skip] == 0) && startsFrame(next[skip:]) {
				break
			}
		}
		f.discard(skip)
		if skip == look/2 {
			continue
		}
		if f.offset > from {
			f.damagef(from, "want a frame, found %d bytes that are cut short or damaged", f.offset-from)
		}
		if skip == len(next) {
			return 0, nil
		}
		size := binary.BigEndian.Uint32(next[skip:])
		f.discard(prefixBytes)
		return int64(size), nil
	}
}

func (f *frameReader) discard(buffered int) {
	_, _ = f.src.Discard(buffered)
	f.offset += int64(buffered)
}

func (f *frameReader) frame(size int64) error {
	if head, _ := f.src.Peek(prefixBytes); format.IsZstd(head) && !f.tried {
		if err := f.try(size); err != nil {
			return err
		}
	}
	return f.open(size, func(content io.Reader, head []byte) error {
		if bytes.HasPrefix(head, []byte("{")) {
			return f.readJSON(content, shifted{f.sink, f.offset})
		}
		f.request.Reset(content)
		return f.readRequest(f.request, f.offset)
	})
}

// open consumes a frame, and gives parse its content and the first bytes of that.
func (f *frameReader) open(size int64, parse func(content io.Reader, head []byte) error) error {
	head, _ := f.src.Peek(prefixBytes) // seek has seen them.
	frame := &io.LimitedReader{R: f.src, N: size}
	var content io.Reader = frame
	if format.IsZstd(head) {
		if err := f.unpack(frame, size); err != nil {
			return err
		}
		content, head = &f.content, f.content.Bytes()
	}
	if err := parse(content, head); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, frame); err != nil {
		return err
	}
	if frame.N > 0 {
		f.damagef(f.offset-prefixBytes, "the last frame is cut short: it has %d of %d bytes", size-frame.N, size)
	}
	f.offset += size - frame.N
	return nil
}

// unpack decompresses a frame into f.content.
func (f *frameReader) unpack(frame *io.LimitedReader, size int64) error {
	const step = 1 << 20
	f.content.Reset()
	err := f.zstd.Reset(frame)
	for err == nil {
		var n int64
		n, err = io.CopyN(&f.content, f.zstd, step)
		f.unpacked += n
		soFar := format.Expansion{Packed: f.offset + size - frame.N, Unpacked: f.unpacked, Zstd: true}
		if err := f.limits.CheckExpansion(soFar); err != nil {
			return err
		}
		if err := f.limits.CheckRecord(int64(f.content.Len())); err != nil {
			return err
		}
	}
	// What a cut frame gave is sound. What a corrupt one gave may not be.
	if cut := frame.N > 0 && errors.Is(err, io.ErrUnexpectedEOF); !cut && !errors.Is(err, io.EOF) {
		f.content.Reset()
		f.damagef(f.offset-prefixBytes, "skipped a frame that cannot be decompressed: %v", err)
	}
	return nil
}

// unheard is the sink of a trial, which yields nothing and whose warnings come again.
type unheard struct{ format.Sink }

func (unheard) Warn(format.Warning) {}

// shifted makes the offsets in a frame's warnings count from the input's start.
type shifted struct {
	format.Sink
	by int64
}

func (s shifted) Warn(w format.Warning) {
	w.Offset += s.by
	s.Sink.Warn(w)
}
