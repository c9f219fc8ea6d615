package logscan

import (
	"bytes"
	"math"
	"slices"
	"strings"
)

// These bound the work that a line causes. A value that one of them ends is cut short.
const (
	// maxOpen is how many writers can be in the middle of a value.
	maxOpen = 256
	// maxIdleLines is how many lines a value waits for its next.
	maxIdleLines = 100_000
	// maxTries is how many open values a line is tried on.
	maxTries = 4
)

// A value is a JSON object in a log, as far as it has come.
type value struct {
	// line has the value's text so far, and where that came from.
	line
	syntax syntax
	// whole says that the object has closed.
	whole bool
	// loneBrace says that the text is still nothing but the opening brace. While
	// it is, labelHash is the [hashOf] the label.
	loneBrace bool
	labelHash uint32
	// afterBrace is the rest of a lone brace's line, and braceIndent the space before it.
	afterBrace  []byte
	braceIndent int
	// notJSON says that a lone brace is closed on its line, or followed by indented
	// text of another syntax. So it is not what a cut has left.
	notJSON bool
	// cue is the [cueOf] the first line.
	cue uint32
	// unbounded says that the value was no record when it passed [Finder.MaxItems].
	unbounded bool

	// label is that of the prefix of the value's lines. The first line may have
	// more before the brace, such as a logger's name, so until a second line has
	// settled the label, any start of it will do.
	label   string
	settled bool
	// inWord says, for each length of an unsettled label, that it would split a word of the prefix.
	inWord []bool
	// indent is that of the second line.
	indent int
	frame  frame
}

// A match is an open value, and how much of its label a line has.
type match struct {
	value  *value
	shared int
}

// rank is higher for a longer match, and of two as long for that of a whole label.
func (m match) rank() int {
	if m.shared == len(m.value.label) {
		return 2*m.shared + 1
	}
	return 2 * m.shared
}

// newValue returns a value for l.text[start:end] that can outlast the line.
func (f *Finder) newValue(l line, start, end int) *value {
	v := f.spare
	if v == nil {
		v = new(value)
	}
	f.spare = nil
	prefix := l.text[:start]
	l.text = append(v.text[:0], l.text[start:end]...)
	*v = value{line: l, inWord: v.inWord[:0], cue: l.cueAfter(prefix)}
	v.syntax.open(true)
	v.loneBrace = len(bytes.TrimSpace(v.text)) == len("{")
	v.braceIndent = len(prefix) - len(bytes.TrimRight(prefix, space))

	f.label.set(prefix)
	v.label = string(f.label.text)
	for n := range len(v.label) + 1 {
		v.inWord = append(v.inWord, splitsWord(prefix, f.label.after(n)))
	}
	// Members of JSON before the brace are no prefix, though the next line may have the same.
	if before, _, found := strings.Cut(v.label, `":`); found {
		before = strings.TrimRight(before, `"`)
		v.label = before[:max(strings.LastIndexByte(before, '"'), 0)]
	}
	return v
}

// keepOpen holds a value that does not end on its first line.
func (f *Finder) keepOpen(v *value) {
	v.labelHash = hashOf(v.label)
	for len(f.open) >= maxOpen {
		f.abandon(f.open[0])
	}
	f.open = append(f.open, v)
	f.held += int64(len(v.text))
}

// follow takes text, from an index on, into s, which is v's syntax or a copy of it.
// It stops for good where a record has too many items, so the rest costs no time.
func (f *Finder) follow(v *value, s *syntax, text []byte, at int) token {
	if !v.unbounded {
		last := s.follow(text, at, f.MaxItems)
		if last.kind != tokenTooMany {
			return last
		}
		if len(f.catalog.nestedRecords(slices.Concat(v.text, text[at:last.end]))) > 0 {
			f.tooMany = true
			return token{tokenBad, last.end, last.end}
		}
		v.unbounded, at = true, last.end
	}
	return s.follow(text, at, math.MaxInt)
}

// abandon ends a value, whole or not, unless it has ended.
func (f *Finder) abandon(v *value) {
	i := slices.Index(f.open, v)
	if i < 0 {
		return
	}
	f.open = slices.Delete(f.open, i, i+1)
	f.held -= int64(len(v.text))
	if v.loneBrace {
		if !v.notJSON {
			f.loneBraces++
		}
		f.checkLoneBrace(v)
		f.spare = v
		return
	}
	if !v.whole && v.settled && f.Other != nil {
		f.Other(v.text)
	}
	f.conclude(v, []byte(v.label))
}

// dropIdle ends the values that have waited too long for their next line.
func (f *Finder) dropIdle() {
	if f.now.Line <= f.noneIdleUntil {
		return
	}
	f.noneIdleUntil = f.now.Line + maxIdleLines
	for _, v := range slices.Clone(f.open) {
		if deadline := v.last + maxIdleLines; f.now.Line > deadline {
			f.abandon(v)
		} else {
			f.noneIdleUntil = min(f.noneIdleUntil, deadline)
		}
	}
}

// goOn adds a line to the open value that it belongs to, if there is one. It
// returns the index in the line of what is left.
func (f *Finder) goOn(l line) int {
	matches := f.match(l)
	for _, m := range matches[:min(len(matches), maxTries)] {
		if end, ok := f.extend(m, l); ok {
			return end
		}
	}
	if m, ok := f.openCandidate(l); ok {
		if end, ok := f.extend(m, l); ok {
			return end
		}
		matches = []match{m}
	}
	for _, m := range matches {
		if f.reject(m, l) {
			break
		}
	}
	return 0
}

