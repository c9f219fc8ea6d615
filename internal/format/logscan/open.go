package logscan

import (
	"bytes"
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

	// label is that of the prefix of the value's lines. The first line may have
	// more before the brace, such as a logger's name, so until a second line has
	// settled the label, any start of it will do.
	label   string
	settled bool
	// inWord says, for each length of an unsettled label, that it would split a word of the prefix.
	inWord []bool
	// indent is that of the second line.
	indent int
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

// keepOpen holds a value that starts at an index of its line, and does not end on it.
func (f *Finder) keepOpen(v *value, start int) {
	f.label.set(v.text[:start])
	v.label = string(f.label.text)
	v.inWord = make([]bool, len(v.label)+1)
	for n := range v.inWord {
		v.inWord[n] = splitsWord(v.text, f.label.after(n))
	}
	// Members of JSON before the brace are no prefix, though the next line may have the same.
	if before, _, found := strings.Cut(v.label, `":`); found {
		v.label = before[:max(strings.LastIndexByte(before, '"'), 0)]
	}
	v.text = bytes.Clone(v.text[start:])
	v.loneBrace = len(bytes.TrimSpace(v.text)) == len("{")
	v.labelHash = hashOf(v.label)
	for len(f.open) >= maxOpen {
		f.abandon(f.open[0])
	}
	f.open = append(f.open, v)
	f.held += int64(len(v.text))
}

// abandon ends a value, whole or not, unless it has ended.
func (f *Finder) abandon(v *value) {
	i := slices.Index(f.open, v)
	if i < 0 {
		return
	}
	f.open = slices.Delete(f.open, i, i+1)
	f.held -= int64(len(v.text))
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
	if len(f.open) == 0 {
		return 0
	}
	matches := f.match(l)
	for _, m := range matches[:min(len(matches), maxTries)] {
		if end, ok := f.extend(m, l); ok {
			return end
		}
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
	rest, _ := cutIndent(l.text[f.label.after(m.shared):])
	isMember := bytes.HasPrefix(rest, []byte(`"`))
	if !isMember && m.shared < len(v.label) {
		return false
	}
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
	line = bytes.Trim(line, space)
	return len(line) > 0 &&
		(strings.IndexByte(`"}],`, line[0]) >= 0 || strings.IndexByte(",{[", line[len(line)-1]) >= 0)
}

// match lists the open values that a line may belong to, the likeliest first.
func (f *Finder) match(l line) []match {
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
	rest, indent := cutIndent(l.text[f.label.after(m.shared):])
	if len(rest) == 0 || rest[0] == '{' && v.isForeign(rest, indent) {
		return 0, false
	}
	trial := v.syntax
	last := trial.follow(rest, 0)
	if last.kind == tokenBad {
		return 0, false
	}
	if !v.settled {
		v.label, v.indent, v.settled = v.label[:m.shared], indent, true
	}
	v.syntax = trial
	f.add(v, rest[:last.end])
	v.extend(l.origin)
	if last.kind == tokenClose {
		v.whole = true
		f.abandon(v)
	}
	return len(l.text) - len(rest) + last.end, true
}

// isForeign reports whether the object that a line starts with is no part of v,
// even if v was cut or interrupted where an object may follow.
func (v *value) isForeign(rest []byte, indent int) bool {
	if v.settled {
		return indent < v.indent
	}
	// A printer that breaks lines does so early. So this was to be a single line.
	const longestFirstLine = 64
	return len(v.text) > longestFirstLine || bytes.Equal(firstName(rest), firstName(v.text))
}
