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

// index converts a number to an index into a list of length n.
func index(number float64, n int) (int, bool) {
	if number >= 0 && number < float64(n) {
		return int(number), true
	}
	return 0, false
}

// at returns the item that a number refers to, if there is one.
func at[T any](list []T, number float64) (item T, ok bool) {
	if i, ok := index(number, len(list)); ok {
		return list[i], true
	}
	return item, false
}

// table reads the named columns of a table in either format: processed, with
// an array a column, or raw, with rows under "data" and the columns' places
// under "schema". A cell that is an object is a marker's payload, and reads as
// its index in p.payloads. A table that breaks off is nil.
func (p *parser) table(names ...string) table {
	t, places := table{}, map[string]float64{}
	p.cells, p.rowEnds = p.cells[:0], p.rowEnds[:0]
	for key := range p.json.Object() {
		name := string(key)
		switch {
		case name == "schema":
			for key := range p.json.Object() {
				name := string(key)
				places[name] = p.json.Number()
			}
		case name == "data" || slices.Contains(names, name):
			var col column
			for range p.json.Rows() {
				if kind := p.json.Kind(); kind != jsontext.KindBeginArray {
					col = push(col, p.cell(kind))
					continue
				}
				for range p.json.Array() {
					p.cells = push(p.cells, p.cell(p.json.Kind()))
				}
				p.rowEnds = push(p.rowEnds, len(p.cells))
			}
			t[name] = col
		default:
			p.json.Skip()
		}
	}
	if p.json.Failed() {
		return nil
	}
	for _, name := range names {
		if place, ok := places[name]; ok {
			t[name] = transpose(p.cells, p.rowEnds, place)
		}
	}
	return t
}

// skipTable passes over a table without holding more than a column or a row.
func (p *parser) skipTable() {
	for key := range p.json.Object() {
		if string(key) != "data" {
			p.json.Skip()
			continue
		}
		for range p.json.Rows() {
			p.json.Skip()
		}
	}
}

// cell reads the next value, which is of the given kind.
func (p *parser) cell(kind jsontext.Kind) float64 {
	if kind == jsontext.KindBeginObject {
		return float64(p.payload())
	}
	if p.inMarkers {
		return p.number()
	}
	return p.json.Number()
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
