package firefox

import (
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// A schema is a marker type as the profile declares it.
type schema struct {
	name, chartLabel string
	fields           []schemaField
	graphs           map[string]marker.Graph
}

type schemaField struct{ key, label, format string }

// screenshotSchema is what the viewer assumes, since Firefox declares none.
var screenshotSchema = schema{
	name:   "CompositorScreenshot",
	fields: []schemaField{{key: "url", format: "unique-string"}},
}

func (p *parser) schema() schema {
	var s schema
	for key := range p.json.Object() {
		switch string(key) {
		case "name":
			s.name = p.text()
		case "chartLabel":
			s.chartLabel = p.text()
		case "fields", "data":
			for range p.json.Array() {
				// A row without a key is static text.
				if m := p.textMembers(); m["key"] != "" {
					s.fields = append(s.fields, schemaField{m["key"], m["label"], m["format"]})
				}
			}
		case "graphs":
			s.graphs = map[string]marker.Graph{}
			for range p.json.Array() {
				m := p.textMembers()
				s.graphs[m["key"]] = marker.Graph(m["type"])
			}
		default:
			p.json.Skip()
		}
	}
	return s
}

// textMembers reads the members of an object that are strings. The others say
// how to draw a value, and hold none.
func (p *parser) textMembers() map[string]string {
	m := map[string]string{}
	for key := range p.json.Object() {
		name := string(key)
		if p.json.Kind() == '"' {
			m[name] = p.text()
		} else {
			p.json.Skip()
		}
	}
	return m
}

// An encoding says how a field's number is to be read.
type encoding uint8

const (
	plain encoding = iota
	fractional
	microseconds
	stringIndex
	flowID
	terminatingFlowID
)

// formats translates the formats of Firefox's fields. Any other shows as text.
var formats = map[string]struct {
	shown    marker.Format
	encoding encoding
}{
	"integer":             {marker.FormatInteger, plain},
	"hexadecimal":         {marker.FormatInteger, plain},
	"bytes":               {marker.FormatBytes, plain},
	"nanoseconds":         {marker.FormatDuration, plain},
	"microseconds":        {marker.FormatDuration, microseconds},
	"duration":            {marker.FormatMilliseconds, fractional},
	"milliseconds":        {marker.FormatMilliseconds, fractional},
	"time":                {marker.FormatMilliseconds, fractional},
	"seconds":             {marker.FormatSeconds, fractional},
	"decimal":             {marker.FormatDecimal, fractional},
	"percentage":          {marker.FormatPercentage, fractional},
	"url":                 {marker.FormatURL, plain},
	"file-path":           {marker.FormatFilePath, plain},
	"sanitized-string":    {marker.FormatSanitizedString, plain},
	"unique-string":       {marker.FormatString, stringIndex},
	"flow-id":             {marker.FormatString, flowID},
	"terminating-flow-id": {marker.FormatString, terminatingFlowID},
}

// A markerType is what the markers with one payload type share.
type markerType struct {
	schema          *marker.Schema
	encodings       map[word]encoding
	async, hasFlows bool
}

func (s *payloadStore) newMarkerType(decl schema) *markerType {
	t := &markerType{schema: &marker.Schema{Type: decl.name}, encodings: map[word]encoding{}}
	inLabel := map[string]bool{}
	for _, rest := range strings.Split(decl.chartLabel, "{marker.data.")[1:] {
		key, _, _ := strings.Cut(rest, "}")
		inLabel[key] = true
	}
	for _, f := range decl.fields {
		format, known := formats[f.format]
		if !known {
			format.shown = marker.FormatString
		}
		if format.encoding != plain {
			t.encodings[s.intern([]byte(f.key))] = format.encoding
		}
		t.hasFlows = t.hasFlows || format.encoding == flowID || format.encoding == terminatingFlowID
		t.schema.Fields = append(t.schema.Fields, marker.Field{
			Key: f.key, Label: f.label, Format: format.shown, InLabel: inLabel[f.key], Graph: decl.graphs[f.key],
		})
	}
	return t
}

// markerTypes returns, by word, the type of each payload. Each process declares
// the types that it used; the first declaration holds.
func (p *parser) markerTypes() []*markerType {
	declared := map[string]*markerType{"": {}}
	for _, own := range []*marker.Schema{requestSchema, messageSchema, majorSchema, sliceSchema, minorSchema} {
		declared[own.Type] = &markerType{schema: own}
	}
	for _, decl := range append(p.schemas, screenshotSchema) {
		if declared[decl.name] == nil {
			declared[decl.name] = p.newMarkerType(decl)
		}
	}
	types := make([]*markerType, len(p.words))
	for w, name := range p.words {
		types[w] = declared[name]
		if types[w] == nil {
			types[w] = &markerType{schema: &marker.Schema{Type: name}}
		}
		types[w].async = asyncTypes[name]
	}
	return types
}
