package main

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

// The schema of a typed event is in a scope of its own, and Kafka's split by trace gives each message
// only the scope of its spans. So a gateway packs the schemas into that scope, and the receiver unpacks them.

// keyEventSchemas is the attribute of a scope that maps the types of its spans' events to their schemas.
const keyEventSchemas = "spanmark.event_schemas"

// packSchemas returns td itself if it has nothing to pack, and else a copy.
func packSchemas(td ptrace.Traces) ptrace.Traces {
	packed := td
	for i, rs := range td.ResourceSpans().All() {
		schemas := schemasOf(rs)
		for j, ss := range rs.ScopeSpans().All() {
			needed := neededBy(ss, schemas)
			if len(needed) == 0 {
				continue
			}
			if packed == td {
				packed = ptrace.NewTraces()
				td.CopyTo(packed)
			}
			scope := packed.ResourceSpans().At(i).ScopeSpans().At(j).Scope()
			types := slices.Sorted(maps.Keys(needed))
			attrconv.Fill(scope.Attributes().PutEmptyMap(keyEventSchemas), types, func(k int, v pcommon.Value) {
				v.SetStr(needed[types[k]])
			})
		}
	}
	return packed
}

// schemasOf returns the schemas of a resource's scopes, by their types.
func schemasOf(rs ptrace.ResourceSpans) map[string]string {
	schemas := map[string]string{}
	for _, ss := range rs.ScopeSpans().All() {
		if schema, ok := ss.Scope().Attributes().Get(marker.KeySchema); ok {
			schemas[ss.Scope().Name()] = schema.Str()
		}
	}
	return schemas
}

// neededBy returns those of some schemas that the events in a scope have, and that it is not the scope of.
func neededBy(ss ptrace.ScopeSpans, schemas map[string]string) map[string]string {
	if len(schemas) == 0 {
		return nil
	}
	needed := map[string]string{}
	for _, span := range ss.Spans().All() {
		for _, event := range span.Events().All() {
			name, isTyped := event.Attributes().Get(marker.KeyType)
			if isTyped && name.Str() != ss.Scope().Name() && schemas[name.Str()] != "" {
				needed[name.Str()] = schemas[name.Str()]
			}
		}
	}
	return needed
}

// unpackSchemas undoes [packSchemas], in place.
func unpackSchemas(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		scopes := rs.ScopeSpans()
		for i := range scopes.Len() {
			attrs := scopes.At(i).Scope().Attributes()
			packed, isPacked := attrs.Get(keyEventSchemas)
			if !isPacked || packed.Type() != pcommon.ValueTypeMap {
				continue
			}
			for name, schema := range packed.Map().All() {
				scope := scopes.AppendEmpty().Scope()
				scope.SetName(name)
				scope.Attributes().PutStr(marker.KeySchema, schema.Str())
			}
			attrs.RemoveIf(func(key string, _ pcommon.Value) bool { return key == keyEventSchemas })
		}
	}
}

type unpacker struct{ consumer.Traces }

func (u unpacker) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	unpackSchemas(td)
	return u.Traces.ConsumeTraces(ctx, td)
}
