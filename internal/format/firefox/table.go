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
// its index in p.payloads.
func (p *parser) table(names ...string) table {
	var (
		t      = table{}
		places = map[string]float64{}
		cells  column
		ends   []int // of each row in cells
	)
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
					col = append(col, p.cell())
					continue
				}
				for range p.elements() {
					cells = append(cells, p.cell())
				}
				ends = append(ends, len(cells))
			}
			t[name] = col
		default:
			p.skip()
		}
	}
	for _, name := range names {
		if place, ok := places[name]; ok {
			t[name] = transpose(cells, ends, place)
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
