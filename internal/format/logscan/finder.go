// Package logscan finds JSON records among the lines of a log. It knows no
// format: a [Catalog] says which objects are records.
//
// A [Finder] takes each line through these steps, in time linear in its length:
//
//  1. What a terminal or a container runtime added is removed, and the pieces
//     of a line that a runtime split are joined (pieces.go, prefix.go).
//  2. If a JSON value of the same writer is open, and the line can go on with
//     it, it does (open.go). Writers are told apart by their lines' prefixes.
//     A suffix, or the quoting of a field, is removed first (frame.go).
//  3. In what is left, each brace may start a value (this file).
//  4. A value that has ended or broken off is a record, or else is searched for
//     records. The text in its strings starts again at step 1 (wrapped.go).
//
// What is no record is counted, unless it looks like the remains of one (remains.go).
package logscan

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// A Position is the start of a line of the input.
type Position struct{ Offset, Line int64 }

// A Record is what a [Finder] found. Its position is that of the line on which it starts.
type Record struct {
	Position
	Form int
	// JSON is the record, which may be cut short or broken. It is nil if too
	// little is left of the record to read.
	JSON []byte
}

// A Finder takes the lines of a log, and gives the records in them.
type Finder struct {
	catalog *Catalog
	// Other, if set, is shown each stretch of text that is no JSON, and each
	// value that breaks off after several lines.
	Other func(text []byte)
	// OtherValue, if set, is shown each JSON object that is no record.
	OtherValue func(text []byte)
	// MaxItems bounds the items of a record: see [Finder.TooManyItems].
	MaxItems   int
	tooMany    bool
	loneBraces int

	found []Record
	// open has the values that a later line may go on with, oldest first.
	open []*value
	// candidates has the braces that may open a value in a [frame], oldest first.
	candidates []*value
	// pieces has the start of each line whose end is still to come, by source.
	pieces map[string]*line
	// held is the size in bytes of open and pieces.
	held int64
	// noneIdleUntil is a line up to which no open value has waited too long.
	noneIdleUntil int64

	now Position
	// lastText is the number of the last line that is not blank.
	lastText int64
	// otherLines counts the lines so far, less those that records have claimed.
	// The last to be claimed has the number lastClaimed.
	otherLines, lastClaimed int64
	remains                 remains

	// label, lead and matches are room for [Finder.goOn].
	label   label
	lead    lead
	matches []match
	// spare, if set, is a value that has ended, for [Finder.newValue] to use again.
	spare *value
}

// A line is a line of the input, or of the text that other lines wrap.
type line struct {
	text []byte
	// source names the stream that the line's wrappers say it is from.
	source string
	// wrappers counts the layers that were removed to get at text.
	wrappers int
	// outerCue is the [cueOf] the line in whose quoted field text was.
	outerCue uint32
	origin
}

// cueAfter returns the cue of a brace that follows a prefix of the line.
func (l line) cueAfter(prefix []byte) uint32 { return cmp.Or(cueOf(prefix), l.outerCue) }

// An origin is the lines of the input that something came from.
type origin struct {
	Position
	// last is the number of the last of the lines, and count is how many of them
	// are in [Finder.otherLines].
	last, count int64
}

func (o *origin) extend(more origin) {
	if more.last != o.last {
		o.last = more.last
		o.count += more.count
	}
}

// NewFinder returns a finder of the catalog's records.
func NewFinder(c *Catalog) *Finder {
	return &Finder{catalog: c, MaxItems: math.MaxInt, pieces: map[string]*line{}, remains: newRemains()}
}

// Line takes the next line, or what is left of it after a record. It keeps no part of text.
func (f *Finder) Line(text []byte, at Position) {
	text = withoutLineEnd(text)
	f.now = at
	l := line{text: text, origin: origin{Position: at, last: at.Line}}
	// The brackets and commas around the records of an array are no output of their own.
	isText := func(c byte) bool { return !isSpace(c) && c != '[' && c != ']' && c != ',' }
	isPunctuation := !slices.ContainsFunc(text, isText)
	if !isPunctuation {
		f.lastText = at.Line
	}
	if !isPunctuation && at.Line != f.lastClaimed && !f.remains.include(text) {
		l.count = 1
		f.otherLines++
	}
	f.dropIdle()
	f.checkFirstLine(l)
	f.take(l)
}

func withoutLineEnd(text []byte) []byte {
	for len(text) > 0 && (text[len(text)-1] == '\n' || text[len(text)-1] == '\r') {
		text = text[:len(text)-1]
	}
	return text
}

// Bypassed tells f of a record that the caller has read by itself, up to the
// given line. The record starts with head.
func (f *Finder) Bypassed(form int, head []byte, lastLine int64, broken bool) {
	f.lastClaimed = lastLine
	f.noteRecord(form, head, cueOf(nil), broken)
}

// Finish says that no line follows.
func (f *Finder) Finish() {
	// Each round can leave something open only in a deeper layer of wrappers.
	for f.Waiting() {
		f.flushPieces()
		for len(f.open) > 0 {
			f.abandon(f.open[0])
		}
	}
	for len(f.candidates) > 0 {
		f.dropCandidate()
	}
	f.finishRemains()
}

