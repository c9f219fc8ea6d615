package otlp

import "google.golang.org/protobuf/encoding/protowire"

// A kind is how a field is spelled in JSON and encoded in protobuf.
type kind uint8

const (
	kindMessage kind = iota
	kindString
	kindBytes
	kindBool
	kindInt
	kindDouble
	kindCount
	kindFlags
	kindTime
	kindEnum
	kindTraceID
	kindSpanID
)

type field struct {
	name     string
	number   protowire.Number
	kind     kind
	repeated bool
	message  *message
	// An enum's values are its prefix and then one of its names.
	prefix string
	names  []string
}

type message struct {
	fields []field
	// partial says that the message is worth keeping when it is cut short.
	partial bool
}

// The field numbers that the reader acts on.
const (
	numResourceSpans = 1    // In a request.
	numHeader        = 1    // The resource in ResourceSpans, the scope in ScopeSpans.
	numChildren      = 2    // The ScopeSpans in ResourceSpans, the spans in ScopeSpans.
	numSchemaURL     = 3    // In both.
	numOldChildren   = 1000 // Where OTLP 0.15 to 0.18 had instrumentation_library_spans.
	numStringValue   = 1    // In AnyValue.
)

func one(name string, number protowire.Number, m *message) field {
	return field{name: name, number: number, message: m}
}

func many(name string, number protowire.Number, m *message) field {
	return field{name: name, number: number, message: m, repeated: true}
}

func scalar(name string, number protowire.Number, k kind) field {
	return field{name: name, number: number, kind: k}
}

func fields(f ...field) *message { return &message{fields: f} }

// keyValue is the message of opentelemetry/proto/common/v1/common.proto.
var keyValue = func() *message {
	value := new(message)
	pair := fields(scalar("key", 1, kindString), one("value", 2, value))
	value.fields = []field{
		scalar("stringValue", numStringValue, kindString),
		scalar("intValue", 3, kindInt),
		scalar("boolValue", 2, kindBool),
		scalar("doubleValue", 4, kindDouble),
		one("arrayValue", 5, fields(many("values", 1, value))),
		one("kvlistValue", 6, fields(many("values", 1, pair))),
		scalar("bytesValue", 7, kindBytes),
	}
	return pair
}()

// The messages of opentelemetry/proto/trace/v1/trace.proto, with the names
// that their fields once had.
var (
	span = fields(
		scalar("traceId", 1, kindTraceID),
		scalar("spanId", 2, kindSpanID),
		scalar("parentSpanId", 4, kindSpanID),
		scalar("name", 5, kindString),
		field{name: "kind", number: 6, kind: kindEnum, prefix: "SPAN_KIND_",
			names: []string{"UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"}},
		scalar("startTimeUnixNano", 7, kindTime),
		scalar("endTimeUnixNano", 8, kindTime),
		many("attributes", 9, keyValue),
		one("status", 15, fields(
			scalar("message", 2, kindString),
			field{name: "code", number: 3, kind: kindEnum, prefix: "STATUS_CODE_", names: []string{"UNSET", "OK", "ERROR"}},
		)),
		scalar("flags", 16, kindFlags),
		many("events", 11, fields(
			scalar("timeUnixNano", 1, kindTime),
			scalar("name", 2, kindString),
			many("attributes", 3, keyValue),
			scalar("droppedAttributesCount", 4, kindCount),
		)),
		many("links", 13, fields(
			scalar("traceId", 1, kindTraceID),
			scalar("spanId", 2, kindSpanID),
			scalar("traceState", 3, kindString),
			many("attributes", 4, keyValue),
			scalar("droppedAttributesCount", 5, kindCount),
			scalar("flags", 6, kindFlags),
		)),
		scalar("traceState", 3, kindString),
		scalar("droppedAttributesCount", 10, kindCount),
		scalar("droppedEventsCount", 12, kindCount),
		scalar("droppedLinksCount", 14, kindCount),
	)
	scope = fields(
		scalar("name", 1, kindString),
		scalar("version", 2, kindString),
		many("attributes", 3, keyValue),
		scalar("droppedAttributesCount", 4, kindCount),
	)
	scopeSpans = &message{partial: true, fields: []field{
		one("scope", numHeader, scope),
		many("spans", numChildren, span),
		scalar("schemaUrl", numSchemaURL, kindString),
		one("instrumentationLibrary", numHeader, scope),
	}}
	resource = fields(
		many("attributes", 1, keyValue),
		scalar("droppedAttributesCount", 2, kindCount),
		many("entityRefs", 3, fields(
			scalar("schemaUrl", 1, kindString),
			scalar("type", 2, kindString),
			field{name: "idKeys", number: 3, kind: kindString, repeated: true},
			field{name: "descriptionKeys", number: 4, kind: kindString, repeated: true},
		)),
	)
	resourceSpans = &message{partial: true, fields: []field{
		one("resource", numHeader, resource),
		many("scopeSpans", numChildren, scopeSpans),
		scalar("schemaUrl", numSchemaURL, kindString),
		many("instrumentationLibrarySpans", numOldChildren, scopeSpans),
	}}
)

// named returns the field that a JSON member stands for, or nil.
func (m *message) named(name []byte) *field {
	for i := range m.fields {
		if m.fields[i].name == string(name) {
			return &m.fields[i]
		}
	}
	for i := range m.fields {
		if spells(name, m.fields[i].name) {
			return &m.fields[i]
		}
	}
	return nil
}

// spells reports whether name is want, but for case and underscores.
func spells(name []byte, want string) bool {
	const lower = 'a' - 'A'
	for _, c := range name {
		if c == '_' {
			continue
		}
		if want == "" || c|lower != want[0]|lower {
			return false
		}
		want = want[1:]
	}
	return want == ""
}

// depth returns how deep the messages in b nest, counting no further than most.
func (m *message) depth(b []byte, most int) int {
	deepest := 0
	for f := range wireFields(b) {
		for _, known := range m.fields {
			if known.number == f.number && known.message != nil && most > 1 {
				deepest = max(deepest, known.message.depth(f.body, most-1))
				break
			}
		}
	}
	return 1 + deepest
}
