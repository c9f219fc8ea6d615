package jsonstream

import (
	"bytes"
	"io"

	"github.com/spanmark/spanmark/internal/format/logscan"
)

const (
	windowSize = 64 << 10
	// lookAhead is how far a record or a line is looked at before it is taken.
	lookAhead = 16 << 10
	// lookBack is how many bytes can be given back: all that a decoder has read
	// past the end of a value, and the start of a broken one.
	lookBack = readSize + 64
)

// A window is a buffered reader that counts lines, and can go back a little.
type window struct {
	r io.Reader
	// err is why r gave no more, which is io.EOF at its end.
	err error
	// buf[:at] is taken, and buf[at:] is not.
	buf []byte
	at  int

	taken, newlines int64
}

func newWindow(r io.Reader) *window { return &window{r: r, buf: make([]byte, 0, windowSize)} }

// peek returns the bytes that follow: at least n, up to [lookAhead], unless the input ends.
func (w *window) peek(n int) []byte {
	if len(w.buf)-w.at < n && w.err == nil {
		w.fill(n)
	}
	return w.buf[w.at:]
}

func (w *window) fill(n int) {
	if cap(w.buf)-w.at < 2*lookAhead {
		w.buf = w.buf[:copy(w.buf, w.buf[w.at-lookBack:])]
		w.at = lookBack
	}
	for len(w.buf)-w.at < n && w.err == nil {
		var got int
		got, w.err = w.r.Read(w.buf[len(w.buf):cap(w.buf)])
		w.buf = w.buf[:len(w.buf)+got]
	}
}

// take passes over n bytes that peek has returned.
func (w *window) take(n int) {
	w.newlines += int64(bytes.Count(w.buf[w.at:w.at+n], newline))
	w.taken += int64(n)
	w.at += n
}

// giveBack undoes the taking of n bytes, or of as many as are still held.
func (w *window) giveBack(n int) {
	n = min(n, w.at)
	w.at -= n
	w.taken -= int64(n)
	w.newlines -= int64(bytes.Count(w.buf[w.at:w.at+n], newline))
}

// giveBackIndent undoes the taking of the spaces and tabs that were taken last.
func (w *window) giveBackIndent() {
	n := 0
	for n < w.at && isIndent(w.buf[w.at-1-n]) {
		n++
	}
	if n > 0 {
		w.giveBack(n)
	}
}

func (w *window) position() logscan.Position {
	return logscan.Position{Offset: w.taken, Line: w.newlines + 1}
}

// takePiece takes the rest of a line, or as much of it as is held. The bytes
// are valid until the next peek.
func (w *window) takePiece() (piece []byte, endsLine bool) {
	piece = w.peek(lookAhead)
	end := bytes.IndexByte(piece, '\n')
	if end >= 0 {
		piece = piece[:end+1]
	}
	w.take(len(piece))
	return piece, end >= 0 || w.err != nil
}

// skipSpace takes white space.
func (w *window) skipSpace() {
	for {
		next := w.peek(1)
		rest := logscan.TrimLeftSpace(next)
		if len(rest) < len(next) {
			w.take(len(next) - len(rest))
		}
		if len(rest) > 0 || len(next) == 0 {
			return
		}
	}
}
