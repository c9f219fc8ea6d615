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

// A cell is one of a table's head or body.
type cell struct {
	Text  text
	Class string
	// Meaning explains a title.
	Meaning string
	// HasBar says that a cell for a bar follows. Bar is its length, from 0 to 100.
	HasBar bool
	Bar    string
}

// table draws as many rows as fit, and returns their number.
func (l linker) table(t *termpage.Table, space *room) (table template.HTML, rows int) {
	var used []int
	var head []cell
	for i, c := range t.Columns {
		if t.Uses(i) {
			used = append(used, i)
			title := l.text(termpage.Plain.Text(c.Title))
			head = append(head, cell{Text: title, Class: classOf(c), Meaning: c.Meaning, HasBar: c.Bar})
		}
	}
	var body []template.HTML
	for _, row := range t.Rows {
		cells := make([]cell, len(head))
		for i, column := range used {
			cells[i] = cell{Text: l.text(row.Cells[column]), Class: head[i].Class, HasBar: head[i].HasBar}
			if cells[i].HasBar && row.Share > 0 {
				cells[i].Bar = strconv.FormatFloat(100*min(row.Share, 1), 'f', 1, 64)
			}
		}
		part := render("row", cells)
		if !space.take(part) {
			break
		}
		body = append(body, part)
	}
	return render("table", struct {
		Head []cell
		Body []template.HTML
	}{head, body}), len(body)
}

// classOf sets names apart from figures, and marks the columns that a narrow window does without.
func classOf(c termpage.Column) string {
	const leastSpare = 4
	class := "num"
	if c.Name > 0 {
		class = "name"
	}
	if c.Spare >= leastSpare {
		class += " spare"
	}
	return class
}
