package logscan

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	space = " \t\r\n"
	// maxDepth is the nesting past which JSON in a log counts as broken.
	maxDepth = 1024
	// leastSpanBytes is less than the tokens of any span take.
	leastSpanBytes = 32
	// mostOwnMembers is more than any format gives an object, so more are items, such as attributes.
	mostOwnMembers = 1000
)

// A syntax follows one JSON value as its lines arrive. A copy of it can try a
// line and be thrown away, which a decoder cannot. It does not look inside
// strings: the decoder that reads a record does.
type syntax struct {
	depth int
	want  expectation
	// objects has a bit for each open level, set for an object and clear for an array.
	objects [maxDepth / 64]uint64
	// shortElements counts the last elements of arrays that were all too short to be
	// spans, so they are items of one. elementBytes is the size of the element so far.
	shortElements, elementBytes int
	// members counts those of each open object among the outermost levels, less the first.
	// mostMembers is the highest of those counts so far.
	members     [8]uint32
	mostMembers uint32
}

type expectation uint8

const (
	wantValue expectation = iota
	wantFirstValue
	wantName
	wantFirstName
	wantColon
	wantComma
)

// A token is a part of a text. Names and strings include their quotes.
type token struct {
	kind       tokenKind
	start, end int
}

type tokenKind uint8

const (
	// tokenEnd says that the text ran out between two tokens.
	tokenEnd tokenKind = iota
	// tokenBad is what cannot come next, or a string that does not end.
	tokenBad
	tokenObject
	tokenArray
	tokenClose
	tokenName
	tokenString
	tokenScalar
	// tokenNonFinite is NaN or an infinity without quotes, as Python writes them.
	tokenNonFinite
	// tokenTooMany says that [syntax.follow] has stopped at its bound.
	tokenTooMany
)

func (t token) stops() bool { return t.kind == tokenEnd || t.kind == tokenBad }

func (t token) opens() bool { return t.kind == tokenObject || t.kind == tokenArray }

// content returns a name or a string without its quotes, and still escaped.
func (t token) content(text []byte) []byte { return text[t.start+1 : t.end-1] }

// follow takes tokens until the value closes, the text stops, or more than most
// short elements, or members of one object, have come in a row. It returns the last token.
func (s *syntax) follow(text []byte, at, most int) token {
	for {
		t := s.next(text, at)
		if t.stops() || s.depth == 0 {
			return t
		}
		if s.shortElements > most || int(s.mostMembers) > max(most, mostOwnMembers) {
			return token{tokenTooMany, t.end, t.end}
		}
		s.elementBytes += t.end - t.start
		at = t.end
	}
}

// next takes the first token from at on, and the punctuation before it.
func (s *syntax) next(text []byte, at int) token {
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case isSpace(c):
		case c == ':' && s.want == wantColon:
			s.want = wantValue
		case c == ',' && s.want == wantComma && s.inObject():
			s.want = wantName
			s.countMember()
		case c == ',' && s.want == wantComma:
			s.want = wantValue
			s.shortElements++
			if s.elementBytes >= leastSpanBytes {
				s.shortElements = 0
			}
			s.elementBytes = 0
		default:
			kind, size := s.take(text[at:])
			return token{kind, at, at + size}
		}
	}
	return token{tokenEnd, at, at}
}

func (s *syntax) countMember() {
	if level := s.depth - 1; level < len(s.members) {
		s.members[level]++
		s.mostMembers = max(s.mostMembers, s.members[level])
	}
}

// take takes the token that text starts with.
func (s *syntax) take(text []byte) (kind tokenKind, size int) {
	c := text[0]
	switch {
	case c == '}' || c == ']':
		mayClose := s.want == wantComma || s.want == wantFirstName || s.want == wantFirstValue
		if !mayClose || s.depth == 0 || s.inObject() != (c == '}') {
			return tokenBad, 0
		}
		s.depth--
		s.want = wantComma
		return tokenClose, 1
	case c == '"' && (s.want == wantName || s.want == wantFirstName):
		return s.takeString(text, tokenName, wantColon)
	case s.want != wantValue && s.want != wantFirstValue:
		return tokenBad, 0
	case c == '"':
		return s.takeString(text, tokenString, wantComma)
	case c == '{' || c == '[':
		return s.open(c == '{'), 1
	}
	for size < len(text) && isWordByte(text[size]) {
		size++
	}
	s.want = wantComma
	return kindOfWord(text[:size]), size
}

func (s *syntax) takeString(text []byte, kind tokenKind, then expectation) (tokenKind, int) {
	end := closingQuote(text[1:])
	if end < 0 {
		return tokenBad, 0
	}
	s.want = then
	return kind, end + len(`""`)
}

func (s *syntax) open(object bool) tokenKind {
	if s.depth == maxDepth {
		return tokenBad
	}
	word, bit := &s.objects[s.depth/64], uint64(1)<<(s.depth%64)
	if s.depth < len(s.members) {
		s.members[s.depth] = 0
	}
	s.depth++
	if object {
		*word |= bit
		s.want = wantFirstName
		return tokenObject
	}
	*word &^= bit
	s.want = wantFirstValue
	return tokenArray
}

func (s *syntax) inObject() bool {
	level := s.depth - 1
	return level >= 0 && s.objects[level/64]&(1<<(level%64)) != 0
}

// skipContent returns the index of the bracket that closes the object or array whose content
// starts at an index, or else the length of text. It checks no syntax, and so is quick.
func skipContent(text []byte, at int) int {
	for depth := 1; at < len(text); at++ {
		switch text[at] {
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at
			}
		case '"':
			size := closingQuote(text[at+1:])
			if size < 0 {
				return len(text)
			}
			at += 1 + size
		}
	}
	return len(text)
}

// closingQuote returns the index of the first quote that is not escaped, or -1.
func closingQuote(text []byte) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(text[at:], '"')
		if i < 0 {
			return -1
		}
		at += i
		backslashes := 0
		for backslashes < at && text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

func kindOfWord(word []byte) tokenKind {
	switch string(word) {
	case "":
		return tokenBad
	case "true", "false", "null":
		return tokenScalar
	case "NaN", "Infinity", "-Infinity":
		return tokenNonFinite
	}
	if countDigits(word) == len(word) || !isLetter(word[0]) && jsontext.Value(word).IsValid() {
		return tokenScalar
	}
	return tokenBad
}

// quoteNonFinite returns a record with each bare NaN and infinity in quotes.
func quoteNonFinite(record []byte) []byte {
	if !bytes.Contains(record, []byte("NaN")) && !bytes.Contains(record, []byte("Infinity")) {
		return record
	}
	var s syntax
	var quoted []byte
	copied := 0
	for t := s.next(record, 0); !t.stops(); t = s.next(record, t.end) {
		if t.kind == tokenNonFinite {
			quoted = append(quoted, record[copied:t.start]...)
			quoted, _ = jsontext.AppendQuote(quoted, record[t.start:t.end]) // It is ASCII.
			copied = t.end
		}
	}
	return append(quoted, record[copied:]...)
}

func countDigits(text []byte) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// TrimLeftSpace returns text without JSON's white space at its start. It is for each line and
// record, and so does without the table that [bytes.TrimLeft] makes in each call.
func TrimLeftSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }

func isWordByte(c byte) bool { return isDigit(c) || isLetter(c) || c == '-' || c == '+' || c == '.' }
