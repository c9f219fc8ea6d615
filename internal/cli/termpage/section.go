package termpage

import (
	"cmp"

	"github.com/spanmark/spanmark/internal/termtext"
)

// A Section is a heading over a table, or over paragraphs.
type Section struct {
	Title string
	// Order says how the entries are ranked.
	Order string
	// Advice, if set, takes the place of Order in a terminal.
	Advice string
	// Shown counts the entries that the section has, and All those that there are.
	Shown, All int

	Table      *Table
	Paragraphs []Paragraph
}

// Subtitle returns a remark on the section, after the number of its entries if some are left out.
func (s Section) Subtitle(remark string) string {
	if s.Shown == s.All {
		return remark
	}
	return termtext.Number(s.Shown) + " of " + termtext.Number(s.All) + ", " + remark
}

// A Paragraph has Items, Words or Prose. A line may end between two items or words.
type Paragraph struct {
	Items []Text
	// Prose is words in several styles.
	Prose Text

	Words string
	Style Style
	// Indented says that it belongs to the paragraph above.
	Indented bool
	// Trace is the id of the trace that the words name, if they do.
	Trace string
}

// Section writes a section after an empty line.
func (p *Page) Section(s Section) {
	p.Line()
	p.Flow(" · ", Bold.Text(s.Title), Dim.Text(s.Subtitle(cmp.Or(s.Advice, s.Order))))
	if s.Table != nil {
		p.Table(s.Table)
	}
	for _, paragraph := range s.Paragraphs {
		p.Paragraph(paragraph)
	}
}

// Paragraph writes a paragraph on as many lines as it needs.
func (p *Page) Paragraph(paragraph Paragraph) {
	indent := ""
	if paragraph.Indented {
		indent = "  "
	}
	for _, line := range Pack(p.width-len(indent), " · ", paragraph.Items...) {
		p.Line(Space(len(indent)), line)
	}
	p.Prose(indent, paragraph.Prose)
	p.Wrap(indent, paragraph.Style, paragraph.Words)
}

// First returns the items that a section shows: at most top, or all if top is zero.
func First[T any](items []T, top int) []T {
	if top > 0 && top < len(items) {
		return items[:top]
	}
	return items
}
