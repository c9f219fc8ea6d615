// Package geckofile is the part of a spanmark profile that its writer and its
// reader must agree on: the metadata, the marker types, and how typed attribute
// values are shown as text. The rest follows the Firefox Profiler's processed
// format.
//
// Traces are read back from the metadata and the markers alone. Nothing that is
// read refers to the profile's shared tables, which the viewer rewrites when it saves.
package geckofile

import "github.com/go-json-experiment/json/jsontext"

const (
	// Origin is [Meta.ImportedFrom] in every profile that spanmark writes.
	Origin = "OpenTelemetry traces, by spanmark"
	// Layout is the version of what this package describes. Raise it for any
	// change that an older reader would misread, and go on reading all before it.
	//
	// Layout 2 added these to a marker's data: "copy", which says that the marker is
	// only for show; "service" and "instance", which are not read back either; and
	// fields that hold a text as a list of its lines.
	Layout = 2
	// MaxLanes is the most threads that a process may be given. Finding a free
	// one takes time in proportion to their number.
	MaxLanes = 1000
	// MaxBands is how many traces get a band of the Marker Chart. Their numbers have two digits.
	MaxBands = 99
	// CriticalPathThread is the index of the thread "Critical path".
	CriticalPathThread = 1
)

// Meta is a profile's metadata. It comes first in the file.
type Meta struct {
	ImportedFrom string `json:"importedFrom"`
	Layout       int    `json:"spanmarkLayout"`

	GeckoVersion     int     `json:"version"`
	ProcessedVersion int     `json:"preprocessedProfileVersion"`
	Product          string  `json:"product"`
	Interval         float64 `json:"interval"`
	// StartTime is in Unix milliseconds. Other times are milliseconds after it.
	StartTime      int64   `json:"startTime"`
	ProfilingStart float64 `json:"profilingStartTime"`
	ProfilingEnd   float64 `json:"profilingEndTime"`

	ProcessType     int   `json:"processType"`
	Stackwalk       int   `json:"stackwalk"`
	Symbolicated    bool  `json:"symbolicated"`
	NoSymbolication bool  `json:"symbolicationNotSupported"`
	OneStackType    bool  `json:"usesOnlyOneStackType"`
	NotOnSearchfox  bool  `json:"sourceCodeIsNotOnSearchfox"`
	KeepThreadOrder bool  `json:"keepProfileThreadOrder"`
	VisibleThreads  []int `json:"initialVisibleThreads"`
	SelectedThreads []int `json:"initialSelectedThreads"`

	Categories []Category `json:"categories"`
	Schemas    []Schema   `json:"markerSchema"`
	Sections   []Section  `json:"extra"`
}

// A Category colours frames and groups markers.
type Category struct {
	Name          string   `json:"name"`
	Color         string   `json:"color"`
	Subcategories []string `json:"subcategories"`
}

// The marker types of spans and events that have no type of their own.
const (
	TypeSpan  = "Span"
	TypeEvent = "SpanEvent"
)

// A Schema tells the viewer how to show a marker type.
type Schema struct {
	Name         string   `json:"name"`
	ChartLabel   string   `json:"chartLabel"`
	TooltipLabel string   `json:"tooltipLabel"`
	TableLabel   string   `json:"tableLabel"`
	Display      []string `json:"display"`
	ColorField   string   `json:"colorField"`
	Fields       []Field  `json:"fields"`
	Graphs       []Graph  `json:"graphs,omitempty"`
}

// A Field is one value of a marker's data.
type Field struct {
	Key   string `json:"key"`
	Label string `json:"label"`
	// Format is a string, or an object for a table.
	Format jsontext.Value `json:"format"`
	Hidden bool           `json:"hidden,omitzero"`
	// Attribute is the key of the attribute that a typed marker's field shows.
	Attribute string `json:"attribute,omitempty"`
}

// The formats of fields that show nanoseconds as milliseconds.
const (
	FormatDuration = `"duration"`
	FormatTime     = `"time"` // It counts from [Meta.StartTime].
)

// A Graph draws a field as a track.
type Graph struct {
	Key   string `json:"key"`
	Type  string `json:"type"`
	Color string `json:"color"`
}

// A Section of the viewer's Profile Info panel shows one resource or scope.
// Markers refer to each by its place among the sections of its kind.
type Section struct {
	Label   string  `json:"label"`
	Kind    string  `json:"kind"`
	Entries []Entry `json:"entries"`
}

// The kinds of section.
const (
	KindResource = "resource"
	KindScope    = "scope"
	KindNote     = "note" // It is for people, and is not read back.
)

// An Entry is one line of a section.
type Entry struct {
	Label  string `json:"label"`
	Format string `json:"format"`
	Value  string `json:"value"`
	Holds  string `json:"holds,omitempty"`
}

// What an entry holds. The label of an attribute is its key.
const (
	HoldsString    = ""
	HoldsLiteral   = "literal"
	HoldsName      = "name"
	HoldsVersion   = "version"
	HoldsSchemaURL = "schemaUrl"
	HoldsDropped   = "dropped"
)

// Kinds and Statuses name a span's kind and status code in a marker's data. A
// value past their ends is written as its number, and zero is left out.
var (
	Kinds    = []string{"", "internal", "server", "client", "producer", "consumer"}
	Statuses = []string{"", "ok", "error"}
)

// A Slot says where a marker shows one attribute. The hidden field "slots" has
// one for each attribute in order, and is left out if all are [SlotPlain].
type Slot uint32

const (
	// SlotPlain is the next row of the table "attributes". It holds a JSON
	// string, boolean or integer.
	SlotPlain Slot = iota
	// SlotLiteral is the next row, and holds a literal: see [AppendLiteral].
	SlotLiteral
	firstFieldSlot
)

// FieldSlot is the field with that index in the marker's schema. JSON does not
// tell a whole double from an integer, so the slot does.
func FieldSlot(index int, double bool) Slot {
	if double {
		return firstFieldSlot + Slot(2*index+1)
	}
	return firstFieldSlot + Slot(2*index)
}

// Field is the inverse of [FieldSlot].
func (s Slot) Field() (index int, double bool) {
	return int((s - firstFieldSlot) / 2), (s-firstFieldSlot)%2 == 1
}
