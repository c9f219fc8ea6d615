package wire_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// parse returns the official message that text describes.
func parse[M any, P interface {
	*M
	proto.Message
}](t *testing.T, text string) P {
	t.Helper()
	message := P(new(M))
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func marshal(t *testing.T, message proto.Message) []byte {
	t.Helper()
	encoded, err := proto.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// wantMessage checks that the official decoder makes want of encoded.
func wantMessage(t *testing.T, encoded []byte, want proto.Message) {
	t.Helper()
	got := want.ProtoReflect().New().Interface()
	if err := proto.Unmarshal(encoded, got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheSchemaIsTheOfficialOne(t *testing.T) {
	official := new(tracepb.TracesData).ProtoReflect().Descriptor()
	compareMessage(t, wire.RequestMessage, official, map[*wire.Message]bool{})
}

func compareMessage(t *testing.T, m *wire.Message, want protoreflect.MessageDescriptor, done map[*wire.Message]bool) {
	if done[m] {
		return
	}
	done[m] = true
	for i := range want.Fields().Len() {
		field := want.Fields().Get(i)
		if strings.HasSuffix(field.JSONName(), "Strindex") {
			continue // Only profiles use it.
		}
		member := m.Member(wire.Tag(protowire.EncodeTag(field.Number(), wireTypes[field.Kind()])))
		if member == nil || member.Name != field.JSONName() || member.Repeated != field.IsList() ||
			!slices.Contains(kinds[field.Kind()], member.Kind) {
			t.Fatalf("%s is declared as %+v", field.FullName(), member)
		}
		for n, name := range member.Values {
			official := field.Enum().Values().ByNumber(protoreflect.EnumNumber(n)).Name()
			if member.Prefix+name != string(official) {
				t.Errorf("%s is named %s", official, member.Prefix+name)
			}
		}
		if member.Kind == wire.KindMessage {
			compareMessage(t, member.Message, field.Message(), done)
		}
	}
}

// wireTypes has the kinds that are no varint.
var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.MessageKind: protowire.BytesType,
	protoreflect.StringKind:  protowire.BytesType,
	protoreflect.BytesKind:   protowire.BytesType,
	protoreflect.DoubleKind:  protowire.Fixed64Type,
	protoreflect.Fixed64Kind: protowire.Fixed64Type,
	protoreflect.Fixed32Kind: protowire.Fixed32Type,
}

var kinds = map[protoreflect.Kind][]wire.Kind{
	protoreflect.MessageKind: {wire.KindMessage},
	protoreflect.StringKind:  {wire.KindString},
	protoreflect.BytesKind:   {wire.KindBytes, wire.KindTraceID, wire.KindSpanID},
	protoreflect.BoolKind:    {wire.KindBool},
	protoreflect.Int64Kind:   {wire.KindInt},
	protoreflect.DoubleKind:  {wire.KindDouble},
	protoreflect.Uint32Kind:  {wire.KindCount},
	protoreflect.Fixed32Kind: {wire.KindFlags},
	protoreflect.Fixed64Kind: {wire.KindTime},
	protoreflect.EnumKind:    {wire.KindEnum},
}

func TestEveryTypeOfValueIsEncoded(t *testing.T) {
	nested := attribute.SliceValue(attribute.IntValue(1), attribute.SliceValue(attribute.IntValue(2)))
	short, shallow := wire.ValueLimits{Length: 2, Depth: -1}, wire.ValueLimits{Length: -1, Depth: 1}
	for _, tc := range []struct {
		value  attribute.Value
		limits wire.ValueLimits
		want   string
	}{
		{attribute.Value{}, wire.NoLimits, ``},
		{attribute.StringValue("naïve"), wire.NoLimits, `string_value: "naïve"`},
		{attribute.StringValue("a\xff"), wire.NoLimits, `bytes_value: "a\xff"`},
		{attribute.BoolValue(false), wire.NoLimits, `bool_value: false`},
		{attribute.Int64Value(math.MinInt64), wire.NoLimits, `int_value: -9223372036854775808`},
		{attribute.Float64Value(0.5), wire.NoLimits, `double_value: 0.5`},
		{attribute.BoolSliceValue([]bool{true}), wire.NoLimits, `array_value {values {bool_value: true}}`},
		{attribute.StringSliceValue([]string{"abc"}), short, `array_value {values {string_value: "ab"}}`},
		{
			attribute.MapValue(attribute.Int("a", 1), attribute.Int("a", 2)), wire.NoLimits,
			`kvlist_value {values {key: "a" value {int_value: 2}}}`,
		},
		{attribute.StringValue("世\xff界a"), short, `string_value: "世界"`},
		{attribute.ByteSliceValue([]byte("abc")), short, `bytes_value: "ab"`},
		{nested, shallow, `array_value {values {int_value: 1} values {}}`},
	} {
		span := wire.AppendAttribute(nil, wire.SpanAttribute, &attribute.KeyValue{Key: "k", Value: tc.value}, tc.limits)
		wantMessage(t, span, parse[tracepb.Span](t, `attributes {key: "k" value {`+tc.want+`}}`))
	}
}

func TestAttributesOfEveryLengthAreTheOfficialBytes(t *testing.T) {
	for _, keyBytes := range []int{1, 7, 8, 99, 100, 128} {
		for _, around := range []int{10, 30, 120, 16380} {
			for valueBytes := around - 10; valueBytes < around+10; valueBytes++ {
				key, text := strings.Repeat("k", keyBytes), strings.Repeat("v", valueBytes)
				value := &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text}}
				want := marshal(t, &tracepb.Span{Attributes: []*commonpb.KeyValue{{Key: key, Value: value}}})
				got := wire.AppendAttribute(nil, wire.SpanAttribute, new(attribute.String(key, text)), wire.NoLimits)
				if !bytes.Equal(got, want) {
					t.Fatalf("a key of %d bytes and a value of %d differ", keyBytes, valueBytes)
				}
			}
		}
	}
}

func TestASpanIsEncodedWithItsResourceAndScope(t *testing.T) {
	attrs := []attribute.KeyValue{attribute.Int("a", 1), attribute.Int("b", 2)}
	onlyOne := wire.ListLimits{Count: 1, Depth: -1}
	state, _ := trace.ParseTraceState("k=v")
	linked := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID([]byte("0123456789abcdef")), SpanID: trace.SpanID([]byte("01234567")),
		TraceFlags: trace.FlagsSampled, TraceState: state, Remote: true,
	})
	span := wire.AppendText(nil, wire.SpanName, "a\xff")
	span = wire.AppendUint(span, wire.SpanKind, 2)
	span = wire.AppendUint(span, wire.SpanStart, 7)
	span = wire.AppendUint(span, wire.SpanFlags, 257)
	span = wire.AppendFlag(span, "flag")
	span = wire.AppendEvent(span, "event", 9, attrs, onlyOne)
	span = wire.AppendLink(span, trace.Link{SpanContext: linked, Attributes: attrs}, onlyOne)
	span = wire.AppendCount(span, wire.SpanDroppedEvents, 300)
	span = wire.AppendStatus(span, codes.Error, "failed")

	scope := instrumentation.Scope{Name: "lib", Version: "1", SchemaURL: "s", Attributes: attribute.NewSet(attrs[0])}
	scopeSpans := wire.AppendBytes(wire.AppendScope(nil, scope, -1), wire.GroupItem, span)
	request, start := wire.Open(nil, wire.RequestItem)
	request = wire.AppendResource(request, resource.NewWithAttributes("r", attrs[0]))
	request = wire.Close(wire.AppendBytes(request, wire.GroupItem, scopeSpans), start)

	const a = `attributes {key: "a" value {int_value: 1}}`
	wantMessage(t, request, parse[tracepb.TracesData](t, `resource_spans {
		resource {`+a+`} schema_url: "r"
		scope_spans {
			scope {name: "lib" version: "1" `+a+`} schema_url: "s"
			spans {
				name: "a�" kind: SPAN_KIND_SERVER start_time_unix_nano: 7 flags: 257 dropped_events_count: 300
				attributes {key: "flag" value {bool_value: true}}
				events {name: "event" time_unix_nano: 9 `+a+` dropped_attributes_count: 1}
				links {
					trace_id: "0123456789abcdef" span_id: "01234567" trace_state: "k=v" flags: 0x301
					`+a+` dropped_attributes_count: 1
				}
				status {code: STATUS_CODE_ERROR message: "failed"}
			}
		}
	}`))
}

