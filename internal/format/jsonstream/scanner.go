package jsonstream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/logscan"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Scanner finds the records of an input. One that starts a line, and shows its
// form early, is decoded straight from the input, however large it is. All other
// lines go to a [logscan.Finder], which holds a record until it is whole.
type Scanner struct {
	forms   []logscan.Form
	catalog *logscan.Catalog
	src     source
	d       Decoder

	// upNext is the record that [Scanner.Peek] has found.
	upNext *record
	// afterBreak says that the window is on the line where a record broke.
	afterBreak bool
	ended      bool
	sawBroken  bool
	// longLine is room for a line that the window cannot hold.
	longLine []byte
}

// A record is one that the finder gave or, if direct is set, the one at the window's position.
type record struct {
	logscan.Record
	direct bool
}

// NewScanner returns a scanner for records of the given forms. Without any,
// each object or array that starts a line is a record of form 0.
func NewScanner(r io.Reader, limits format.Limits, forms ...logscan.Form) *Scanner {
	s := &Scanner{forms: forms, catalog: logscan.NewCatalog(forms)}
	s.src = source{window: newWindow(r), limits: limits, dec: &s.d.dec, finder: logscan.NewFinder(s.catalog)}
	s.src.finder.MaxItems = limits.ItemLimit()
	s.d.limits, s.d.src = limits, &s.src
	return s
}

// ShowOther sets [logscan.Finder.Other] and [logscan.Finder.OtherValue].
func (s *Scanner) ShowOther(seeText, seeValue func(text []byte)) {
	s.src.finder.Other, s.src.finder.OtherValue = seeText, seeValue
}

// SawBroken reports whether a record so far was cut short or broken.
func (s *Scanner) SawBroken() bool { return s.sawBroken }

// Peek reads up to the next record and returns its form. The error is io.EOF if there is none.
func (s *Scanner) Peek() (form int, err error) {
	for s.upNext == nil {
		found, ok := s.src.finder.Next()
		switch {
		case s.src.err != nil:
			return 0, s.src.err
		case s.src.finder.TooManyItems():
			return 0, s.src.limits.CheckItems(s.src.finder.MaxItems + 1)
		case ok:
			s.upNext = &record{Record: found}
		case s.ended:
			return 0, io.EOF
		default:
			s.advance()
		}
	}
	return s.upNext.Form, nil
}

// advance finds a record at the window's position, or else gives the finder a line.
func (s *Scanner) advance() {
	src, finder := &s.src, s.src.finder
	if !s.afterBreak && !finder.Waiting() {
		if form, ok := s.startsRecord(); ok {
			s.upNext = &record{Record: logscan.Record{Form: form}, direct: true}
			return
		}
	}
	if len(src.peek(1)) == 0 {
		src.noteEnd()
		finder.Finish()
		s.ended = true
		return
	}
	src.giveBackIndent()
	at := src.position()
	line := s.takeLine()
	s.afterBreak = false
	if src.err == nil {
		finder.Line(line, at)
		src.err = cmp.Or(src.limits.CheckRecord(finder.Held()), src.limits.CheckEmptyItems(finder.LoneBraces()))
	}
}

// startsRecord skips what may lie between records, and reports whether one
// follows that can be decoded as it is.
func (s *Scanner) startsRecord() (form int, ok bool) {
	src := &s.src
	src.skipSpace()
	head := src.peek(lookAhead)
	if rest, isNull := bytes.CutPrefix(head, []byte("null")); isNull && (len(rest) == 0 || rest[0] <= ' ') {
		src.take(len("null"))
		src.skipSpace()
		head = src.peek(lookAhead)
	}
	if len(s.forms) == 0 {
		return 0, len(head) > 0 && (head[0] == '{' || head[0] == '[')
	}
	form, ok = s.catalog.FormOf(head[:min(len(head), lookAhead)])
	return form, ok && !s.forms[form].BareNonFinite
}

// takeLine takes the rest of a line. It leaves out what cannot matter, so that a
// long stretch without a line break need not be held.
func (s *Scanner) takeLine() []byte {
	// After a break, the rest of a longer line is more of the same document.
	const mostAfterBreak = 1 << 20
	src := &s.src
	piece, ended := src.takePiece()
	if ended {
		return piece
	}
	matters := src.finder.Waiting() || bytes.IndexByte(piece, '{') >= 0
	if !matters {
		piece = piece[:logscan.MaxPrefix]
	}
	line := s.longLine[:0]
	line = append(line, piece...)
	for !ended && src.err == nil {
		piece, ended = src.takePiece()
		matters = matters || bytes.IndexByte(piece, '{') >= 0
		if matters && (!s.afterBreak || len(line) < mostAfterBreak) {
			src.err = src.limits.CheckRecord(int64(len(line) + len(piece)))
			if len(line)+len(piece) > cap(line) { // By itself, append would copy a long line five times over.
				line = slices.Grow(line, len(line)+len(piece))
			}
			line = append(line, piece...)
		}
	}
	s.longLine = line
	return line
}

// Read calls value for each record, with its form. It must consume the record.
func (s *Scanner) Read(sink format.Sink, value func(d *Decoder, form int)) error {
	s.d.sink = sink
	for {
		_, err := s.Peek()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		r := s.upNext
		s.upNext = nil
		if err := s.decode(r, value); err != nil {
			return err
		}
	}
	if n := s.src.finder.OtherLines(); n > 0 {
		sink.Warn(format.Note("skipped " + termtext.Count(n, "line") + " of other output"))
	}
	return nil
}

func (s *Scanner) decode(r *record, value func(*Decoder, int)) error {
	d, src := &s.d, &s.src
	switch {
	case r.direct:
		return s.decodeDirect(r.Form, value)
	case r.JSON == nil:
		s.sawBroken = true
		const message = "line %d: skipped the remains of a record that is cut short or broken"
		d.sink.Warn(format.Damaged(r.Offset, fmt.Sprintf(message, r.Line)))
		return nil
	}
	if err := src.limits.CheckRecord(int64(len(r.JSON))); err != nil {
		return err
	}
	d.reset(bytes.NewReader(r.JSON))
	d.found = &r.Record
	value(d, r.Form)
	_, err := s.outcome()
	return err
}

func (s *Scanner) decodeDirect(form int, value func(*Decoder, int)) error {
	d, src := &s.d, &s.src
	var head [80]byte
	headSize := copy(head[:], src.peek(len(head)))
	src.begin()
	d.reset(src)
	firstLine := src.end.Line
	value(d, form)
	broken, err := s.outcome()
	if err != nil {
		return err
	}
	lastLine := src.line()
	src.finish(broken)
	src.finder.Bypassed(form, head[:headSize], lastLine, broken)
	switch {
	case !broken:
		src.oneALine = lastLine == firstLine
	case len(s.forms) == 0:
		s.skipToBrace()
	default:
		s.afterBreak = true
	}
	return nil
}

// outcome warns if the record that was just read is broken. An error ends the reading.
func (s *Scanner) outcome() (broken bool, err error) {
	d := &s.d
	_, broken = errors.AsType[*jsontext.SyntacticError](d.err)
	switch {
	case s.src.err != nil:
		return false, s.src.err
	case broken:
		s.sawBroken = true
		d.sink.Warn(d.warning(d.describe()))
		return true, nil
	}
	return false, d.err
}

// skipToBrace skips to the next line that starts with a brace.
func (s *Scanner) skipToBrace() {
	for {
		_, ended := s.src.takePiece()
		if next := s.src.peek(1); len(next) == 0 || ended && next[0] == '{' {
			return
		}
	}
}
