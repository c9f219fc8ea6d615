package gecko

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

const (
	keyExceptionStack = string(semconv.ExceptionStacktraceKey)
	// formatLines is the viewer's format for a list of strings.
	formatLines marker.Format = "list"
)

var (
	textFormat       = jsontext.Value(`"string"`)
	sharedTextFormat = jsontext.Value(`"unique-string"`) // An index of the profile's strings.
	integerFormat    = jsontext.Value(`"integer"`)

	nameField     = geckofile.Field{Key: "name", Label: "Name", Format: textFormat}
	serviceField  = geckofile.Field{Key: "service", Label: "Service", Format: sharedTextFormat}
	instanceField = geckofile.Field{Key: "instance", Label: "Instance", Format: sharedTextFormat}
	traceIDField  = geckofile.Field{Key: "traceId", Label: "Trace ID", Format: textFormat}
	spanIDField   = geckofile.Field{Key: "spanId", Label: "Span ID", Format: textFormat}
	colorField    = geckofile.Field{Key: "color", Label: "Color", Format: textFormat, Hidden: true}
	tableField    = geckofile.Field{Key: "attributes", Label: "Attributes", Format: jsontext.Value(
		`{"type":"table","columns":[{"type":"string"},{"type":"string"}]}`)}
	droppedField = geckofile.Field{Key: "droppedAttributes", Label: "Dropped attributes", Format: integerFormat}

	eventFields = []geckofile.Field{
		serviceField, instanceField, tableField, traceIDField, spanIDField, droppedField, colorField,
	}
	spanFields = []geckofile.Field{
		serviceField,
		instanceField,
		{Key: "kind", Label: "Kind", Format: textFormat},
		{Key: "status", Label: "Status", Format: textFormat},
		{Key: "statusMessage", Label: "Message", Format: textFormat},
		tableField,
		traceIDField,
		spanIDField,
		{Key: "parentId", Label: "Parent ID", Format: textFormat},
		{Key: "clockShift", Label: "Shifted for clock skew", Format: textFormat},
		{Key: "traceState", Label: "Trace state", Format: textFormat},
		{Key: "links", Label: "Links", Format: jsontext.Value(`{"type":"table","columns":[` +
			`{"label":"Trace ID"},{"label":"Span ID"},{"label":"Attributes"},` +
			`{"label":"State"},{"label":"Flags"},{"label":"Dropped"}]}`)},
		droppedField,
		{Key: "droppedEvents", Label: "Dropped events", Format: integerFormat},
		{Key: "droppedLinks", Label: "Dropped links", Format: integerFormat},
		colorField,
	}

	// stackFields show stack traces line by line, in markers of every type.
	stackFields = []marker.Field{
		{Key: keyExceptionStack, Label: "Exception stack"},
		{Key: marker.KeyStack, Label: "Stack"},
	}

	// otherKeys occur in a marker's data without being fields, or mean
	// something to the viewer or to JavaScript wherever they occur.
	otherKeys = []string{
		"type", "copy", "cause", "origin", "flags", "slots", "exactTimes",
		"unfinished", "innerWindowID", "threadId", "startTime", "endTime",
		"__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__",
		"__proto__", "constructor", "hasOwnProperty", "isPrototypeOf",
		"propertyIsEnumerable", "toJSON", "toLocaleString", "toString", "valueOf",
	}
	// viewerNames are marker types, or names, of which the viewer expects Firefox's own data.
	viewerNames = []string{
		"CompositorScreenshot", "FileIO", "GCMajor", "GCMinor", "GCSlice",
		"IPC", "Jank", "Network", "PreferenceRead", "__proto__",
	}
	// A label's template cannot name a key that has other characters.
	notInTemplate = regexp.MustCompile(`\W`)
)

// A markerType says how the spans or events of one type become markers.
type markerType struct {
	openings openings
	fields   map[string]typedField // By attribute.
	graphs   []string              // The attributes that are drawn as graphs.
	label    []labelField
}

// A typedField shows an attribute by itself, outside the table of attributes.
type typedField struct {
	index   int    // In the viewer's schema.
	opening string // The JSON before its value.
	format  marker.Format
	graph   bool
}

type markerTypes struct {
	schemas     []geckofile.Schema
	all         []*markerType // In the order of the first schemas.
	span, event *markerType
	note        *markerType
	byScope     []*markerType // Nil for a scope without a schema.
	names       uniqueNames
}