// reject reports whether a line that a value cannot go on with is from the
// value's writer. Another stream of that writer may have come between the value's
// lines. But a line that looks like a part of the value ends it, or that part
// would be lost unnoticed.
func (f *Finder) reject(m match, l line) bool {
	v := m.value
	rest := l.text[f.label.after(m.shared):]
	rest, _ = v.frameFor(rest).text(rest)
	rest, indent := cutIndent(rest)
	isMember := bytes.HasPrefix(rest, []byte(`"`))
	if !isMember && m.shared < len(v.label) {
		return false
	}
	if v.isOtherField(rest, indent) {
		return true
	}
	v.notJSON = v.notJSON || !isMember && len(rest) > 0 && indent > v.braceIndent
	isCutLine := !v.settled && !v.loneBrace
	if isMember && !isCutLine {
		f.add(v, rest) // It shows what broke the value.
	}
	if isCutLine || LooksLikePart(rest) {
		f.abandon(v)
	}
	return true
}

// add adds the text of a further line to a value.
func (f *Finder) add(v *value, text []byte) {
	v.text = append(append(v.text, '\n'), text...)
	v.loneBrace = false
	f.held += int64(1 + len(text))
}

// LooksLikePart reports whether a line starts or ends as those of pretty JSON do.
func LooksLikePart(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) > 0 &&
		(strings.IndexByte(`"}],`, line[0]) >= 0 || strings.IndexByte(",{[", line[len(line)-1]) >= 0)
}

// match lists the open values that a line may belong to, the likeliest first.
func (f *Finder) match(l line) []match {
	if len(f.open) == 0 {
		return nil
	}
	f.matches = f.matches[:0]
	// Most values have no prefix, and then the line's does not matter.
	if slices.ContainsFunc(f.open, func(v *value) bool { return v.label != "" }) {
		f.label.set(l.text)
	} else {
		f.label.set(nil)
	}
	f.lead.set(f.label.text)
	for i := len(f.open) - 1; i >= 0; i-- {
		v := f.open[i]
		if v.loneBrace && !f.lead.mayFit(v.label, v.labelHash) || v.source != l.source {
			continue
		}
		if shared, ok := f.fit(v, l); ok {
			f.matches = append(f.matches, match{v, shared})
		}
	}
	slices.SortStableFunc(f.matches, func(a, b match) int { return b.rank() - a.rank() })
	return f.matches
}

// fit returns how much of a value's label a line has, and whether that is enough.
// The line's label is in f.label.
func (f *Finder) fit(v *value, l line) (shared int, ok bool) {
	shared = f.label.shared(v.label)
	if !v.settled && shared < len(v.label) {
		// The JSON on this line may start as the rest of the first line's prefix did.
		shared = len(strings.TrimRight(v.label[:shared], `"{[`))
	}
	fits := shared == len(v.label) || !v.settled && !v.inWord[shared]
	return shared, fits && !splitsWord(l.text, f.label.after(shared))
}

// splitsWord reports whether an index is inside a word, as after "shop" in "shop-db".
func splitsWord(line []byte, at int) bool {
	return at > 0 && at < len(line) && isWordByte(line[at-1]) && (isWordByte(line[at]) || line[at] == '_')
}

// extend adds a line to a value if JSON's syntax allows, and returns the index
// in the line of what is left.
func (f *Finder) extend(m match, l line) (end int, ok bool) {
	v := m.value
	start := f.label.after(m.shared)
	frame := v.frameFor(l.text[start:])
	rest, framed := frame.text(l.text[start:])
	rest, indent := cutIndent(rest)
	if !framed || len(rest) == 0 || v.isOtherField(rest, indent) || rest[0] == '{' && f.isForeign(v, rest, indent) {
		return 0, false
	}
	trial := v.syntax
	last := f.follow(v, &trial, rest, 0)
	if last.kind == tokenBad {
		return 0, false
	}
	if !v.settled {
		v.label, v.indent, v.frame, v.settled = v.label[:m.shared], indent, frame, true
	}
	v.syntax = trial
	f.add(v, rest[:last.end])
	v.extend(l.origin)
	if last.kind != tokenClose {
		return len(l.text), true
	}
	v.whole = true
	f.abandon(v)
	// A frame changes where the closing braces are, but not their number.
	for range bytes.Count(rest[:last.end], []byte("}")) {
		start += bytes.IndexByte(l.text[start:], '}') + 1
	}
	return start, true
}

// isForeign reports whether the object that a line starts with is no part of v,
// even if v was cut or interrupted where an object may follow.
func (f *Finder) isForeign(v *value, rest []byte, indent int) bool {
	if !v.settled {
		// A printer that breaks lines does so early. So this was to be a single line.
		const longestFirstLine = 64
		return v.loneBrace || len(v.text) > longestFirstLine || bytes.Equal(firstName(rest), firstName(v.text))
	}
	if indent >= v.indent {
		return false
	}
	// An element of a list may be at the margin too.
	if bytes.HasSuffix(bytes.TrimSpace(rest), []byte("},")) || bytes.HasPrefix(rest, []byte("{}")) {
		_, isRecord := f.catalog.FormOf(rest)
		return isRecord
	}
	return true
}
