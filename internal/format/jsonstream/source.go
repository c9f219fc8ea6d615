package jsonstream

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/logscan"
)

const space = " \t\r\n"

// readSize bounds what the decoder holds unread, which is searched to tell a line.
const readSize = 8 << 10

var newline = []byte("\n")

// A source feeds a decoder one record straight from the input. It looks at each
// line that is not indented before it hands that over. So when a record is cut,
// the next is still unread, and other output can come between a record's lines.
type source struct {
	*window
	limits format.Limits
	dec    *jsontext.Decoder
	finder *logscan.Finder
	// err ends the reading for good.
	err error
	// oneALine says that the last record took one line.
	oneALine bool

	progress
}

// progress is what a source knows of the record that it is in.
type progress struct {
	// floor is the offset of the record, or of the end of the last line of other output in it.
	floor int64
	// end is the position after the last byte handed over.
	end logscan.Position
	// last is that byte, and lastSolid the last that was not white space.
	last, lastSolid byte
	indented        bool
}

// begin starts a record at the window's position.
func (s *source) begin() { s.progress = progress{floor: s.taken, end: s.position()} }

func (s *source) Read(p []byte) (int, error) {
	s.err = s.limits.CheckRecord(int64(len(s.dec.UnreadBuffer())))
	if s.err != nil {
		return 0, s.err
	}
	if s.last == '\n' && !s.passOtherOutput() {
		return 0, io.EOF
	}
	next := s.peek(1)
	if len(next) == 0 {
		s.noteEnd()
		return 0, io.EOF
	}
	next = s.untilMargin(next[:min(len(next), len(p), readSize)])
	s.take(copy(p, next))
	s.end, s.last = s.position(), next[len(next)-1]
	if solid := bytes.TrimRight(next, space); len(solid) > 0 {
		s.lastSolid = solid[len(solid)-1]
	}
	return len(next), nil
}

// noteEnd keeps the error with which the input ended, if it did not just end.
func (s *source) noteEnd() {
	if s.err == nil && !errors.Is(s.window.err, io.EOF) {
		s.err = s.window.err
	}
}

// untilMargin returns text up to the first line that is not indented.
func (s *source) untilMargin(text []byte) []byte {
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], '\n')
		if i < 0 {
			return text
		}
		at += i + 1
		if at == len(text) || !isIndent(text[at]) {
			return text[:at]
		}
		s.indented = true
	}
}

func isIndent(c byte) bool { return c == ' ' || c == '\t' }

// passOtherOutput gives the finder the lines of other output that come next, and
// reports whether the record goes on after them.
func (s *source) passOtherOutput() bool {
	for {
		next := s.peek(lookAhead)
		if len(next) == 0 || strings.IndexByte(space, next[0]) >= 0 {
			s.indented = s.indented || len(next) > 0 && isIndent(next[0])
			return true
		}
		line, after, whole := bytes.Cut(next, newline)
		after = logscan.TrimLeftSpace(after)
		valueMayFollow := strings.IndexByte("[,:", s.lastSolid) >= 0
		isLastValue := valueMayFollow && len(after) > 0 && strings.IndexByte(",]}", after[0]) >= 0
		isPretty := s.indented || s.lastSolid == '{'
		if !whole || !isPretty || isLastValue || logscan.LooksLikePart(line) {
			if next[0] == '{' {
				return valueMayFollow && !s.oneALine
			}
			return isPretty || isLastValue || !s.oneALine || logscan.LooksLikePart(line)
		}
		s.finder.Line(line, s.position())
		s.take(len(line) + 1)
		s.floor = s.taken
		if s.finder.Ready() || s.finder.Waiting() {
			return false
		}
	}
}

// finish gives back to the window what the decoder has not used.
func (s *source) finish(broken bool) {
	s.giveBack(min(len(s.dec.UnreadBuffer()), int(s.taken-s.floor)))
	if broken {
		resume := logscan.ResumeAt(s.buf, s.at)
		s.giveBack(min(s.at-resume, max(int(s.taken-s.floor)-1, 0)))
	}
}

func (s *source) offset() int64 { return s.end.Offset - int64(len(s.dec.UnreadBuffer())) }

// line returns the line of the last token.
func (s *source) line() int64 {
	return s.end.Line - int64(bytes.Count(s.dec.UnreadBuffer(), newline))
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
	next := s.peek(n)
	return slices.Concat(rest, next[:min(n, len(next))])
}
