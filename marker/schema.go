package marker

// A Schema describes a marker type: what its fields are called, and how a
// viewer shows them. It travels with the spans as JSON, in the scope attribute
// [KeySchema].
type Schema struct {
	// Type names the marker type, and the instrumentation scope of its spans.
	Type   string  `json:"type"`
	Fields []Field `json:"fields,omitempty"`
}

// A Field describes one attribute of a marker type.
type Field struct {
	Key string `json:"key"`
	// Label is the field's name in a tooltip. It defaults to Key.
	Label  string `json:"label,omitempty"`
	Format Format `json:"format,omitempty"`
	// InLabel shows the value beside the marker's name in charts and tables.
	InLabel bool `json:"inLabel,omitempty"`
	// Graph draws the values over time as a track. An instant with such a
	// field is a counter.
	Graph Graph `json:"graph,omitempty"`
}

// A Format says what a field's value means. A viewer shows a format that it
// does not know as text.
type Format string

// The formats of fields.
const (
	FormatString       Format = "string"
	FormatInteger      Format = "integer"
	FormatDecimal      Format = "decimal"
	FormatDuration     Format = "duration" // nanoseconds, as in time.Duration
	FormatMilliseconds Format = "milliseconds"
	FormatSeconds      Format = "seconds"
	FormatTime         Format = "time" // Unix nanoseconds
	FormatBytes        Format = "bytes"
	FormatPercentage   Format = "percentage" // a fraction: 1 is 100%
	FormatURL          Format = "url"
	FormatFilePath     Format = "file-path"
	FormatEntity       Format = "entity" // see [Entity.AppendAttributes]

	// FormatSanitizedString is text that the Firefox Profiler removes when a profile is shared.
	FormatSanitizedString Format = "sanitized-string"
)

// A Graph is a way to draw a numeric field as a track.
type Graph string

// The kinds of graph.
const (
	GraphLine   Graph = "line"
	GraphFilled Graph = "line-filled"
	GraphBar    Graph = "bar"
)
