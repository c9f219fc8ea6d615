package wire

import "google.golang.org/protobuf/encoding/protowire"

// A Tag is a field's number and wire type, as they are encoded. This file
// declares those of OTLP's traces, each once.
type Tag uint32

const (
	varint  = Tag(protowire.VarintType)
	fixed64 = Tag(protowire.Fixed64Type)
	sized   = Tag(protowire.BytesType)
	fixed32 = Tag(protowire.Fixed32Type)
)

func (t Tag) wireType() Tag { return t & 7 }

// Sized reports whether the field has a length before its content.
func (t Tag) Sized() bool { return t.wireType() == sized }

// RequestItem is a ResourceSpans in a request.
const RequestItem = 1<<3 | sized

// ResourceSpans and ScopeSpans, the two groups, have the same shape: an owner,
// what it owns and a schema URL.
const (
	// GroupOwner is the resource of a ResourceSpans, and the scope of a ScopeSpans.
	GroupOwner = 1<<3 | sized
	// GroupItem is a ScopeSpans in a ResourceSpans, and a Span in a ScopeSpans.
	GroupItem = 2<<3 | sized
	// GroupSchemaURL is the schema URL of either group.
	GroupSchemaURL = 3<<3 | sized
	// GroupOldItem is where OTLP 0.15 to 0.18 had instrumentation_library_spans.
	GroupOldItem = 1000<<3 | sized
)

// The fields of a Resource, of an EntityRef in it, and of an InstrumentationScope.
const (
	// ResourceAttribute is a KeyValue in a Resource.
	ResourceAttribute = 1<<3 | sized
	resourceDropped   = 2<<3 | varint
	resourceEntity    = 3<<3 | sized

	entitySchemaURL      = 1<<3 | sized
	entityType           = 2<<3 | sized
	entityIDKey          = 3<<3 | sized
	entityDescriptionKey = 4<<3 | sized

	scopeName      = 1<<3 | sized
	scopeVersion   = 2<<3 | sized
	scopeAttribute = 3<<3 | sized
	scopeDropped   = 4<<3 | varint
)

// The fields of a Span.
const (
	SpanTraceID           = 1<<3 | sized
	SpanID                = 2<<3 | sized
	SpanTraceState        = 3<<3 | sized
	SpanParent            = 4<<3 | sized
	SpanName              = 5<<3 | sized
	SpanKind              = 6<<3 | varint
	SpanStart             = 7<<3 | fixed64
	SpanEnd               = 8<<3 | fixed64
	SpanAttribute         = 9<<3 | sized
	SpanDroppedAttributes = 10<<3 | varint
	SpanEvent             = 11<<3 | sized
	SpanDroppedEvents     = 12<<3 | varint
	SpanLink              = 13<<3 | sized
	SpanDroppedLinks      = 14<<3 | varint
	SpanStatus            = 15<<3 | sized
	SpanFlags             = 16<<3 | fixed32 // the one tag of a span that takes two bytes
)

// The fields of a span's events, links and status.
const (
	EventTime      = 1<<3 | fixed64
	EventName      = 2<<3 | sized
	EventAttribute = 3<<3 | sized
	eventDropped   = 4<<3 | varint

	linkTraceID    = 1<<3 | sized
	linkSpanID     = 2<<3 | sized
	linkTraceState = 3<<3 | sized
	linkAttribute  = 4<<3 | sized
	linkDropped    = 5<<3 | varint
	linkFlags      = 6<<3 | fixed32

	StatusMessage = 2<<3 | sized
	StatusCode    = 3<<3 | varint
)

// The fields of a KeyValue, of an AnyValue, and of the array or map in one.
const (
	pairKey   = 1<<3 | sized
	pairValue = 2<<3 | sized

	ValueString = 1<<3 | sized
	ValueBool   = 2<<3 | varint
	ValueInt    = 3<<3 | varint
	ValueDouble = 4<<3 | fixed64
	valueArray  = 5<<3 | sized
	valueMap    = 6<<3 | sized
	valueBytes  = 7<<3 | sized

	listItem = 1<<3 | sized
)
