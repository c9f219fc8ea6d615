package logscan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// pieceOverhead is about what a waiting line takes in memory besides its text.
const pieceOverhead = 256

// takeCRI takes a line as containerd and CRI-O write it, and reports whether it
// is one: a time, a stream, F for a line's end or P for another piece, and the text.
func (f *Finder) takeCRI(l line) bool {
	const tagSize = len(" stdout F")
	head := l.text[:min(len(l.text), MaxPrefix)]
	at := bytes.Index(head, []byte(" std"))
	if at < 1 || at+tagSize > len(head) || l.wrappers >= maxWrappers || bytes.IndexByte(head[:at], '{') >= 0 {
		return false
	}
	tag := head[at:][:tagSize]
	switch string(tag) {
	case " stdout F", " stdout P", " stderr F", " stderr P":
	default:
		return false
	}
	text, spaced := bytes.CutPrefix(l.text[at+tagSize:], []byte(" "))
	if !spaced && len(text) > 0 {
		return false
	}
	l.source += labelOf(head[:at+len(" stdout")])
	l.text = text
	f.takeWrapped(l, tag[tagSize-1] == 'P')
	return true
}

// takeWrapped takes the text that a wrapper held: any number of lines or, if
// partial is set, a piece that the next text from its source goes on with.
func (f *Finder) takeWrapped(l line, partial bool) {
	start := f.pieces[l.source]
	if start == nil && !partial {
		f.takeLines(l)
		return
	}
	if start == nil {
		start = &line{source: l.source, wrappers: l.wrappers, origin: l.origin}
		f.pieces[l.source] = start
		f.held += int64(pieceOverhead + len(l.source))
	}
	start.text = append(start.text, l.text...)
	start.extend(l.origin)
	f.held += int64(len(l.text))
	if !partial {
		f.takeJoined(start)
	}
}

func (f *Finder) takeJoined(l *line) {
	delete(f.pieces, l.source)
	f.held -= int64(pieceOverhead + len(l.source) + len(l.text))
	f.takeLines(*l)
}

func (f *Finder) takeLines(l line) {
	l.wrappers++
	for text := range bytes.Lines(l.text) {
		l.text = withoutLineEnd(text)
		f.take(l)
	}
}

// flushPieces takes the lines whose end never came.
func (f *Finder) flushPieces() {
	inOrder := func(a, b *line) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.source, b.source)) }
	for _, l := range slices.SortedFunc(maps.Values(f.pieces), inOrder) {
		if f.pieces[l.source] == l {
			f.takeJoined(l)
		}
	}
}
