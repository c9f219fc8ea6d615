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
				quoted = r.d.Kind() == '"'
				text = r.d.Str()
			default:
				r.d.Skip()
			}
		}
		if typ == "" && !quoted {
			typ = typeOf(text)
		}
		if !r.d.Failed() {
			keys, types, texts = append(keys, key), append(types, typ), append(texts, text)
		}
	}
	attrconv.Fill(attrs, keys, func(i int, v pcommon.Value) { jsonstream.SetTyped(v, types[i], texts[i]) })
}

// typeOf tells the type of a bare JSON value.
func typeOf(text string) string {
	switch {
	case text == "true" || text == "false":
		return "bool"
	case strings.ContainsAny(text, ".eE"):
		return "float64"
	default:
		return "int64"
	}
}

var kinds = map[string]ptrace.SpanKind{
	"internal": ptrace.SpanKindInternal,
	"server":   ptrace.SpanKindServer,
	"client":   ptrace.SpanKindClient,
	"producer": ptrace.SpanKindProducer,
	"consumer": ptrace.SpanKindConsumer,
}

// liftTags moves back the fields that Jaeger's model keeps in tags.
func liftTags(s ptrace.Span, scope pcommon.InstrumentationScope) {
	attrs := s.Attributes()
	scope.SetName(cmp.Or(take(attrs, "otel.scope.name"), take(attrs, "otel.library.name")))
	scope.SetVersion(cmp.Or(take(attrs, "otel.scope.version"), take(attrs, "otel.library.version")))
	s.TraceState().FromRaw(take(attrs, "w3c.tracestate"))
	if kind, ok := kinds[text(attrs, "span.kind")]; ok {
		s.SetKind(kind)
		take(attrs, "span.kind")
	}

	s.Status().SetMessage(take(attrs, "otel.status_description"))
	switch strings.ToUpper(take(attrs, "otel.status_code")) {
	case "OK":
		s.Status().SetCode(ptrace.StatusCodeOk)
	case "ERROR":
		s.Status().SetCode(ptrace.StatusCodeError)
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
