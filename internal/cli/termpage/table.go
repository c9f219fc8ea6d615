package termpage

import "slices"

// A Column describes one column of a [Table]. By default it holds figures,
// which stand at the right and are never cut.
type Column struct {
	Title string
	// Meaning explains a title that is short for something. A terminal has no room for it.
	Meaning string
	// Name, if above zero, makes it a column of names. They stand at the left,
	// and may be cut down to this width.
	Name int
	// Spare, if above zero, lets a narrow page leave the column out. The highest
	// goes first.
	Spare int
	// Bar puts each row's bar after this column.
	Bar bool
}

// A Table is rows under titles. A column in which every cell is nil is left out.
type Table struct {
	Columns []Column
	Rows    []Row
}

// A Row has a cell for each column of its table, and a bar for a share of one.
type Row struct {
	Share float64
	Cells []Text
}

// Add adds a row, with a cell for each column and a bar for a share of one.
func (t *Table) Add(share float64, cells ...Text) { t.Rows = append(t.Rows, Row{share, cells}) }

// Uses reports whether any row has a cell in the column with an index.
func (t *Table) Uses(column int) bool {
	return slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Cells[column] != nil })
}

const minBar, maxBar = 4, 20

// A layout has the widths of the columns that are shown.
type layout struct {
	columns  []sized
	gap, bar int
}

type sized struct {
	Column
	index, width, natural int
}

func (l *layout) width() int {
	n := l.gap * (len(l.columns) - 1)
	for _, c := range l.columns {
		if n += c.width; c.Bar {
			n += 1 + l.bar
		}
	}
	return n
}

// widen gives the free cells to the names in turn, up to a multiple of their least width.
func (l *layout) widen(page, multiple int) {
	for grew := true; grew; {
		grew = false
		for i := range l.columns {
			if c := &l.columns[i]; c.width < min(c.natural, multiple*c.Name) && l.width() < page {
				c.width, grew = c.width+1, true
			}
		}
	}
}

// fit starts from the tightest layout, and spends what is left of the page.
func (t *Table) fit(page int) layout {
	l := layout{gap: 1, bar: minBar}
	for i, c := range t.Columns {
		natural := len(c.Title)
		for _, r := range t.Rows {
			natural = max(natural, r.Cells[i].Width())
		}
		width := natural
		if c.Name > 0 {
			width = min(natural, c.Name)
		}
		if t.Uses(i) {
			l.columns = append(l.columns, sized{c, i, width, natural})
		}
	}
	for l.width() > page {
		spare := slices.MaxFunc(l.columns, func(a, b sized) int { return a.Spare - b.Spare })
		if spare.Spare == 0 {
			break
		}
		l.columns = slices.DeleteFunc(l.columns, func(c sized) bool { return c.index == spare.index })
	}
	l.widen(page, 2)
	if l.width()+len(l.columns)-1 <= page {
		l.gap = 2
	}
	l.bar += max(0, min(maxBar/2-l.bar, page-l.width()))
	l.widen(page, page)
	l.bar += max(0, min(maxBar-l.bar, page-l.width()))
	return l
}

// Table writes the table.
func (p *Page) Table(t *Table) {
	l := t.fit(p.width)
	titles := Row{Cells: make([]Text, len(t.Columns))}
	for i, c := range t.Columns {
		titles.Cells[i] = Dim.Text(c.Title)
	}
	for _, r := range slices.Concat([]Row{titles}, t.Rows) {
		var line []Text
		for i, c := range l.columns {
			if i > 0 {
				line = append(line, Space(l.gap))
			}
			if c.Name > 0 {
				line = append(line, r.Cells[c.index].Left(c.width))
			} else {
				line = append(line, r.Cells[c.index].Right(c.width))
			}
			if c.Bar {
				line = append(line, Space(1), Cyan.Text(bar(r.Share, l.bar)).Left(l.bar))
			}
		}
		p.Line(line...)
	}
}
