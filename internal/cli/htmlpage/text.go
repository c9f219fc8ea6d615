package htmlpage

import (
	"strings"
	"unicode/utf8"

	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A text is a [termpage.Text] as the template "text" takes it.
type text []piece

type piece struct {
	Text, Class string
	// Trace is the id of the waterfall that the piece links to, or empty.
	Trace string
}

// classes has the class of each style in style.css.
var classes = map[termpage.Style]string{
	termpage.Bold:   "b",
	termpage.Dim:    "dim",
	termpage.Red:    "bad",
	termpage.Yellow: "warn",
	termpage.Cyan:   "hot",
}

// longestPiece is the most bytes that are shown of a name or a message, outside a span's details.
const longestPiece = 300

// A linker makes texts. It has the ids of the traces that have a waterfall on the page,
// and links the mentions of those. A nil one links nothing.
type linker map[string]bool

func (l linker) target(traceID string) string {
	if l[traceID] {
		return traceID
	}
	return ""
}

func (l linker) text(t termpage.Text) (pieces text) {
	for _, p := range t {
		if p.String() != "" {
			pieces = append(pieces, piece{shorten(p.String(), longestPiece), classes[p.Style()], l.target(p.Trace())})
		}
	}
	return pieces
}

func (l linker) texts(all []termpage.Text) (texts []text) {
	for _, t := range all {
		texts = append(texts, l.text(t))
	}
	return texts
}

// shorten keeps both ends of a string that has more than most bytes.
func shorten(s string, most int) string {
	if len(s) <= most {
		return s
	}
	head, tail := ends(s, most)
	return head + "…" + tail
}

// ends returns whole characters from the start and the end of s, which has more than
// most bytes. Together they have at most that many.
func ends(s string, most int) (head, tail string) {
	headEnd, tailStart := most*2/3, len(s)-most/3
	for headEnd > 0 && !utf8.RuneStart(s[headEnd]) {
		headEnd--
	}
	for tailStart < len(s) && !utf8.RuneStart(s[tailStart]) {
		tailStart++
	}
	return s[:headEnd], s[tailStart:]
}

// block returns a value of an input with its line breaks and tabs, and with other control
// characters spelled out. Of more than most bytes it keeps both ends, and counts the rest.
func block(s string, most int) string {
	if len(s) > most {
		head, tail := ends(s, most)
		s = head + " [… " + termtext.Count(len(s)-len(head)-len(tail), "byte") + " left out …] " + tail
	}
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = termtext.Escape(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}
