package htmlpage

import (
	"html/template"
	"strconv"

	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// sections draws the sections in about size bytes. Each may take an equal share of
// what those before it have left.
func (l linker) sections(all []termpage.Section, size int) (drawn []section) {
	for i, s := range all {
		share := size / (len(all) - i)
		space := room{share}
		drawn = append(drawn, l.section(s, &space))
		size -= share - space.left
	}
	return drawn
}

func (l linker) section(s termpage.Section, space *room) section {
	drawn := section{Title: s.Title, Subtitle: s.Subtitle(s.Order)}
	if s.Table != nil {
		table, rows := l.table(s.Table, space)
		drawn.Body = append(drawn.Body, table)
		drawn.LeftOut = leftOut(len(s.Table.Rows)-rows, "more row")
	}
	for i, p := range s.Paragraphs {
		part := l.paragraph(p)
		if !space.take(part) {
			drawn.LeftOut = leftOut(len(s.Paragraphs)-i, "more line")
			break
		}
		drawn.Body = append(drawn.Body, part)
	}
	return drawn
}

// leftOut says that n things did not fit. It is empty if all did.
func leftOut(n int, noun string) string {
	if n == 0 {
		return ""
	}
	return termtext.Count(n, noun) + " " + tooLarge + "."
}

func (l linker) paragraph(p termpage.Paragraph) template.HTML {
	items := l.texts(p.Items)
	if p.Prose != nil {
		items = append(items, l.text(p.Prose))
	}
	if p.Words != "" {
		items = append(items, l.text(p.Style.Text(termpage.OneLine(p.Words)).About(p.Trace)))
	}
	if len(items) == 0 {
		return ""
	}
	return render("paragraph", struct {
		Items    []text
		Indented bool
	}{items, p.Indented})
}

// A heading is the top of a table's column.
type heading struct {
	Title, Meaning string
	// Class sets names apart from figures.
	Class string
	// HasBar says that a column of bars follows.
	HasBar bool

	index int
}

// A cell has its column's heading, which a narrow window shows beside it.
type cell struct {
	heading
	Text text
	// Bar is the length of the bar that follows, or empty for none.
	Bar string
}

// table draws as many rows as fit, and returns their number.
func (l linker) table(t *termpage.Table, space *room) (table template.HTML, rows int) {
	var head []heading
	for i, c := range t.Columns {
		class := "num"
		if c.Name > 0 {
			class = "name"
		}
		if t.Uses(i) {
			head = append(head, heading{plain(c.Title), c.Meaning, class, c.Bar, i})
		}
	}
	var body []template.HTML
	for _, row := range t.Rows {
		cells := make([]cell, len(head))
		for i, h := range head {
			cells[i] = cell{heading: h, Text: l.text(row.Cells[h.index])}
			if h.HasBar && row.Share > 0 {
				cells[i].Bar = percent(min(row.Share, 1))
			}
		}
		part := render("row", cells)
		if !space.take(part) {
			break
		}
		body = append(body, part)
	}
	return render("table", struct {
		Head []heading
		Body []template.HTML
	}{head, body}), len(body)
}

// percent returns a share of one as a length in SVG.
func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }
