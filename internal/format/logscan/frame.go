package logscan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A frame is what a log puts around each line of a pretty-printed value, besides
// a prefix: the quoting of a field, or a suffix. The value's first two lines show
// it. The zero frame is that of lines that have neither.
type frame struct {
	quoting quoting
	// opens says that each line has a field of its own, which may open with a quote.
	opens bool
	// delimiter ends a field that has no quotes. It is 0 for a line's last field.
	delimiter byte
	// suffix is the [shapeOf] what follows text that is not escaped.
	suffix string
}

// A quoting is how a field spells the quotes in its text.
type quoting uint8

const (
	unescaped   quoting = iota
	backslashed         // as in logfmt
	doubled             // as in CSV
)

var (
	backslashedMember = regexp.MustCompile(`^"(?:\s|\\t)*\\"\w+\\" ?:`)
	doubledMember     = regexp.MustCompile(`^\s*("?)\s*""\w+"" ?:`)
)

// frameFor returns the frame of v, given what its next line has after the prefix.
func (v *value) frameFor(next []byte) frame {
	if !v.loneBrace {
		return v.frame
	}
	start := next[:min(len(next), MaxPrefix)]
	afterField, quoted := bytes.CutPrefix(v.afterBrace, []byte(`"`))
	var delimiter byte
	if len(afterField) > 0 {
		delimiter = afterField[0]
	}
	mayBeQuoted := bytes.IndexByte(start, '"') >= 0
	if mayBeQuoted && backslashedMember.Match(start) {
		return frame{quoting: backslashed, opens: true, delimiter: delimiter}
	}
	if mayBeQuoted {
		if m := doubledMember.FindSubmatch(start); m != nil {
			return frame{quoting: doubled, opens: len(m[1]) > 0, delimiter: delimiter}
		}
	}
	return frame{opens: quoted, suffix: shapeOf(v.afterBrace)}
}

// text returns what a line has inside the frame, given what follows its prefix.
// If the line does not have the frame, it returns that unchanged, and false.
func (fr frame) text(rest []byte) (text []byte, ok bool) {
	text, quoted := rest, false
	if fr.opens {
		text, quoted = bytes.CutPrefix(TrimLeftSpace(rest), []byte(`"`))
	}
	switch {
	case fr.quoting == unescaped:
		if text, ok = cutShape(text, fr.suffix); ok && quoted == fr.opens {
			return text, true
		}
		return rest, false
	case fr.opens && !quoted:
		if end := bytes.IndexByte(text, fr.delimiter); end >= 0 {
			return rest[:len(rest)-len(text)+end], true
		}
		return rest, true
	case fr.quoting == backslashed:
		text, _ = logfmtField(text)
	default:
		text, _ = csvField(text)
	}
	return text, true
}

// logfmtField returns the rest of a quoted field, and how many bytes of text that is.
func logfmtField(text []byte) (field []byte, size int) {
	size = closingQuote(text)
	if size < 0 {
		size = len(text)
	}
	// After a bad escape this leaves the start, so a record is cut short.
	field, _ = jsontext.AppendUnquote(nil, slices.Concat([]byte(`"`), text[:size], []byte(`"`)))
	return field, size
}

// csvField returns the rest of a quoted field, and how many bytes of text that is.
func csvField(text []byte) (field []byte, size int) {
	for ; size < len(text); size++ {
		if text[size] == '"' {
			if !bytes.HasPrefix(text[size:], []byte(`""`)) {
				break
			}
			size++
		}
		field = append(field, text[size])
	}
	return field, size
}

// shapeOf returns what the suffixes of one writer have in common: their punctuation,
// and a 'w' for each word or number. The shape starts at the end of the text.
func shapeOf(suffix []byte) string {
	var shape []byte
	for {
		before, part := cutLastPart(suffix)
		if part == 0 {
			return string(shape)
		}
		suffix, shape = before, append(shape, part)
	}
}

// cutShape returns text without a suffix of the given shape, and whether it has one.
func cutShape(text []byte, shape string) (before []byte, found bool) {
	for i := range len(shape) {
		var part byte
		if text, part = cutLastPart(text); part != shape[i] {
			return nil, false
		}
	}
	return text, true
}

// cutLastPart cuts the last part of a shape from text. The part is 0 if there is none.
func cutLastPart(text []byte) (before []byte, part byte) {
	text = bytes.TrimRight(text, space)
	end := len(text)
	for end > 0 && isNameByte(text[end-1]) {
		end--
	}
	switch {
	case end < len(text):
		return text[:end], 'w'
	case end > 0:
		return text[:end-1], text[end-1]
	}
	return nil, 0
}

