package output_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func copies(batches ...ptrace.Traces) output.Source {
	return func(yield func(otlpdata.Batch) error) error {
		for _, td := range batches {
			c := ptrace.NewTraces()
			td.CopyTo(c)
			if err := yield(otlpdata.Decoded(c)); err != nil {
				return err
			}
		}
		return nil
	}
}

func collect(src output.Source) (all []ptrace.Traces) {
	_ = src(otlpdata.Decoding(func(td ptrace.Traces) error {
		all = append(all, td)
		return nil
	}))
	return all
}

func TestChoose(t *testing.T) {
	for _, tc := range []struct{ name, format, want string }{
		{"p.json.gz", "", "gecko.gz"},
		{"p.json", "", "gecko"},
		{"-", "", "gecko.gz"},
		{"a.otlp.d/p", "", "gecko.gz"},
		{"t.JSONL", "", "otlp-json"},
		{"t.otlp.json", "", "otlp-json"},
		{"t.jsonl.zst", "", "otlp-json.zst"},
		{"t.otlp.binpb.gz", "", "otlp-proto.gz"},
		{"t.json", "otlp-proto", "otlp-proto"},
	} {
		if k, err := output.Choose(tc.name, tc.format); err != nil || k.Format+k.Compression != tc.want {
			t.Errorf("%+v: got %v, %v", tc, k, err)
		}
	}
}

func TestRequestsKeepEverySpanWithinTheSize(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		batches := []ptrace.Traces{tracegen.Hostile(t), tracegen.Hostile(t)}
		limit := rapid.IntRange(1, 2000).Draw(t, "limit")
		requests := collect(output.Requests(copies(batches...), limit))
		for _, td := range requests {
			if size := new(ptrace.ProtoMarshaler).TracesSize(td); size > limit && td.SpanCount() > 1 {
				t.Fatalf("%d spans take %d bytes", td.SpanCount(), size)
			}
		}
		if len(spantest.Spans(requests...)) != len(spantest.Spans(batches...)) ||
			!cmp.Equal(tracegen.Canonical(t, batches...), tracegen.Canonical(t, requests...)) {
			t.Fatal("the spans differ")
		}
	})
}

func TestEveryPartKeepsTheSchemasOfEvents(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(100)...)
	td.ResourceSpans().At(0).ScopeSpans().AppendEmpty().Scope().SetName("spanless")
	requests := collect(output.Requests(copies(td), 1000))
	for _, request := range requests {
		if request.ResourceSpans().At(0).ScopeSpans().At(0).Scope().Name() != "spanless" || len(requests) < 2 {
			t.Fatalf("one of %d requests lacks the scope", len(requests))
		}
	}
}

func TestPdataReadsTheOutput(t *testing.T) {
	batches := []ptrace.Traces{tracegen.Trace(tracegen.Random(5000, 1)...), tracegen.Trace(tracegen.Chain(3)...)}
	want := tracegen.Canonical(t, batches...)
	write := func(format string) []byte {
		var b bytes.Buffer
		if err := (output.Kind{Format: format}).Write(&b, copies(batches...)); err != nil {
			t.Fatal(err)
		}
		return b.Bytes()
	}

	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(write(output.OTLPProto))
	if err != nil || !cmp.Equal(want, tracegen.Canonical(t, td)) {
		t.Errorf("as one protobuf request the spans differ: %v", err)
	}
	var lines []ptrace.Traces
	for line := range bytes.Lines(write(output.OTLPJSON)) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil || len(line) > 1<<20 {
			t.Fatalf("a line of %d bytes: %v", len(line), err)
		}
		lines = append(lines, td)
	}
	if !cmp.Equal(want, tracegen.Canonical(t, lines...)) {
		t.Error("as lines of JSON the spans differ")
	}
}

func TestRedactReachesEveryAttribute(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	s := spantest.Spans(td)[0]
	s.Resource.Resource().Attributes().PutStr("user.id", "secret")
	s.Scope.Scope().Attributes().PutStr("USER.name", "secret")
	s.Attributes().PutEmptySlice("list").AppendEmpty().SetEmptyMap().PutStr("user.id", "secret")
	s.Attributes().PutStr("a.user.id", "public")
	s.Events().AppendEmpty().Attributes().PutEmptyMap("user.all").PutStr("k", "secret")
	s.Links().AppendEmpty().Attributes().PutStr("user.id", "secret")
	var b bytes.Buffer
	err := (output.Kind{Format: output.OTLPJSON}).Write(&b,
		output.NewRedactor([]string{"user.*"}).Redact(copies(td), func(p string) { t.Error(p, "hid nothing") }))
	if err != nil {
		t.Fatal(err)
	}
	out := b.Bytes()
	if bytes.Contains(out, []byte("secret")) || !bytes.Contains(out, []byte("public")) ||
		bytes.Count(out, []byte("REDACTED")) != 5 {
		t.Errorf("got %s", out)
	}
}

// pdata would add fields to the span, and put them in another order.
func TestEncodedSpansReachProtobufWithoutBeingDecoded(t *testing.T) {
	request := func(user string) []byte {
		span := wire.AppendText(nil, wire.SpanName, "name")
		span = wire.AppendAttribute(span, wire.SpanAttribute, new(attribute.String("user", user)), wire.NoLimits)
		scopeSpans := wire.AppendBytes(nil, wire.GroupItem, span)
		return wire.AppendBytes(nil, wire.RequestItem, wire.AppendBytes(nil, wire.GroupItem, scopeSpans))
	}
	src := func(yield func(otlpdata.Batch) error) error { return yield(otlpdata.Encoded(request("secret"), 1)) }
	redacted := output.NewRedactor([]string{"user"}).Redact(src, func(p string) { t.Error(p, "hid nothing") })
	var packed bytes.Buffer
	kind := output.Kind{Format: output.OTLPProto, Compression: ".gz"}
	if err := kind.Write(&packed, output.Requests(redacted, 1000)); err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(&packed)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(unpacked); err != nil || !bytes.Equal(got, request("REDACTED")) {
		t.Errorf("got %q, %v", got, err)
	}
}