func TestFieldsReadsTheOfficialEncoding(t *testing.T) {
	name := strings.Repeat("n", 200)
	span := marshal(t, &tracepb.Span{Name: name, StartTimeUnixNano: 1 << 60, DroppedLinksCount: 300, Flags: 257})
	span = protowire.AppendString(protowire.AppendTag(span, 1000, protowire.BytesType), "old")
	type field struct {
		Tag     wire.Tag
		Content string
		Uint    uint64
	}
	var got []field
	for f := range wire.Fields(span) {
		got = append(got, field{f.Tag, string(f.Content), f.Uint()})
	}
	want := []field{
		{wire.SpanName, name, 0}, {wire.SpanStart, "", 1 << 60}, {wire.SpanDroppedLinks, "", 300},
		{wire.SpanFlags, "", 257}, {wire.GroupOldItem, "old", 0},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestSalvageTellsEveryCutFromAnEnd(t *testing.T) {
	span := marshal(t, &tracepb.Span{TraceState: "k=v", Name: strings.Repeat("n", 200), EndTimeUnixNano: 1, Flags: 1})
	for n := range len(span) + 1 {
		var joined []byte
		allIntact := true
		for f, intact := range wire.Salvage(span[:n]) {
			joined = append(joined, f.Whole...)
			allIntact = allIntact && intact
		}
		decodes := proto.Unmarshal(span[:n], new(tracepb.Span)) == nil
		if allIntact != decodes || !bytes.Equal(joined, span[:n]) {
			t.Errorf("cut at %d: intact is %t, and the fields have %d bytes", n, allIntact, len(joined))
		}
	}
	var last wire.Field
	for f := range wire.Salvage(span[:11]) {
		last = f
	}
	if last.Tag != wire.SpanName || string(last.Content) != "nnn" {
		t.Errorf("what is left of the name is %+v", last)
	}
}

func TestNextAgreesWithTheOfficialParserOnAnyBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	telling := []byte{0, 1, 2, 0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d, 0x7f, 0x80, 0x81, 0x85, 0xff}
	for range 20_000 {
		b := make([]byte, 1+random.IntN(1<<random.IntN(9)))
		for i := range b {
			b[i] = telling[random.IntN(len(telling))]
		}
		var want wire.Tag
		number, wireType, size := protowire.ConsumeField(b)
		if size >= 0 && number.IsValid() {
			want = wire.Tag(protowire.EncodeTag(number, wireType))
		} else {
			size = len(b)
		}
		if tag, _, end := wire.Next(b); tag != want || end != size {
			t.Fatalf("% x: got the tag %d and %d bytes, want %d and %d", b, tag, end, want, size)
		}
	}
}

func TestDepthCountsMessages(t *testing.T) {
	span := marshal(t, parse[tracepb.Span](t, `name: "\n\x00" events {attributes {value {array_value {}}}}`))
	for most, want := range map[int]int{100: 5, 3: 3} {
		if got := wire.SpanMessage.Depth(span, most); got != want {
			t.Errorf("up to %d: got %d, want %d", most, got, want)
		}
	}
}

func TestIsASCIIFindsAnotherByteAnywhere(t *testing.T) {
	for size := range 26 {
		text := strings.Repeat("\x7f", size)
		if !wire.IsASCII(text) {
			t.Errorf("%q is ASCII", text)
		}
		for i := range size {
			if other := text[:i] + "\x80" + text[i+1:]; wire.IsASCII(other) {
				t.Errorf("%q is not ASCII", other)
			}
		}
	}
}
