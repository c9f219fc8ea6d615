// Package termpage lays out text, tables and bars to fit a terminal. All text
// is escaped on its way in, so a page holds no control character of an input.
//
// A [Text], a [Table] and a [Section] say what is shown and have no width, so the
// HTML page draws them too.
package termpage

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"github.com/spanmark/spanmark/internal/termtext"
)

// MinWidth is the least width that a page is laid out for.
const MinWidth = 40

// A Style is how text looks on a page with colours. It holds SGR parameters.
type Style string

// The styles. They use the terminal's own palette, so they suit any background.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// A Piece is text in one style.
type Piece struct {
	text  string
	style Style
	trace string
}

// String returns the piece's text, which has no control character.
func (p Piece) String() string { return p.text }

// Style returns how the piece looks.
func (p Piece) Style() Style { return p.style }

// Trace returns the id that [Text.About] gave the piece, or "".
func (p Piece) Trace() string { return p.trace }

// A Text is part of one line.
type Text []Piece

// About returns the text as the name of the trace with an id, in hex. The HTML page
// links such text to the trace's waterfall.
func (t Text) About(traceID string) Text {
	t = slices.Clone(t)
	for i := range t {
		t[i].trace = traceID
	}
	return t
}

// Text returns s in the style. Of a string that no terminal is wide enough
// for, it keeps both ends.
func (style Style) Text(s string) Text {
	const most = 2048
	if len(s) > 2*most {
		s = strings.ToValidUTF8(s[:most]+"…"+s[len(s)-most:], "")
	}
	return Text{{text: termtext.Escape(s), style: style}}
}

// Textf is [Style.Text] with a format.
func (style Style) Textf(format string, args ...any) Text {
	return style.Text(fmt.Sprintf(format, args...))
}

// cells does not follow the locale, so box drawing is one cell wide everywhere.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// Width returns how many cells the text takes.
func (t Text) Width() (n int) {
	for _, p := range t {
		n += cells.StringWidth(p.text)
	}
	return n
}

// Cut shortens the text to width. It takes from the widest pieces, and from
// their middles, since names often differ only at the end.
func (t Text) Cut(width int) Text {
	t = slices.Clone(t)
	if t.Width() <= width {
		return t
	}
	// Each piece in turn gets one more cell, while there are any.
	whole, kept := make([]int, len(t)), make([]int, len(t))
	for i := range t {
		whole[i] = t[i : i+1].Width()
	}
	for i := 0; width > 0; i = (i + 1) % len(t) {
		if kept[i] < whole[i] {
			kept[i]++
			width--
		}
	}
	for i := range t {
		if kept[i] < whole[i] {
			t[i].text = elide(t[i].text, whole[i], kept[i])
		}
	}
	return t
}

func elide(s string, whole, width int) string {
	const leastForTail = 12
	switch {
	case width <= 0:
		return ""
	case width < leastForTail:
		return cells.Truncate(s, width, "…")
	}
	tail := width / 3
	return cells.Truncate(cells.Truncate(s, width-tail, "…")+cells.TruncateLeft(s, whole-tail, ""), width, "")
}

// Left returns the text cut or padded to width, at the left.
func (t Text) Left(width int) Text {
	t = t.Cut(width)
	return append(t, Space(width-t.Width())...)
}

// Right returns the text cut or padded to width, at the right.
func (t Text) Right(width int) Text {
	t = t.Cut(width)
	return append(Space(width-t.Width()), t...)
}

// Space returns n spaces.
func Space(n int) Text { return Text{{text: strings.Repeat(" ", max(n, 0))}} }

// A Page writes lines that are no wider than it is.
type Page struct {
	w     *bufio.Writer
	width int
	color bool
}

// New returns a page of the given width, or of [MinWidth] if that is more.
func New(w io.Writer, width int, color bool) *Page {
	return &Page{bufio.NewWriter(w), max(width, MinWidth), color}
}

// Width returns the page's width in cells.
func (p *Page) Width() int { return p.width }

