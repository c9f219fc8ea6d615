package bridge

import (
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// lineType is [Log] for markers that have attributes of their own.
var lineType = func() (t markerType) {
	plan, _ := payload.NewPlan(reflect.TypeFor[LogLine](), reflect.TypeFor[Entity]()) // It has two strings.
	schema := &marker.Schema{Type: "log", Fields: plan.Fields}
	definition := record.Type{Name: "log", Schema: schema, HasAttributes: true}
	_ = t.register(definition, marker.Log, plan) // There is room for the first few types.
	return t
}()

// A lineEncoder makes the record of a log line. It keeps its memory from line to line.
type lineEncoder struct {
	attributeList
	record record.Marker
}

var lineEncoders = sync.Pool{New: func() any {
	return &lineEncoder{attributeList: attributeList{dottedKeys: map[string]string{}}}
}}

// maxLineSize bounds a line's record, but for the attributes that say what was lost.
const maxLineSize = 64 << 10

// reset begins a line with some attributes.
func (e *lineEncoder) reset(attrs []attribute.KeyValue, isIncomplete bool) {
	clear(e.attrs)
	e.attrs = append(e.attrs[:0], attrs...)
	e.isIncomplete = isIncomplete
	if cap(e.record) > 2*maxLineSize {
		e.record = nil
	}
}

// encode returns the line's record, without the values that the recorder hides. It is valid
// until the next call. No text takes more than a quarter of it, and so none crowds out the rest.
func (e *lineEncoder) encode(r *Recorder, head *record.MarkerHead, line LogLine) record.Marker {
	maxSize := min(maxLineSize, r.buffer.Largest()/2)
	limits := wire.ValueLimits{Length: -1, Depth: maxValueDepth}
	head.Type = lineType.number
	line.Message = e.cut(line.Message, maxSize/4)
	e.record = lineType.encode(r, e.record, head, nil, payload.Of(&line))

	attrs := r.config.filter.Attributes(e.attrs)
	for i := range attrs {
		kv := &attrs[i]
		if hidesPartOf(r.config.filter, string(kv.Key)) {
			kv.Value = attribute.StringValue(redact.Text)
		} else if kv.Value.Type() == attribute.STRING {
			kv.Value = attribute.StringValue(e.cut(kv.Value.AsString(), maxSize/4))
		}
		size := len(e.record)
		e.record = record.AppendOwnAttribute(e.record, kv, limits)
		if len(e.record) > maxSize {
			e.record, e.isIncomplete = e.record[:size], true
		}
	}
	if e.isIncomplete {
		flag := attribute.Bool(marker.KeyIncomplete, true)
		e.record = record.AppendOwnAttribute(e.record, &flag, limits)
	}
	return e.record
}

// cut returns the whole characters in the first size bytes of a text.
func (e *lineEncoder) cut(text string, size int) string {
	if len(text) <= size {
		return text
	}
	e.isIncomplete = true
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[size]); back++ {
		size--
	}
	return text[:size]
}

// hidesPartOf reports whether a filter hides a dotted key, or any consecutive parts of it. So a
// pattern covers a key in whatever group it is logged, and all members of a group that it names.
func hidesPartOf(filter *redact.Filter, key string) bool {
	for more := filter != nil; more; _, key, more = strings.Cut(key, ".") {
		for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '.') {
			if filter.Hides(key[:end]) {
				return true
			}
		}
	}
	return false
}
