package geckotest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The tabs that show markers.
const (
	MarkerChart = "marker-chart"
	MarkerTable = "marker-table"
)

// A Marker is one row of a thread's marker table, with its indexes looked up.
type Marker struct {
	Name, Category string
	Start, End     time.Duration
	Instant        bool
	Data           map[string]any
}

// Shows reports whether a tab shows the markers of a type.
func (p *Profile) Shows(tab string, markerType any) bool {
	return slices.ContainsFunc(p.Meta.MarkerSchema, func(s Schema) bool {
		return s.Name == markerType && slices.Contains(s.Display, tab)
	})
}

// Markers returns the markers of a thread that a tab shows.
func (p *Profile) Markers(t Thread, tab string) (markers []Marker) {
	for i := range t.Markers.Length {
		if !p.Shows(tab, t.Data(i)["type"]) {
			continue
		}
		markers = append(markers, Marker{
			Name:     p.Shared.StringArray[t.Markers.Int("name", i)],
			Category: p.Meta.Categories[t.Markers.Int("category", i)].Name,
			Start:    t.Markers.Time("startTime", i),
			End:      t.Markers.Time("endTime", i),
			Instant:  t.Markers.Int("phase", i) == 0,
			Data:     t.Data(i),
		})
	}
	return markers
}

// A Row is one line of the Marker Chart.
type Row struct {
	Heading, Name string
	Markers       []Marker
}

// maxRows is the most rows that the chart gives to one name.
const maxRows = 300

// Chart lays markers out by the viewer's rules. In the order of their starts, each
// takes the first row of its name that has room, and instants have one row to
// themselves. A name stands under the category of its first marker. Rows are sorted
// by that heading, and then by name.
func Chart(markers []Marker) (rows []Row) {
	type group struct {
		name    string
		instant bool
	}
	rowsOf := map[group][]int{}
	byStart := func(a, b Marker) int { return cmp.Compare(a.Start, b.Start) }
	for _, m := range slices.SortedStableFunc(slices.Values(markers), byStart) {
		g := group{m.Name, m.Instant}
		fit := slices.IndexFunc(rowsOf[g], func(row int) bool {
			drawn := rows[row].Markers
			return m.Instant || drawn[len(drawn)-1].End <= m.Start
		})
		if fit >= 0 {
			row := &rows[rowsOf[g][fit]]
			row.Markers = append(row.Markers, m)
		} else if len(rowsOf[g]) < maxRows {
			rowsOf[g] = append(rowsOf[g], len(rows))
			rows = append(rows, Row{Heading: m.Category, Name: m.Name, Markers: []Marker{m}})
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Heading, b.Heading), cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)))
	})
	return rows
}

// Headings returns the chart's headings, from the top.
func Headings(rows []Row) (headings []string) {
	for _, row := range rows {
		headings = append(headings, row.Heading)
	}
	return slices.Compact(headings)
}

// CheckBands returns an error if a numbered heading has a marker of a trace that it
// does not name, or a span that is not below its parent. Span ids must be unique in a trace.
func CheckBands(rows []Row) error {
	type span struct{ trace, id any }
	rowOf := map[span]int{}
	for i, row := range rows {
		for _, m := range row.Markers {
			if !m.Instant {
				rowOf[span{m.Data["traceId"], m.Data["spanId"]}] = i
			}
		}
	}
	for i, row := range rows {
		if row.Heading[0] < '0' || row.Heading[0] > '9' {
			continue
		}
		for _, m := range row.Markers {
			if !strings.Contains(row.Heading, fmt.Sprint(m.Data["traceId"])) {
				return fmt.Errorf("%v of the trace %v is under %q", m.Data["name"], m.Data["traceId"], row.Heading)
			}
			if parent, ok := rowOf[span{m.Data["traceId"], m.Data["parentId"]}]; ok && parent >= i {
				return fmt.Errorf("%v is in row %d, and its parent in row %d", m.Data["name"], i, parent)
			}
		}
	}
	return nil
}
