package firefox

import (
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A table holds numeric columns by name. NaN stands for null.
type table map[string]column

type column []float64

// at returns the cell in a row, or NaN if the column has no such row.
func (c column) at(row float64) float64 {
	if cell, ok := at(c, row); ok {
		return cell
	}
	return math.NaN()
}

// table reads the named columns of a table in either format: processed, with
// an array a column, or raw, with rows under "data" and the columns' places
// under "schema". A cell that is an object is a marker's payload, and reads as
// its index in p.payloads. A table that breaks off is nil.
func (p *parser) table(names ...string) table {
	t, places := table{}, map[string]float64{}
	p.cells, p.rowEnds = p.cells[:0], p.rowEnds[:0]
	for key := range p.members() {
		name := string(key)
		switch {
		case name == "schema":
			for key := range p.members() {
				name := string(key)
				places[name] = p.number()
			}
		case name == "data" || slices.Contains(names, name):
			var col column
			for range p.elements() {
				if p.peek() != jsontext.KindBeginArray {
					col = push(col, p.cell())
					continue
				}
				for range p.elements() {
					p.cells = push(p.cells, p.cell())
				}
				p.rowEnds = push(p.rowEnds, len(p.cells))
			}
			t[name] = col
		default:
			p.skip()
		}
	}
	if p.err != nil {
		return nil
	}
	for _, name := range names {
		if place, ok := places[name]; ok {
			t[name] = transpose(p.cells, p.rowEnds, place)
		}
	}
	return t
}

func (p *parser) cell() float64 {
	if p.peek() == jsontext.KindBeginObject {
		return float64(p.payload())
	}
	return p.number()
}

// push is append, but doubles a full slice. Growing by a quarter, as append
// does, copies a long slice five times over.
func push[S ~[]T, T any](s S, item T) S {
	if len(s) == cap(s) {
		s = append(make(S, 0, max(2*len(s), 8)), s...)
	}
	return append(s, item)
}

// transpose returns the cell at one place in each row. Rows can be short.
func transpose(cells column, ends []int, place float64) column {
	col := make(column, len(ends))
	start := 0
	for row, end := range ends {
		col[row] = cells[start:end].at(place)
		start = end
	}
	return col
}