// Line writes the parts as one line.
func (p *Page) Line(parts ...Text) {
	var all Text
	for _, part := range parts {
		all = append(all, part...)
	}
	var b strings.Builder
	for _, piece := range all.Cut(p.width) {
		if p.color && piece.style != Plain && strings.TrimSpace(piece.text) != "" {
			b.WriteString("\x1b[" + string(piece.style) + "m" + piece.text + "\x1b[0m")
		} else {
			b.WriteString(piece.text)
		}
	}
	_, _ = p.w.WriteString(strings.TrimRight(b.String(), " ") + "\n") // Flush returns the error.
}

// Flow writes the items with sep between them, on as many lines as they need.
func (p *Page) Flow(sep string, items ...Text) {
	for _, line := range Pack(p.width, sep, items...) {
		p.Line(line)
	}
}

// Pack puts the items on lines of a width, with sep between them. An item that is
// wider than that gets a line of its own.
func Pack(width int, sep string, items ...Text) (lines []Text) {
	for _, item := range items {
		last := len(lines) - 1
		if last >= 0 && lines[last].Width()+cells.StringWidth(sep)+item.Width() <= width {
			lines[last] = slices.Concat(lines[last], Dim.Text(sep), item)
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}

// OneLine returns text with each run of spaces and line breaks as one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Flush ends the page, and returns the first error in writing it.
func (p *Page) Flush() error { return p.w.Flush() }

// Wrap writes text after an indent, on as many lines as its words need.
func (p *Page) Wrap(indent string, style Style, text string) {
	var words Text
	for word := range strings.FieldsSeq(text) {
		words = append(words, style.Text(word+" ")...)
	}
	p.Prose(indent, words)
}

// Prose is [Page.Wrap] for text in several styles.
func (p *Page) Prose(indent string, text Text) {
	var line Text
	for _, word := range text.words() {
		if len(line) > 0 && line.Width()+1+word.Width() > p.width {
			p.Line(line)
			line = nil
		}
		if len(line) == 0 {
			line = line.joined(Piece{text: indent, style: word[0].style})
		} else {
			line = line.joined(Piece{text: " ", style: word[0].style})
		}
		for _, piece := range word {
			line = line.joined(piece)
		}
	}
	if len(line) > 0 {
		p.Line(line)
	}
}

// words splits a text at its spaces. A word may have several styles.
func (t Text) words() (words []Text) {
	isInWord := false
	for _, piece := range t {
		for i, part := range strings.Split(piece.text, " ") {
			isInWord = isInWord && i == 0
			if part == "" {
				continue
			}
			if !isInWord {
				words = append(words, nil)
			}
			words[len(words)-1] = append(words[len(words)-1], Piece{text: part, style: piece.style})
			isInWord = true
		}
	}
	return words
}

// joined appends a piece, as part of the last if that has its style.
func (t Text) joined(next Piece) Text {
	if last := len(t) - 1; last >= 0 && t[last].style == next.style {
		t[last].text += next.text
		return t
	}
	return append(t, next)
}

// Fold writes all of text after an indent, with its own line breaks. A line that is too
// long goes on below, indented further.
func (p *Page) Fold(indent int, style Style, text string) {
	const hanging = 4
	for line := range strings.Lines(text) {
		line = strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")
		line = termtext.Escape(line)
		for margin := indent; ; margin = indent + hanging {
			head := headOf(line, p.width-margin)
			p.Line(Space(margin), Text{{text: head, style: style}})
			line = line[len(head):]
			if line == "" {
				break
			}
		}
	}
}

// headOf returns as much of the start of s as fits a width, but at least one character.
// It ends after a space if that costs less than half of it.
func headOf(s string, width int) string {
	// No more is measured than can fit, so that a long text takes linear time.
	const mostBytesPerCell = 8
	end := min(len(s), mostBytesPerCell*width)
	for end < len(s) && !utf8.RuneStart(s[end]) {
		end++
	}
	head := cells.Truncate(s[:end], width, "")
	if head == "" {
		return s[:end]
	}
	if space := strings.LastIndexByte(head, ' '); len(head) < len(s) && space > len(head)/2 {
		return head[:space+1]
	}
	return head
}
