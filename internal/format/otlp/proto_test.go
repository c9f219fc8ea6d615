package otlp_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/otlp"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func must(b []byte, err error) string {
	if err != nil {
		panic(err)
	}
	return string(b)
}

func encode(td ptrace.Traces) string { return must(new(ptrace.ProtoMarshaler).MarshalTraces(td)) }

func traces(names ...string) ptrace.Traces {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	ss := rs.ScopeSpans().AppendEmpty()
	ss.Scope().SetName("lib")
	for _, name := range names {
		s := ss.Spans().AppendEmpty()
		s.SetName(name)
		s.SetSpanID([8]byte{1, 2, 3, 4, 5, 6, 7, 8})
		s.SetStartTimestamp(1e18)
	}
	return td
}

func frame(content string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(content)))) + content
}

var packer, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))

func pack(content string) string { return string(packer.EncodeAll([]byte(content), nil)) }

func nest(number protowire.Number, body string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), body))
}

func TestEveryEncodingKeepsEveryField(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		proto, json := encode(td), must(new(ptrace.JSONMarshaler).MarshalTraces(td))
		for _, form := range []struct {
			read readFunc
			data string
		}{
			{otlp.ReadProto, proto},
			{otlp.ReadJSON, json},
			{otlp.ReadFramed, frame(proto)},
			{otlp.ReadFramed, frame(pack(proto))},
			{otlp.ReadFramed, frame(json)},
			{otlp.ReadFramed, frame(pack(json))},
		} {
			var sink formattest.Sink
			err := form.read(strings.NewReader(form.data), format.DefaultOptions(), &sink)
			if err != nil || len(sink.Warnings) > 0 {
				t.Fatal(err, sink.Warnings)
			}
			if diff := cmp.Diff(tracegen.Canonical(t, td), tracegen.Canonical(t, sink.Batches...)); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestProtobufKeepsWhatIsIntact(t *testing.T) {
	a, b, c := encode(traces("a")), encode(traces("b")), encode(traces("c"))
	logs, metrics := plog.NewLogs(), pmetric.NewMetrics()
	logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty().SetTimestamp(1)
	metrics.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty().SetName("load")
	others := frame(must(new(plog.ProtoMarshaler).MarshalLogs(logs))) +
		frame(must(new(pmetric.ProtoMarshaler).MarshalMetrics(metrics)))
	named := func(name string) string { return nest(2, nest(5, name)) }
	corrupt := []byte(pack(b))
	corrupt[len(corrupt)/2] ^= 1

	for name, tc := range map[string]struct {
		read                 readFunc
		data, spans, warning string
	}{
		"requests in a row": {otlp.ReadProto, a + b + c, "a b c", ""},
		"old field number":  {otlp.ReadProto, nest(1, nest(1000, named("a"))), "a", ""},
		"old and new":       {otlp.ReadProto, nest(1, nest(2, named("a"))+nest(1000, named("a"))), "a", ""},
		"request cut": {otlp.ReadProto, a + b[:9], "a",
			fmt.Sprintf("byte %d: the request is cut short", len(a))},
		"cut in a scope":     {otlp.ReadProto, nest(1, nest(2, named("a")+named("b")))[:12], "a", "cut short"},
		"junk after request": {otlp.ReadProto, a + "junk", "a", "found 6a 75 6e 6b"},
		"one bad span": {otlp.ReadProto, nest(1, nest(2, named("a")+nest(2, "\x3a\x00\xff")+named("c"))),
			"a c", "skipped 1 span"},
		"other signals": {otlp.ReadFramed, frame(a) + others + frame(b), "a b",
			"1 record of metrics|1 record of logs"},
		"junk between": {otlp.ReadFramed, frame(a) + "junk\x00\x00" + frame(b), "a b",
			fmt.Sprintf("byte %d: want a frame, found 6 bytes", 4+len(a))},
		"long junk between": {otlp.ReadFramed, frame(a) + strings.Repeat("\x00", 9000) + frame(b),
			"a b", "found 9000 bytes"},
		"length cut": {otlp.ReadFramed, frame(a) + frame(b)[:2], "a", "found 2 bytes"},
		"zstd frame cut": {otlp.ReadFramed, frame(pack(a)) + frame(pack(b))[:20], "a",
			"the last frame is cut short"},
		"zstd frame corrupt": {otlp.ReadFramed, frame(pack(a)) + frame(string(corrupt)) + frame(pack(c)),
			"a c", "cannot be decompressed"},
	} {
		t.Run(name, func(t *testing.T) {
			spans, warnings := read(t, tc.read, tc.data)
			if got := names(spans); got != tc.spans {
				t.Errorf("got the spans %q, want %q", got, tc.spans)
			}
			wantWarnings(t, warnings, tc.warning)
		})
	}
}

func TestAShortRequestIsNotTakenForAFrame(t *testing.T) {
	resource := nest(1, nest(1, nest(1, "service.name")+nest(2, nest(1, "shop"))))
	request := nest(1, resource+nest(2, nest(2, nest(5, "a"))))
	if otlp.DetectFramed([]byte(request)) || !otlp.DetectProto([]byte(request)) {
		t.Error("the request is not told as one")
	}
	if !otlp.DetectFramed([]byte(frame(request))) {
		t.Error("its frame is not told as one")
	}
}

func TestEveryCutOfFramesIsReported(t *testing.T) {
	first := frame(encode(traces("a")))
	whole := first + frame(encode(traces("b")))
	for n := len(first) + 1; n < len(whole); n++ {
		spans, warnings := read(t, otlp.ReadFramed, whole[:n])
		if len(spans) == 0 || spans[0].Name() != "a" || len(warnings) == 0 || !warnings[0].Damage {
			t.Errorf("cut at %d: got %q and %v", n, names(spans), warnings)
		}
	}
}

func TestLargeResourceComesInBatches(t *testing.T) {
	all := make([]string, 5000)
	for i := range all {
		all[i] = fmt.Sprintf("%01000d", i)
	}
	td := traces(all...)
	td.ResourceSpans().At(0).ScopeSpans().AppendEmpty().Scope().SetName("spanless")
	var sink formattest.Sink
	if err := otlp.ReadProto(strings.NewReader(encode(td)), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	if len(sink.Batches) < 5 {
		t.Errorf("5 MB came in %d batches", len(sink.Batches))
	}
	first := sink.Batches[0]
	if first.ResourceSpans().At(0).ScopeSpans().At(0).Scope().Name() != "spanless" || first.SpanCount() == 0 {
		t.Error("the scope without spans is not in the first batch of spans")
	}
	if !cmp.Equal(tracegen.Canonical(t, traces(all...)), tracegen.Canonical(t, sink.Batches...)) {
		t.Error("the spans differ")
	}
}

// nested returns a request with an ordinary span, and one whose attribute nests
// that many messages.
func nested(depth int) string {
	value := ""
	for level := depth; level > 2; level-- {
		value = nest([]protowire.Number{1, 5}[level%2], value) // An array's item, or a value's array.
	}
	return nest(1, nest(2, nest(2, nest(5, "deep")+nest(9, nest(2, value)))+nest(2, nest(5, "flat"))))
}

func TestNestingPastWhatPdataReadsCostsOnlyItsSpan(t *testing.T) {
	opt := format.DefaultOptions()
	for _, opt.MaxDepth = range []int{opt.MaxDepth, 5000} {
		for depth, want := range map[int]string{100: "deep flat", 101: "flat", 4000: "flat"} {
			var sink formattest.Sink
			err := otlp.ReadProto(strings.NewReader(nested(depth)), opt, &sink)
			const why = "1 span that cannot be decoded: an attribute that nests over 100 messages is never read"
			told := strings.Contains(fmt.Sprint(sink.Warnings), why)
			if got := names(spantest.Spans(sink.Batches...)); err != nil || got != want || told != (depth > 100) {
				t.Errorf("depth %d of %d: got %q, %v, %v", depth, opt.MaxDepth, got, sink.Warnings, err)
			}
		}
	}
}

func TestFramesPastTheSizeLimitAreRefusedBeforeAnyIsParsed(t *testing.T) {
	content := encode(traces(strings.Repeat("x", 1<<19)))
	opt := format.DefaultOptions()
	opt.MaxBytes = 8 * int64(len(content))
	var sink formattest.Sink
	wantLimit(t, otlp.ReadFramed(strings.NewReader(strings.Repeat(frame(pack(content)), 9)), opt, &sink), "max-bytes")
	if len(sink.Batches) > 0 {
		t.Errorf("%d batches came first", len(sink.Batches))
	}
	err := otlp.ReadFramed(strings.NewReader(strings.Repeat(frame(pack(content)), 8)), opt, &sink)
	if err != nil || len(sink.Batches) != 8 {
		t.Errorf("at the limit got %d batches, %v", len(sink.Batches), err)
	}
}

func TestProtobufLimits(t *testing.T) {
	opt := format.DefaultOptions()
	opt.MaxDepth = 50 // The attribute lies in four more messages.
	wantLimit(t, otlp.ReadProto(strings.NewReader(nested(47)), opt, new(formattest.Sink)), "max-depth")

	claim := string(protowire.AppendVarint([]byte{0x0a}, 1<<31)) + "\x12\x00"
	wantLimit(t, otlp.ReadProto(strings.NewReader(claim), format.DefaultOptions(), new(formattest.Sink)),
		"max-record-bytes")

	bomb := frame(strings.Repeat(pack(strings.Repeat("\x00", 1<<20)), 1000))
	wantLimit(t, otlp.ReadFramed(strings.NewReader(bomb), format.DefaultOptions(), new(formattest.Sink)),
		"max-expansion")
}

func FuzzReadProto(f *testing.F) {
	f.Add([]byte(encode(traces("a", "b"))))
	f.Fuzz(formattest.Survives(otlp.ReadProto))
}

func FuzzReadFramed(f *testing.F) {
	f.Add([]byte(frame(encode(traces("a"))) + frame(pack(requestJSON)) + frame(requestJSON)))
	f.Fuzz(formattest.Survives(otlp.ReadFramed))
}
