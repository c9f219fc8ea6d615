package jaeger

import (
	"cmp"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

func (r *reader) tags(attrs pcommon.Map) {
	var keys, types, texts []string
	// composites has the values that are arrays or objects, as Grafana writes them, by index.
	var composites map[int]pcommon.Value
	for range r.d.Array() {
		var key, typ, text string
		quoted := false
		for name := range r.d.Object() {
			switch string(name) {
			case "key":
				key = r.d.Str()
			case "type":
				typ = r.d.Str()
			case "value":
				kind := r.d.Kind()
				quoted = kind == '"'
				if kind == '{' || kind == '[' {
					composites = r.composite(composites, len(keys))
				} else {
					text = r.d.Str()
				}
			default:
				r.d.SkipUnknown()
			}
		}
		if typ == "" && !quoted {
			typ = jsonstream.TypeOf(text)
		}
		if !r.d.Failed() {
			keys, types, texts = append(keys, key), append(types, typ), append(texts, text)
		}
	}
	attrconv.Fill(attrs, keys, func(i int, v pcommon.Value) {
		if composite, ok := composites[i]; ok {
			composite.MoveTo(v)
		} else {
			jsonstream.SetTyped(v, types[i], texts[i])
		}
	})
}

// composite reads a value into all[i], and makes the map if need be.
func (r *reader) composite(all map[int]pcommon.Value, i int) map[int]pcommon.Value {
	if all == nil {
		all = map[int]pcommon.Value{}
	}
	all[i] = pcommon.NewValueEmpty()
	r.d.Value(all[i])
	return all
}

// addFields adds the tags that Elasticsearch keeps as the fields of an object,
// where '@' stands for each dot of a key.
func addFields(attrs, fields pcommon.Map) {
	if fields.Len() == 0 {
		return
	}
	listed := pcommon.NewMap()
	attrs.MoveTo(listed)
	var keys []string
	var values []pcommon.Value
	for key, v := range listed.All() {
		keys, values = append(keys, key), append(values, v)
	}
	for key, v := range fields.All() {
		keys, values = append(keys, strings.ReplaceAll(key, "@", ".")), append(values, v)
	}
	attrconv.Fill(attrs, keys, func(i int, v pcommon.Value) { values[i].MoveTo(v) })
}

var kinds = map[string]ptrace.SpanKind{
	"internal": ptrace.SpanKindInternal,
	"server":   ptrace.SpanKindServer,
	"client":   ptrace.SpanKindClient,
	"producer": ptrace.SpanKindProducer,
	"consumer": ptrace.SpanKindConsumer,
}

// statusCodes has Jaeger's names, and the numbers that Grafana writes.
var statusCodes = map[string]ptrace.StatusCode{
	"UNSET": ptrace.StatusCodeUnset, "0": ptrace.StatusCodeUnset,
	"OK": ptrace.StatusCodeOk, "1": ptrace.StatusCodeOk,
	"ERROR": ptrace.StatusCodeError, "2": ptrace.StatusCodeError,
}

// noteUnlifted names the tags that stand for a field, but that [liftTags] could not read.
func (r *reader) noteUnlifted(attrs pcommon.Map) {
	if kind := text(attrs, "span.kind"); kind != "" && kind != "unspecified" {
		r.d.Notef("the tag span.kind stays an attribute: %.40q is no kind", kind)
	}
	if code := text(attrs, "otel.status_code"); code != "" {
		r.d.Notef("the tag otel.status_code stays an attribute: %.40q is no status", code)
	}
}

// liftTags moves back the fields that Jaeger's model keeps in tags.
func liftTags(s ptrace.Span, scope pcommon.InstrumentationScope) {
	attrs := s.Attributes()
	scope.SetName(cmp.Or(take(attrs, "otel.scope.name"), take(attrs, "otel.library.name")))
	scope.SetVersion(cmp.Or(take(attrs, "otel.scope.version"), take(attrs, "otel.library.version")))
	s.TraceState().FromRaw(take(attrs, "w3c.tracestate"))
	if kind, ok := kinds[strings.ToLower(text(attrs, "span.kind"))]; ok {
		s.SetKind(kind)
		take(attrs, "span.kind")
	}

	s.Status().SetMessage(take(attrs, "otel.status_description"))
	if code, ok := statusCodes[strings.ToUpper(text(attrs, "otel.status_code"))]; ok {
		s.Status().SetCode(code)
		take(attrs, "otel.status_code")
	}
	if text(attrs, "error") == "true" {
		s.Status().SetCode(ptrace.StatusCodeError)
		take(attrs, "error")
	}
}

func text(attrs pcommon.Map, key string) string {
	if v, ok := attrs.Get(key); ok {
		return v.AsString()
	}
	return ""
}

// take removes a tag and returns its text. Unlike Map.Remove, it keeps the
// order of the others.
func take(attrs pcommon.Map, key string) string {
	found := text(attrs, key)
	attrs.RemoveIf(func(k string, _ pcommon.Value) bool { return k == key })
	return found
}
