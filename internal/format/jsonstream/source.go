package jsonstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
)

const space = " \t\r\n"

// readSize bounds what the decoder holds unread, which is searched to tell a line.
const readSize = 8 << 10

var newline = []byte("\n")

// A source feeds a decoder, and never reads across the start of a line that
// opens with a brace. So when a record is broken, the next is still unread.
type source struct {
	r      *bufio.Reader
	limits format.Limits
	dec    *jsontext.Decoder
	// err ends the reading for good.
	err error
	// oneALine says that the last value took one line.
	oneALine bool

	read, lines int64 // The bytes and newlines taken from r.
	last        byte  // The last byte taken.
	lastSolid   byte  // The last that was not white space.
}

func newSource(r io.Reader, limits format.Limits, dec *jsontext.Decoder) *source {
	return &source{r: bufio.NewReaderSize(r, 32<<10), limits: limits, dec: dec}
}

func (s *source) Read(p []byte) (int, error) {
	s.err = s.limits.CheckRecord(int64(len(s.dec.UnreadBuffer())))
	if s.err != nil {
		return 0, s.err
	}
	next := s.peek(min(len(p), readSize))
	if len(next) == 0 || s.atRecord(next) && s.dec.StackDepth() > 0 && !s.mayContinue() {
		return 0, io.EOF
	}
	n := copy(p, next)
	s.take(next)
	return n, nil
}

// mayContinue reports whether a brace that opens a line can be part of the
// value before it.
func (s *source) mayContinue() bool {
	return !s.oneALine && (s.lastSolid == '[' || s.lastSolid == ',' || s.lastSolid == ':')
}

func (s *source) atRecord(next []byte) bool { return s.last == '\n' && next[0] == '{' }

// peek returns up to n bytes, which end before the next record.
func (s *source) peek(n int) []byte {
	if _, err := s.r.Peek(1); err != nil {
		if !errors.Is(err, io.EOF) {
			s.err = err
		}
		return nil
	}
	next, _ := s.r.Peek(min(n, s.r.Buffered()))
	if i := bytes.Index(next, []byte("\n{")); i >= 0 {
		return next[:i+1]
	}
	return next
}

func (s *source) take(b []byte) {
	s.read += int64(len(b))
	s.lines += int64(bytes.Count(b, newline))
	s.last = b[len(b)-1]
	if solid := bytes.TrimRight(b, space); len(solid) > 0 {
		s.lastSolid = solid[len(solid)-1]
	}
	_, _ = s.r.Discard(len(b)) // They are buffered.
}

// resume skips to the next record, and reports whether there is one.
func (s *source) resume() bool {
	for {
		next := s.peek(s.r.Size())
		if len(next) == 0 || s.atRecord(next) {
			return len(next) > 0
		}
		s.take(next)
	}
}

func (s *source) offset() int64 { return s.read - int64(len(s.dec.UnreadBuffer())) }

// line returns the line of the last token.
func (s *source) line() int64 {
	return 1 + s.lines - int64(bytes.Count(s.dec.UnreadBuffer(), newline))
}

// unread splits what the decoder holds at the start of its next token.
func (s *source) unread() (gap, rest []byte) {
	held := s.dec.UnreadBuffer()
	rest = bytes.TrimLeft(held, space+",:")
	return held[:len(held)-len(rest)], rest
}

func (s *source) nextToken() (offset, line int64) {
	gap, _ := s.unread()
	return s.offset() + int64(len(gap)), s.line() + int64(bytes.Count(gap, newline))
}

// upcoming returns at least n bytes from the start of the next token, if there are so many.
func (s *source) upcoming(n int) []byte {
	_, rest := s.unread()
	if len(rest) >= n {
		return rest[:n]
	}
	return slices.Concat(rest, s.peek(n))
}
