package gecko

import "github.com/spanmark/spanmark/internal/format/geckofile"

// The tabs that a schema can show its markers in.
const (
	inChartTab = "marker-chart"
	inTableTab = "marker-table"
)

// openings has the JSON that begins a marker's data, for each way to draw a type.
// Only a schema says which tabs show a marker, so a type has several.
type openings struct {
	original, copy           string // In both tabs.
	tableOriginal, tableCopy string
	chartCopy                string
}

func (t *markerType) opening(d drawing) string {
	switch {
	case d.style == inWaterfall:
		return t.openings.chartCopy
	case d.style == inTable && d.copy:
		return t.openings.tableCopy
	case d.style == inTable:
		return t.openings.tableOriginal
	case d.copy:
		return t.openings.copy
	default:
		return t.openings.original
	}
}

// addVariants gives each type its openings, and adds the schemas that they name.
func (t *markerTypes) addVariants() {
	for i, typ := range t.all {
		schema := t.schemas[i]
		copied := schema.Name
		if len(schema.Graphs) > 0 {
			copied = t.addVariant(schema, " (copy)", inChartTab, inTableTab)
		}
		table := t.addVariant(schema, " (table)", inTableTab)
		chart := t.addVariant(schema, " (chart)", inChartTab)
		typ.openings = openings{
			original:      originalOpening(schema.Name),
			copy:          copyOpening(copied),
			tableOriginal: originalOpening(table),
			tableCopy:     copyOpening(table),
			chartCopy:     copyOpening(chart),
		}
	}
}

// addVariant adds a schema like another, and returns its name. It has no graphs,
// which would become further tracks.
func (t *markerTypes) addVariant(schema geckofile.Schema, suffix string, tabs ...string) string {
	schema.Name = t.names.take(schema.Name + suffix)
	schema.Display = tabs
	schema.Graphs = nil
	t.schemas = append(t.schemas, schema)
	return schema.Name
}

func originalOpening(schema string) string { return `{"type":` + quote(schema) + `,"name":` }
func copyOpening(schema string) string     { return `{"type":` + quote(schema) + `,"copy":true,"name":` }
