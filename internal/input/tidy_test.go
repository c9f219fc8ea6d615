package input_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// readEncoded reads inputs with one reader, and returns the bytes that it yields.
func readEncoded(t *testing.T, inputs ...string) (request []byte, last input.Summary) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.dat")
	reader := input.NewReader(options())
	for _, data := range inputs {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		last = must(reader.Read(t.Context(), path, func(b otlpdata.Batch) error {
			request = append(request, must(b.Request())...)
			return nil
		}))
	}
	return request, last
}

// official returns the official encoding of a ResourceSpans that is given as text.
func official(t *testing.T, resourceSpans string) string {
	t.Helper()
	var request tracepb.TracesData
	if err := prototext.Unmarshal([]byte("resource_spans {"+resourceSpans+"}"), &request); err != nil {
		t.Fatal(err)
	}
	return string(must(proto.Marshal(&request)))
}

func TestASpanIsARepeatInAnyEncoding(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		td := tracegen.Hostile(rt)
		var request tracepb.TracesData
		if td.SpanCount() == 0 || otlpdata.HasMarkers(td) || proto.Unmarshal([]byte(asProto(td)), &request) != nil {
			return
		}
		for _, again := range []string{string(must(proto.Marshal(&request))), asJSON(td)} {
			if _, sum := readEncoded(t, asProto(td), again); sum.Spans > 0 || sum.Repeats != td.SpanCount() {
				rt.Fatalf("of %d spans, %d are new in %q", td.SpanCount(), sum.Spans, again)
			}
		}
	})
}

func TestWhatMakesASpanDiffer(t *testing.T) {
	const a, b = `attributes {key: "a"}`, `attributes {key: "b"}`
	span := func(fields string) string { return "scope_spans {spans {" + fields + "}}" }
	value := func(fields string) string { return span(`attributes {key: "k" value {` + fields + "}}") }
	one, two := "values {int_value: 1}", "values {int_value: 2}"
	for _, tc := range []struct {
		first, second string
		repeat        bool
	}{
		{span(a + b), span(b + a), true},
		{span(`events {name: "a"} events {name: "b"}`), span(`events {name: "b"} events {name: "a"}`), true},
		{span("flags: 1 links {flags: 1}"), span("links {}"), true},
		{span("status {}"), span(`parent_span_id: "\0\0\0\0\0\0\0\0"`), true},
		{span(a), `schema_url: "u" resource {dropped_attributes_count: 1} ` + span(a), true},
		{span(a), span(a + a), false},
		{span("links {" + a + "} links {}"), span("links {} links {" + a + "}"), false},
		{span("start_time_unix_nano: 1"), span("end_time_unix_nano: 1"), false},
		{span("dropped_events_count: 1"), span(""), false},
		{value("array_value {" + one + two + "}"), value("array_value {" + two + one + "}"), false},
		{value("array_value {values {}}"), value("array_value {}"), false},
		{value("int_value: 0"), value("bool_value: false"), false},
		{value(`string_value: ""`), value(""), false},
		{value(`string_value: "a"`), value(`bytes_value: "a"`), false},
	} {
		if _, sum := readEncoded(t, official(t, tc.first), official(t, tc.second)); (sum.Repeats == 1) != tc.repeat {
			t.Errorf("%s after %s: %d repeats", tc.second, tc.first, sum.Repeats)
		}
	}
}

func TestOrdinaryProtobufIsPassedOnByteForByte(t *testing.T) {
	var request tracepb.TracesData
	if err := proto.Unmarshal([]byte(asProto(tracegen.Shop())), &request); err != nil {
		t.Fatal(err)
	}
	want := string(must(proto.Marshal(&request))) // pdata would put the fields in another order.
	if got, _ := readEncoded(t, want); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Redaction looks only where a decoder does.
func TestWhatADecoderIgnoresIsNotPassedOn(t *testing.T) {
	field := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	name, unknown := field(5, "name"), field(99, "secret")
	span := func(fields string) string { return field(2, field(2, name+fields)) }
	attribute := func(fields string) string { return span(field(9, field(1, "key")+fields)) }
	secret, public := field(1, "secret"), field(1, "public")
	for _, resourceSpans := range []string{
		span("") + field(3, "secret") + field(3, "url"),
		field(1, unknown) + span(""),
		field(2, unknown+field(2, name)),
		span(unknown),
		span(field(5, "secret") + name),
		span(field(15, field(2, "secret")) + field(15, field(2, "public"))),
		attribute(unknown),
		attribute(field(2, secret) + field(2, public)),
		attribute(field(2, secret+public)),
		attribute(field(2, unknown)),
	} {
		got, sum := readEncoded(t, field(1, resourceSpans))
		if sum.Spans != 1 || bytes.Contains(got, []byte("secret")) {
			t.Errorf("%q became %q", resourceSpans, got)
		}
	}
}

func TestAServiceIsNamedWhereItsNameWas(t *testing.T) {
	const before, after = `attributes {key: "a"}`, `attributes {key: "z"}`
	for _, tc := range []struct{ resource, keys, service string }{
		{"", "service.name", "unknown_service"},
		{"resource {" + before + "}", "a service.name", "unknown_service"},
		{`resource {attributes {key: "service.name"}` + after + "}", "service.name z", "unknown_service"},
		{`resource {attributes {key: "service.name" value {string_value: ""}}}`, "service.name", "unknown_service"},
		{`resource {attributes {key: "service.name" value {int_value: 0}}}`, "service.name", "0"},
	} {
		request, _ := readEncoded(t, official(t, tc.resource+" scope_spans {spans {}}"))
		td := must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request))
		var keys, services []string
		for key, value := range spantest.Spans(td)[0].Resource.Resource().Attributes().All() {
			keys = append(keys, key)
			services = append(services, value.AsString())
		}
		if !cmp.Equal(keys, strings.Fields(tc.keys)) || !slices.Contains(services, tc.service) {
			t.Errorf("%s: got the keys %q and the values %q", tc.resource, keys, services)
		}
	}
}