func isNameByte(c byte) bool { return isWordByte(c) || c == '_' || c >= 0x80 }

// Much ordinary output has a brace with more text after it, so such a brace is only
// a candidate: it opens a value if a member soon follows in the same frame.
const (
	maxCandidates = 16
	// maxCandidateLines is how many lines a candidate waits.
	maxCandidateLines = 1000
	maxSuffix         = 8 << 10
)

// noteCandidate keeps the first brace in l.text[from:to] that may be alone in a
// frame. It returns the index of that brace, or -1.
func (f *Finder) noteCandidate(l line, from, to int) int {
	to = min(to, len(l.text), MaxPrefix)
	for at := from; at < to && len(l.text) <= maxSuffix; at++ {
		if l.text[at] != '{' {
			continue
		}
		// Some loggers keep the line break in the field.
		after := bytes.TrimPrefix(bytes.TrimPrefix(l.text[at+1:], []byte(`\r`)), []byte(`\n`))
		if !mayBeSuffix(after) {
			continue
		}
		// The braces of a line are also even where one record ends and the next starts.
		even := bytes.Count(l.text, []byte("{")) <= bytes.Count(l.text, []byte("}"))
		if even && bytes.IndexByte(l.text[:at], '}') < 0 {
			return -1
		}
		v := f.newValue(l, at, at+1)
		v.afterBrace = bytes.Clone(after)
		v.notJSON = even
		v.label = withoutFieldStart(v.label)
		if len(f.candidates) == maxCandidates {
			f.dropCandidate()
		}
		f.candidates = append(f.candidates, v)
		return at
	}
	return -1
}

// mayBeSuffix reports whether the text after a brace is something, and is not the rest of an object.
func mayBeSuffix(after []byte) bool {
	rest := TrimLeftSpace(after)
	if len(rest) == 0 || isNameByte(after[0]) || rest[0] == '}' || rest[0] == '\\' {
		return false
	}
	startsName := len(rest) > 1 && rest[0] == '"' && (isNameByte(rest[1]) || strings.IndexByte(`"@$`, rest[1]) >= 0)
	return !startsName
}

// dropCandidate gives up the oldest candidate.
func (f *Finder) dropCandidate() {
	f.checkLoneBrace(f.candidates[0])
	f.candidates = slices.Delete(f.candidates, 0, 1)
}

// openCandidate opens the candidate that a line seems to go on from, if there is one.
func (f *Finder) openCandidate(l line) (match, bool) {
	for len(f.candidates) > 0 && f.now.Line > f.candidates[0].last+maxCandidateLines {
		f.dropCandidate()
	}
	if len(f.candidates) == 0 {
		return match{}, false
	}
	f.label.set(l.text)
	for i, v := range slices.Backward(f.candidates) {
		shared, fits := f.fit(v, l)
		if !fits || v.source != l.source {
			continue
		}
		shared = len(withoutFieldStart(v.label[:shared]))
		rest := l.text[f.label.after(shared):]
		text, framed := v.frameFor(rest).text(rest)
		text, indent := cutIndent(text)
		isPart := shared == len(v.label) && LooksLikePart(text) && !v.isOtherField(text, indent)
		if framed && (isPart || startsWithMember(text)) {
			f.candidates = slices.Delete(f.candidates, i, i+1)
			f.keepOpen(v)
			return match{v, shared}, true
		}
	}
	return match{}, false
}

// withoutFieldStart returns a label without the quotes and escaped tabs at its end.
func withoutFieldStart(label string) string {
	for found := true; found; {
		label, found = strings.CutSuffix(strings.TrimRight(label, `"\`), `\t`)
	}
	return label
}

func startsWithMember(text []byte) bool {
	name, quoted := bytes.CutPrefix(text, []byte(`"`))
	if !quoted {
		return false
	}
	end := closingQuote(name)
	return end > 0 && bytes.HasPrefix(bytes.TrimLeft(name[end+1:], " "), []byte(":"))
}

// isOtherField reports whether the line after a lone brace is other output in a
// quoted field. While the frame is unknown, its quote passes for that of a name.
func (v *value) isOtherField(text []byte, indent int) bool {
	field, quoted := bytes.CutPrefix(text, []byte(`"`))
	if !v.loneBrace || !quoted || indent > v.braceIndent || v.label == "" || startsWithMember(text) {
		return false
	}
	return bytes.HasPrefix(field, []byte("{")) || !bytes.Contains(field, []byte(`":`))
}