// Next returns the next record that the lines so far have completed.
func (f *Finder) Next() (Record, bool) {
	if len(f.found) == 0 {
		return Record{}, false
	}
	r := f.found[0]
	f.found[0], f.found = Record{}, f.found[1:]
	return r, true
}

// Ready reports whether [Finder.Next] has a record.
func (f *Finder) Ready() bool { return len(f.found) > 0 }

// Waiting reports whether the next line may be part of something that began before.
func (f *Finder) Waiting() bool { return len(f.open) > 0 || len(f.pieces) > 0 }

// TooManyItems reports whether a record plainly has more than MaxItems items. What
// the finder gives is then of no use. Most such records are left for a decoder to tell.
func (f *Finder) TooManyItems() bool { return f.tooMany }

// LoneBraces returns the number of objects that never got past their opening brace.
func (f *Finder) LoneBraces() int { return f.loneBraces }

// Held returns how many bytes wait for later lines.
func (f *Finder) Held() int64 { return f.held }

// OtherLines returns the number of lines that are neither blank nor part of a record.
func (f *Finder) OtherLines() int64 { return max(f.otherLines, 0) }

// take sees a line through all the steps.
func (f *Finder) take(l line) {
	l.text = withoutColours(l.text)
	if f.takeCRI(l) {
		return
	}
	l.text = withoutInnerTimes(l.text)
	f.search(l, f.goOn(l))
}

// search looks for values in a line, from an index on.
func (f *Finder) search(l line, at int) {
	prefix, _, _ := bytes.Cut(l.text, []byte("{"))
	candidate := -1
	for at < len(l.text) && !f.tooMany {
		start := nextOpening(l.text, at)
		f.checkOther(l.text[at:start], l.origin)
		if candidate < 0 {
			candidate = f.noteCandidate(l, at, start+1)
		}
		if start == len(l.text) {
			return
		}
		if start == candidate && bytes.Count(l.text[:start], []byte(`"`))%2 == 1 {
			at = start + 1 // The next quote closes a field, and opens no name.
			continue
		}
		if size := f.takeQuoted(l, start); size > 0 {
			at = start + size
			continue
		}
		if len(bytes.TrimSpace(l.text[start:])) == len("{") {
			f.keepOpen(f.newValue(l, start, start+1))
			return
		}
		v := value{line: l, cue: l.cueAfter(l.text[:start])}
		v.text = nil
		last := f.follow(&v, &v.syntax, l.text, start)
		switch last.kind {
		case tokenEnd:
			open := f.newValue(l, start, len(l.text))
			open.syntax, open.unbounded = v.syntax, v.unbounded
			f.keepOpen(open)
			return
		case tokenBad:
			at = max(start+1, ResumeAt(l.text, last.start))
			v.text = l.text[start:at]
			if at == last.start {
				v.text = l.text[start:min(len(l.text), at+enoughOfAToken)]
			}
		default:
			v.text, v.whole = l.text[start:last.end], true
			at = last.end
		}
		f.conclude(&v, prefix)
	}
}

// nextOpening returns the index, from at on, of the first brace that may open an
// object with members, or the length of the line.
func nextOpening(line []byte, at int) int {
	for {
		_, after, found := bytes.Cut(line[at:], []byte("{"))
		if !found {
			return len(line)
		}
		at = len(line) - len(after)
		if after = TrimLeftSpace(after); len(after) == 0 || after[0] == '"' || after[0] == '\\' {
			return at - 1
		}
	}
}

// enoughOfAToken is how many bytes a decoder needs to say what is wrong with one.
const enoughOfAToken = 16

// ResumeAt returns where to look for the next value, when JSON breaks at an
// index. If a value starts where another was cut inside a string, its first
// quote ends that string, so the break shows just after it.
func ResumeAt(text []byte, broken int) int {
	before, quoted := bytes.CutSuffix(text[:broken], []byte(`"`))
	before = bytes.TrimRight(before, " ")
	if quoted && bytes.HasSuffix(before, []byte("{")) {
		return len(before) - 1
	}
	return broken
}

// conclude takes a value that has ended or broken off, and the prefix of its lines.
func (f *Finder) conclude(v *value, prefix []byte) {
	form, isRecord := f.catalog.FormOf(v.text)
	if isRecord && v.unbounded { // Its items came before the members that show it to be a record.
		f.tooMany = true
		return
	}
	if isRecord {
		f.give(form, v.text, v, v.whole)
		return
	}
	if f.OtherValue != nil {
		f.OtherValue(v.text)
	}
	f.unwrap(v, prefix)
	if !v.whole {
		f.checkOpening(v)
	}
}

// give adds a copy of a record, which is all or part of v, to those that are found.
func (f *Finder) give(form int, text []byte, v *value, whole bool) {
	f.noteRecord(form, text, v.cue, !whole)
	if f.catalog.forms[form].BareNonFinite {
		text = quoteNonFinite(text)
	}
	f.found = append(f.found, Record{Position: v.Position, Form: form, JSON: bytes.Clone(text)})
	f.claim(v.origin)
}

// claim takes the lines of a record out of the count of other lines, once.
func (f *Finder) claim(from origin) {
	switch f.lastClaimed {
	case from.last:
	case from.Line:
		f.otherLines -= max(from.count-1, 0)
	default:
		f.otherLines -= from.count
	}
	f.lastClaimed = from.last
}
