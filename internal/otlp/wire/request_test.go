package wire_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

func TestSpansAreFoundInEveryScope(t *testing.T) {
	request := marshal(t, parse[tracepb.TracesData](t, `
		resource_spans {
			resource {dropped_attributes_count: 1}
			scope_spans {scope {version: "1"} spans {trace_id: "0123456789abcdef" span_id: "01234567"}}
			scope_spans {spans {start_time_unix_nano: 1 events {time_unix_nano: 9}}}
		}
		resource_spans {scope_spans {spans {end_time_unix_nano: 2 links {span_id: "76543210"}}}}`))
	var got []wire.Outline
	for span := range wire.Spans(request) {
		got = append(got, wire.OutlineOf(span))
	}
	want := []wire.Outline{
		{Trace: [16]byte([]byte("0123456789abcdef")), ID: [8]byte([]byte("01234567"))}, {Start: 1}, {End: 2},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnAttributeIsSplitInAnyOrderAndAtAnyLength(t *testing.T) {
	for size := 1; size < 300; size++ {
		text := strings.Repeat("x", size)
		value := &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text}}
		keyField := string(marshal(t, &commonpb.KeyValue{Key: text}))
		valueField := string(marshal(t, &commonpb.KeyValue{Value: value}))
		otherKey := string(marshal(t, &commonpb.KeyValue{Key: "other"}))
		for pair, wantPlain := range map[string]bool{
			keyField + valueField:              true,
			valueField + keyField:              true,
			otherKey + valueField + keyField:   false,
			keyField + valueField + "\x78\x01": false,
		} {
			key, got, plain := wire.SplitAttribute([]byte(pair))
			if string(key) != text || string(got) != string(marshal(t, value)) || plain != wantPlain {
				t.Fatalf("%q: got %q, %q, %t", pair, key, got, plain)
			}
			field := wire.AppendBytes(nil, wire.SpanAttribute, pair)
			key, got, n := wire.ShortTextAttribute(append(field, "more"...))
			parsed := n == len(field) && string(key) == text && string(got) == text
			if isShort := wantPlain && len(pair) < 128; parsed != isShort || !parsed && n != 0 {
				t.Fatalf("%q as a short one: got %q, %q, %d", pair, key, got, n)
			}
		}
	}
}

func TestRewriteChangesFieldsAtEveryDepth(t *testing.T) {
	const text = `resource_spans {scope_spans {spans {
		name: "old" flags: 1 EVENTS
		attributes {key: "k" value {array_value {values {string_value: "old"} values {bytes_value: "kept"}}}}
	}}}`
	long := strings.Repeat("new", 100)
	request := marshal(t, parse[tracepb.TracesData](t, strings.Replace(text, "EVENTS", `events {name: "e"}`, 1)))
	got := wire.RequestMessage.Rewrite(nil, request, func(dst []byte, m *wire.Member, f wire.Field) ([]byte, bool) {
		if m.Kind == wire.KindString && string(f.Content) == "old" {
			return wire.AppendBytes(dst, f.Tag, long), true
		}
		return dst, m.Name == "events"
	})
	wantMessage(t, got, parse[tracepb.TracesData](t, strings.NewReplacer("EVENTS", "", "old", long).Replace(text)))
}