func newMarkerTypes(tree *spantree.Tree) markerTypes {
	t := markerTypes{byScope: make([]*markerType, len(tree.Scopes())), names: newUniqueNames(viewerNames)}
	t.span = t.add(marker.Schema{Type: geckofile.TypeSpan}, spanFields)
	t.event = t.add(marker.Schema{Type: geckofile.TypeEvent}, eventFields)
	byText := map[string]*markerType{}
	for _, scope := range tree.Scopes() {
		text, _ := scope.Attributes.Get(marker.KeySchema)
		typ, seen := byText[text.Str()]
		// Spans with a schema that cannot be read are shown as any other.
		var schema marker.Schema
		isNew := !seen && len(text.Str()) <= wire.MaxParsedText
		if isNew && json.Unmarshal([]byte(text.Str()), &schema) == nil && schema.Type != "" {
			typ = t.add(schema, spanFields)
		}
		byText[text.Str()], t.byScope[scope.Index] = typ, typ
	}
	t.note = t.add(marker.Schema{Type: "Note"}, nil)
	t.writeLabels(tree)
	t.addVariants()
	return t
}

func (t *markerTypes) ofSpan(s spantree.Span) *markerType {
	return cmp.Or(t.byScope[s.Scope().Index], t.span)
}

func (t *markerTypes) ofEvent(tree *spantree.Tree, e spantree.Event) *markerType {
	if scope := tree.TypeScope(e); scope != nil {
		return cmp.Or(t.byScope[scope.Index], t.event)
	}
	return t.event
}

func (t *markerTypes) add(schema marker.Schema, common []geckofile.Field) *markerType {
	shown := geckofile.Schema{
		Name: t.names.take(schema.Type), Display: []string{inChartTab, inTableTab},
		ColorField: colorField.Key, Fields: []geckofile.Field{nameField},
	}
	typ := &markerType{fields: map[string]typedField{}}
	keys := newUniqueNames(otherKeys)
	for _, f := range append(slices.Clone(common), nameField) {
		keys.take(f.Key)
	}
	for _, f := range schema.Fields {
		if f.Format == marker.FormatEntity {
			f.Label, f.Key = cmp.Or(f.Label, f.Key), f.Key+".name"
		}
		if _, repeated := typ.fields[f.Key]; repeated || f.Key == "" {
			continue
		}
		key := f.Key
		if f.InLabel {
			key = notInTemplate.ReplaceAllString(key, "_")
		}
		key = keys.take(key)
		if f.InLabel {
			typ.label = append(typ.label, labelField{attribute: f.Key, key: key})
		}
		typ.addField(&shown, f, key, knownFormat(f.Format))
	}
	shown.Fields = append(shown.Fields, common...)
	for _, f := range stackFields {
		if _, declared := typ.fields[f.Key]; !declared {
			typ.addField(&shown, f, keys.take(f.Key), formatLines)
		}
	}
	t.schemas, t.all = append(t.schemas, shown), append(t.all, typ)
	return typ
}

// knownFormat returns a format that the viewer has.
func knownFormat(format marker.Format) marker.Format {
	switch format {
	case marker.FormatURL, marker.FormatFilePath, marker.FormatSanitizedString,
		marker.FormatInteger, marker.FormatDecimal, marker.FormatDuration,
		marker.FormatMilliseconds, marker.FormatSeconds, marker.FormatTime, marker.FormatBytes, marker.FormatPercentage:
		return format
	default:
		return marker.FormatString
	}
}

func (t *markerType) addField(shown *geckofile.Schema, f marker.Field, key string, format marker.Format) {
	field := typedField{index: len(shown.Fields), opening: "," + quote(key) + ":", format: format}
	field.graph = f.Graph == marker.GraphLine || f.Graph == marker.GraphFilled || f.Graph == marker.GraphBar
	if field.graph {
		color := palette[len(t.graphs)%len(palette)].marker
		shown.Graphs = append(shown.Graphs, geckofile.Graph{Key: key, Type: string(f.Graph), Color: color})
		t.graphs = append(t.graphs, f.Key)
	}
	shown.Fields = append(shown.Fields, geckofile.Field{
		Key: key, Label: cmp.Or(f.Label, f.Key), Format: jsontext.Value(quote(string(field.format))), Attribute: f.Key,
	})
	t.fields[f.Key] = field
}

func quote(s string) string {
	var o output
	o.text(s)
	return string(o.buf)
}

// uniqueNames counts how often each name was asked for.
type uniqueNames map[string]int

func newUniqueNames(taken []string) uniqueNames {
	u := uniqueNames{}
	for _, name := range taken {
		u[name] = 1
	}
	return u
}

// take returns name or, if that is taken, name with a number after it.
func (u uniqueNames) take(name string) string {
	free := name
	for u[free] > 0 {
		u[name]++
		free = name + "_" + strconv.Itoa(u[name])
	}
	u[free] = 1
	return free
}
