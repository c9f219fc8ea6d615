package logscan

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxWrappers is how many layers are removed from a line. Four are a lot: a
// logger's JSON, in a runtime's line, in a shipper's JSON, in a search result.
const maxWrappers = 6

// unwrap looks for records in a value that is none: in its objects, and in the
// text of its strings. The prefix is that of the value's lines.
func (f *Finder) unwrap(v *value, prefix []byte) {
	if !f.mayMatter(v.text[1:]) && !isDockerPiece(v.text) {
		return
	}
	w := wrapper{value: v, records: f.catalog.nestedRecords(v.text), prefix: prefix}
	var s syntax
	for t := s.next(v.text, 0); !t.stops(); t = s.next(v.text, t.end) {
		switch {
		case len(w.records) > 0 && w.records[0].start == t.start:
			r := w.records[0]
			w.records = w.records[1:]
			record := syntax{}
			whole := record.follow(v.text[:r.end], r.start, math.MaxInt).kind == tokenClose
			f.give(r.form, v.text[r.start:r.end], v, whole)
			if !whole {
				return
			}
			s.depth, s.want, t.end = s.depth-1, wantComma, r.end
		case t.kind == tokenString:
			f.takeString(&w, t)
		default:
			w.pass(t, s.depth)
		}
	}
}

// mayMatter reports whether the inside of a value, or a string, may hold part of a record.
func (f *Finder) mayMatter(text []byte) bool {
	return f.Waiting() || bytes.IndexByte(text, '{') >= 0 || bytes.Contains(text, []byte(`\":`))
}

// isDockerPiece reports whether an object is one of Docker's json-file driver,
// with a text that does not end its line.
func isDockerPiece(object []byte) bool {
	rest, ok := bytes.CutPrefix(object, []byte(`{"log":`))
	if !ok {
		return false
	}
	rest, ok = bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(`"`))
	end := closingQuote(rest)
	if !ok || end < 0 || !bytes.HasPrefix(bytes.TrimLeft(rest[end+1:], ", "), []byte(`"stream"`)) {
		return false
	}
	// The n of a line break follows an odd number of backslashes.
	text, endsInN := bytes.CutSuffix(rest[:end], []byte("n"))
	return !endsInN || (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 0
}

// A wrapper is a value that is being searched.
type wrapper struct {
	*value
	prefix []byte
	// records are those in the value that are still to come.
	records []nestedRecord
	// name is that of the last member.
	name []byte
	// entries are the open ones, outermost first.
	entries []entry
}

// An entry is an object that stands for one line of a log: the whole wrapper,
// or an element of an array in it, as in the answer to a search.
type entry struct {
	start, depth int
	// The rest is set once described is.
	described bool
	source    string
	// partial says that the entry calls its text a piece of a line.
	partial bool
}

// pass notes a token, after which the given number of levels are open.
func (w *wrapper) pass(t token, depth int) {
	switch t.kind {
	case tokenName:
		w.name = t.content(w.text)
	case tokenObject:
		if !bytes.HasSuffix(bytes.TrimRight(w.text[:t.start], space), []byte(":")) {
			w.entries = append(w.entries, entry{start: t.start, depth: depth})
		}
	case tokenClose:
		if last := len(w.entries) - 1; w.entries[last].depth > depth {
			w.entries = w.entries[:last]
		}
	default:
	}
}

// takeString takes the text of a string as lines, if it can matter.
func (f *Finder) takeString(w *wrapper, t token) {
	quoted := w.text[t.start:t.end]
	if w.wrappers >= maxWrappers {
		f.checkOther(quoted, w.origin)
		return
	}
	e := &w.entries[len(w.entries)-1]
	isPiece := t.start < e.start+len(`{"log":  `) && isDockerPiece(w.text[e.start:])
	if !isPiece && !f.mayMatter(quoted) {
		return
	}
	if !e.described {
		e.describe(w.text[e.start:])
		e.source = w.source + strings.Trim(labelOf(w.prefix), "[,") + e.source
	}
	name := string(w.name[:min(len(w.name), MaxPrefix)])
	// Of a string with a bad escape, this leaves the start, so a record in it is cut short.
	text, _ := jsontext.AppendUnquote(nil, quoted)
	partial := isPiece || e.partial && slices.Contains(messageNames, name)
	f.takeWrapped(line{text: text, source: e.source + name, wrappers: w.wrappers, origin: w.origin}, partial)
}

var (
	// messageNames are the members in which those who split lines put the pieces.
	messageNames = []string{"log", "message", "MESSAGE"}
	// writerWords are in the names of the members that say who wrote a line.
	writerWords = []string{"stream", "container", "pod", "host", "source", "service", "unit", "pid", "instance"}
)

// describe reads what the entry at the start of text says of its line.
func (e *entry) describe(text []byte) {
	const maxTokens = 256
	var (
		s      syntax
		name   string
		source strings.Builder
	)
	t := s.next(text, 0)
	for n := 0; n < maxTokens && !t.stops() && s.depth > 0; n++ {
		t = s.next(text, t.end)
		content := bytes.Trim(text[t.start:min(t.end, t.start+MaxPrefix)], `"`)
		switch {
		case t.kind == tokenName:
			name = strings.ToLower(string(content))
		case t.kind != tokenString && t.kind != tokenScalar:
		case name == "_p" || name == "logtag": // Fluent Bit's names for CRI's tag.
			e.partial = string(content) == "P"
		case name == "container_partial_message": // Docker's journald driver.
			e.partial = string(content) == "true"
		case saysWriter(name) && source.Len() < MaxPrefix:
			source.Write(content)
			source.WriteByte(' ')
		}
	}
	e.described, e.source = true, source.String()
}

func saysWriter(name string) bool {
	has := func(word string) bool { return strings.Contains(name, word) }
	return slices.ContainsFunc(writerWords, has) && !has("time") && !has("partial")
}

// takeQuoted takes JSON that starts at an index, inside a string that is itself in
// no JSON: logfmt's, with backslashes, or a CSV field, with doubled quotes. It
// returns how many bytes of the line that took, which is 0 if there is no such JSON.
func (f *Finder) takeQuoted(l line, start int) (size int) {
	text := l.text[start:]
	l.outerCue = l.cueAfter(l.text[:start])
	if l.wrappers >= maxWrappers {
		return 0
	}
	switch inner := bytes.TrimLeft(text[1:], " "); {
	case bytes.HasPrefix(inner, []byte(`\`)):
		l.text, size = logfmtField(text)
	case len(inner) > 2 && bytes.HasPrefix(inner, []byte(`""`)) && isLetter(inner[2]):
		l.text, size = csvField(text)
	default:
		return 0
	}
	l.source += `"`
	f.takeLines(l)
	return size
}
