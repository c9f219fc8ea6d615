package wire

// A Kind is what a field holds. It decides how the field is spelled in JSON.
type Kind uint8

// The kinds of field.
const (
	KindMessage Kind = iota
	KindString
	KindBytes
	KindBool
	KindInt
	KindDouble
	KindCount
	KindFlags
	KindTime
	KindEnum
	KindTraceID
	KindSpanID
)

// A Member is a field as its message declares it.
type Member struct {
	// Name is the field's name in JSON.
	Name     string
	Tag      Tag
	Kind     Kind
	Repeated bool
	// Message is the type of a field of [KindMessage].
	Message *Message
	// The values of a field of [KindEnum] are named by Prefix and then one of Values.
	Prefix string
	Values []string
}

// A Message is the type of a message, which lets a walk know what is in one.
type Message struct {
	// Members has the commonest first. A tag comes again under a name that it once had.
	Members []Member
	// byTag leaves out GroupOldItem, the one tag that is larger than a byte.
	byTag [256]*Member
}

// Member returns the member with a tag, or nil if the message has none.
func (m *Message) Member(tag Tag) *Member {
	if tag < Tag(len(m.byTag)) {
		return m.byTag[tag]
	}
	for i := range m.Members {
		if m.Members[i].Tag == tag {
			return &m.Members[i]
		}
	}
	return nil
}

// Depth returns how deep the messages in b nest, with b itself as the first. It
// counts no further than most.
func (m *Message) Depth(b []byte, most int) int {
	deepest := 0
	for f := range Salvage(b) {
		member := m.Member(f.Tag)
		if member != nil && member.Kind == KindMessage && most > 1 {
			deepest = max(deepest, member.Message.Depth(f.Content, most-1))
		}
	}
	return 1 + deepest
}

// define gives m its members, and returns m.
func (m *Message) define(members ...Member) *Message {
	m.Members = members
	for i, member := range members {
		if member.Tag < Tag(len(m.byTag)) && m.byTag[member.Tag] == nil {
			m.byTag[member.Tag] = &members[i]
		}
	}
	return m
}

func newMessage(members ...Member) *Message { return new(Message).define(members...) }

func one(name string, tag Tag, m *Message) Member { return Member{Name: name, Tag: tag, Message: m} }

func many(name string, tag Tag, m *Message) Member {
	return Member{Name: name, Tag: tag, Message: m, Repeated: true}
}

func scalar(name string, tag Tag, kind Kind) Member { return Member{Name: name, Tag: tag, Kind: kind} }

func enum(name string, tag Tag, prefix string, values ...string) Member {
	return Member{Name: name, Tag: tag, Kind: KindEnum, Prefix: prefix, Values: values}
}

// The messages of opentelemetry/proto/common/v1/common.proto.
var (
	KeyValueMessage = newKeyValueMessage()
	AnyValueMessage = KeyValueMessage.Member(pairValue).Message

	ScopeMessage = newMessage(
		scalar("name", scopeName, KindString),
		scalar("version", scopeVersion, KindString),
		many("attributes", scopeAttribute, KeyValueMessage),
		scalar("droppedAttributesCount", scopeDropped, KindCount),
	)
	entityMessage = newMessage(
		scalar("schemaUrl", entitySchemaURL, KindString),
		scalar("type", entityType, KindString),
		Member{Name: "idKeys", Tag: entityIDKey, Kind: KindString, Repeated: true},
		Member{Name: "descriptionKeys", Tag: entityDescriptionKey, Kind: KindString, Repeated: true},
	)
)

// newKeyValueMessage returns KeyValue with its AnyValue, which hold each other.
func newKeyValueMessage() *Message {
	value := new(Message)
	pair := newMessage(scalar("key", pairKey, KindString), one("value", pairValue, value))
	value.define(
		scalar("stringValue", ValueString, KindString),
		scalar("intValue", ValueInt, KindInt),
		scalar("boolValue", ValueBool, KindBool),
		scalar("doubleValue", ValueDouble, KindDouble),
		one("arrayValue", valueArray, newMessage(many("values", listItem, value))),
		one("kvlistValue", valueMap, newMessage(many("values", listItem, pair))),
		scalar("bytesValue", valueBytes, KindBytes),
	)
	return pair
}

// The messages of opentelemetry/proto/trace/v1/trace.proto, and the Resource in them.
var (
	RequestMessage = newMessage(many("resourceSpans", RequestItem, ResourceSpansMessage))

	ResourceSpansMessage = newMessage(
		one("resource", GroupOwner, ResourceMessage),
		many("scopeSpans", GroupItem, ScopeSpansMessage),
		scalar("schemaUrl", GroupSchemaURL, KindString),
		many("instrumentationLibrarySpans", GroupOldItem, ScopeSpansMessage),
	)
	ResourceMessage = newMessage(
		many("attributes", ResourceAttribute, KeyValueMessage),
		scalar("droppedAttributesCount", resourceDropped, KindCount),
		many("entityRefs", resourceEntity, entityMessage),
	)
	ScopeSpansMessage = newMessage(
		one("scope", GroupOwner, ScopeMessage),
		many("spans", GroupItem, SpanMessage),
		scalar("schemaUrl", GroupSchemaURL, KindString),
		one("instrumentationLibrary", GroupOwner, ScopeMessage),
	)
	SpanMessage = newMessage(
		scalar("traceId", SpanTraceID, KindTraceID),
		scalar("spanId", SpanID, KindSpanID),
		scalar("parentSpanId", SpanParent, KindSpanID),
		scalar("name", SpanName, KindString),
		enum("kind", SpanKind, "SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"),
		scalar("startTimeUnixNano", SpanStart, KindTime),
		scalar("endTimeUnixNano", SpanEnd, KindTime),
		many("attributes", SpanAttribute, KeyValueMessage),
		one("status", SpanStatus, statusFields),
		scalar("flags", SpanFlags, KindFlags),
		many("events", SpanEvent, eventMessage),
		many("links", SpanLink, LinkMessage),
		scalar("traceState", SpanTraceState, KindString),
		scalar("droppedAttributesCount", SpanDroppedAttributes, KindCount),
		scalar("droppedEventsCount", SpanDroppedEvents, KindCount),
		scalar("droppedLinksCount", SpanDroppedLinks, KindCount),
	)
	statusFields = newMessage(
		scalar("message", StatusMessage, KindString),
		enum("code", StatusCode, "STATUS_CODE_", "UNSET", "OK", "ERROR"),
	)
	eventMessage = newMessage(
		scalar("timeUnixNano", EventTime, KindTime),
		scalar("name", EventName, KindString),
		many("attributes", EventAttribute, KeyValueMessage),
		scalar("droppedAttributesCount", eventDropped, KindCount),
	)
	LinkMessage = newMessage(
		scalar("traceId", linkTraceID, KindTraceID),
		scalar("spanId", linkSpanID, KindSpanID),
		scalar("traceState", linkTraceState, KindString),
		many("attributes", linkAttribute, KeyValueMessage),
		scalar("droppedAttributesCount", linkDropped, KindCount),
		scalar("flags", linkFlags, KindFlags),
	)
)
