package input_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func options() input.Options { return input.Options{Options: format.DefaultOptions()} }

func readNamed(
	ctx context.Context,
	opt input.Options,
	name string,
) (batches []ptrace.Traces, sum input.Summary, err error) {
	sum, err = input.NewReader(opt).Read(ctx, name, otlpdata.Decoding(func(td ptrace.Traces) error {
		batches = append(batches, td)
		return nil
	}))
	return batches, sum, err
}

func read(t *testing.T, data string) ([]ptrace.Traces, input.Summary, error) {
	path := filepath.Join(t.TempDir(), "in.dat")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return readNamed(t.Context(), options(), path)
}

func asJSON(td ptrace.Traces) string {
	return string(must(new(ptrace.JSONMarshaler).MarshalTraces(td))) + "\n"
}

func asProto(td ptrace.Traces) string {
	return string(must(new(ptrace.ProtoMarshaler).MarshalTraces(td)))
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return b.String()
}

var zstdPacker = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))

func zstded(s string) string { return string(zstdPacker.EncodeAll([]byte(s), nil)) }

func TestWrappingChangesNothing(t *testing.T) {
	td := tracegen.Trace(tracegen.Random(50, 1)...)
	spantest.Spans(td)[0].SetName("naïve 世界 🙂")
	text := asJSON(td)
	utf16 := func(order unicode.Endianness) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	for name, data := range map[string]string{
		"gzip":            gzipped(text),
		"gzip in parts":   gzipped(text[:100]) + gzipped(text[100:]),
		"zstd":            zstded(text),
		"twice":           gzipped(zstded(asProto(td))),
		"byte-order mark": "\ufeff" + text,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE, gzip":  gzipped(utf16(unicode.BigEndian)),
	} {
		batches, sum, err := read(t, data)
		if err != nil || len(sum.Warnings) > 0 ||
			!cmp.Equal(tracegen.Canonical(t, td), tracegen.Canonical(t, batches...)) {
			t.Errorf("%s: the spans differ: %v, %v", name, err, sum.Warnings)
		}
	}
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 0); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		data  string
		is    error
		cause string
	}{
		{"", input.ErrEmpty, "empty"},
		{"\ufeff\r\n", input.ErrEmpty, "empty"},
		{gzipped(""), input.ErrEmpty, "empty"},
		{"null\n", input.ErrNoSpans, "only null"},
		{`{"resourceSpans":[]}`, input.ErrNoSpans, "OTLP JSON"},
		{`{"resourceMetrics":[]}`, input.ErrNoSpans, "1 record of metrics"},
		{`{"data":[],"total":0,"limit":0,"errors":null}`, input.ErrNoSpans, "Jaeger"},
		{`{"resourceSpans":[{"scopeSp`, input.ErrNoSpans, "cut short"},
		{gzipped(`{"resourceSpans":[]}`)[:12], nil, "gzip data is cut short"},
		{gzipped("")[:5], nil, "gzip data is cut short"},
		{`[{"traceId":"1","id":"2","timestamp":3}]`, input.ErrUnknownFormat, "Zipkin"},
		{`{"traceEvents":[]}`, input.ErrUnknownFormat, "Chrome"},
		{profile.String(), input.ErrUnknownFormat, "pprof"},
		{"\xdc\xdfJSLB\x01\x00", nil, "JSLB"},
		{"<!DOCTYPE html><html>", input.ErrUnknownFormat, "web page"},
		{"PK\x03\x04", input.ErrUnknownFormat, "zip"},
		{`{"name":"a"}`, input.ErrUnknownFormat, "JSON of another shape"},
		{"\x1b[2Jhello", input.ErrUnknownFormat, `"\x1b[2Jhello"`},
	} {
		_, _, err := read(t, tc.data)
		if err == nil || tc.is != nil && !errors.Is(err, tc.is) || !strings.Contains(err.Error(), "in.dat: ") ||
			!strings.Contains(err.Error(), tc.cause) {
			t.Errorf("%.30q: got %v, want %q", tc.data, err, tc.cause)
		}
	}
	_, _, err := readNamed(t.Context(), options(), "missing.json")
	if !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "missing.json") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestCutCompressionKeepsWhatCameBefore(t *testing.T) {
	first, second := asJSON(tracegen.Trace(tracegen.Chain(3)...)), asJSON(tracegen.Trace(tracegen.Siblings(3)...))
	for name, pack := range map[string]func(string) string{"gzip": gzipped, "zstd": zstded} {
		_, sum, err := read(t, pack(first)+pack(second)[:15])
		if err != nil || sum.Spans != 3 || !sum.Damaged ||
			!strings.Contains(sum.Warnings[0].Message, name+" data is cut short") ||
			sum.Warnings[0].Offset != int64(len(first)) {
			t.Errorf("%s: got %+v, %v", name, sum, err)
		}
	}
}

func TestNoCutInventsASpanOrPassesUnnoticed(t *testing.T) {
	first, second := tracegen.Trace(tracegen.Chain(1)...), tracegen.Trace(tracegen.Siblings(3)[1:]...)
	names := func(batches ...ptrace.Traces) (all []string) {
		for _, s := range spantest.Spans(batches...) {
			all = append(all, fmt.Sprint(s.SpanID(), s.Name(), s.StartTimestamp(), s.EndTimestamp()))
		}
		return all
	}
	given := names(first, second)
	asLine := func(td ptrace.Traces) string { return "\n" + strings.TrimSpace(asJSON(td)) }
	for _, encode := range []func(ptrace.Traces) string{asProto, asLine} {
		whole := encode(first) + encode(second)
		for n := len(encode(first)) + 2; n < len(whole); n++ {
			opt := options()
			opt.Stdin = strings.NewReader(whole[:n])
			batches, sum, err := readNamed(t.Context(), opt, "-")
			invented := slices.ContainsFunc(names(batches...),
				func(s string) bool { return !slices.Contains(given, s) })
			if err != nil || !sum.Damaged || invented {
				t.Fatalf("cut at %d of %d: got %q, %v, %v", n, len(whole), names(batches...), sum.Warnings, err)
			}
		}
	}
}

func TestBombsAreRefusedBeforeTheyAreParsed(t *testing.T) {
	const part = 1 << 20
	head := asJSON(tracegen.Trace(tracegen.Chain(1)...)) + `{"resourceSpans":[`
	for _, pack := range []func(string) string{gzipped, zstded} {
		_, sum, err := read(t, pack(head)+strings.Repeat(pack(strings.Repeat("{},", part)), 1000))
		limit, ok := errors.AsType[*format.LimitError](err)
		if !ok || limit.Setting != "max-expansion" || sum.Bytes > 4*part {
			t.Errorf("got %v after %d bytes", err, sum.Bytes)
		}
	}
}

func TestZstdPastTheSizeLimitIsRefusedBeforeItIsParsed(t *testing.T) {
	line := asJSON(tracegen.Trace(tracegen.Random(100, 1)...))
	packed := strings.Repeat(zstded(line), 50)
	for _, data := range []string{packed, gzipped(packed)} {
		opt := options()
		opt.MaxBytes, opt.Stdin = 50*int64(len(line))-1, strings.NewReader(data)
		_, sum, err := readNamed(t.Context(), opt, "-")
		if limit, ok := errors.AsType[*format.LimitError](err); !ok || limit.Setting != "max-bytes" || sum.Bytes > 0 {
			t.Errorf("got %v after %d bytes", err, sum.Bytes)
		}
	}
}

func TestSmallInputMayExpandAtAnyRatio(t *testing.T) {
	text := strings.Repeat(" ", 1<<20)
	first, second := asJSON(tracegen.Trace(tracegen.Chain(1)...)), asJSON(tracegen.Trace(tracegen.Chain(3)[1:]...))
	_, sum, err := read(t, zstded(first+text+second))
	if err != nil || sum.Spans != 3 || sum.Damaged {
		t.Errorf("got %+v, %v", sum, err)
	}
}

func TestOnlyExactRepeatsAreDropped(t *testing.T) {
	variant := func(change func(spantest.Span)) string {
		td := tracegen.Trace(tracegen.Chain(1)...)
		s := spantest.Spans(td)[0]
		s.Attributes().PutStr("a", "1")
		s.Attributes().PutStr("b", "2")
		change(s)
		return asProto(td)
	}
	data := variant(func(spantest.Span) {})
	changes := []func(spantest.Span){
		func(s spantest.Span) { s.SetName("other") },
		func(s spantest.Span) { s.SetEndTimestamp(s.EndTimestamp() + 1) },
		func(s spantest.Span) { s.SetTraceID([16]byte{9}) },
		func(s spantest.Span) { s.Attributes().PutInt("a", 1) },
		func(s spantest.Span) { s.Attributes().PutStr("a", "2"); s.Attributes().PutStr("b", "1") },
		func(s spantest.Span) { s.Events().AppendEmpty() },
		func(s spantest.Span) { s.Links().AppendEmpty() },
		func(s spantest.Span) { s.Status().SetCode(ptrace.StatusCodeError) },
		func(s spantest.Span) { s.Scope.Scope().SetName("other") },
		func(s spantest.Span) { s.Resource.Resource().Attributes().PutStr("host.name", "h") },
	}
	for _, change := range changes {
		data += variant(change)
	}
	want := 1 + len(changes)
	batches, sum, err := read(t, data+data)
	if err != nil || len(spantest.Spans(batches...)) != want || sum.Spans != want || sum.Repeats != want {
		t.Errorf("got %+v, %v; want %d spans and as many repeats", sum, err, want)
	}
}

func TestManySpansThatBarelyDifferAreAllKept(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	first := spantest.Spans(td)[0]
	// Each name has a length of its own, or one byte that differs from the others.
	for size := 1; size <= 64; size++ {
		for at := range size {
			s := first.Scope.Spans().AppendEmpty()
			first.CopyTo(s)
			s.SetName(strings.Repeat("\x00", at) + "a" + strings.Repeat("\x00", size-at-1))
		}
	}
	_, sum, err := read(t, asProto(td)+asProto(td))
	if err != nil || sum.Spans != td.SpanCount() || sum.Repeats != sum.Spans {
		t.Errorf("got %+v, %v; want %d spans", sum, err, td.SpanCount())
	}
}

func TestTextIsRepairedAlikeInEveryEncoding(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	s := spantest.Spans(td)[0]
	s.Resource.Resource().Attributes().Clear()
	s.SetName("a\xff\xfeb")
	s.Attributes().PutEmptySlice("k\xff").AppendEmpty().SetStr("\n\xc3")
	for _, data := range []string{asProto(td), asJSON(td)} {
		batches, _, err := read(t, data)
		if err != nil {
			t.Fatal(err)
		}
		got := spantest.Spans(batches...)[0]
		if got.Name() != "a��b" || got.Service() != "unknown_service" ||
			!cmp.Equal(got.Attributes().AsRaw()["k�"], []any{"\n�"}) {
			t.Errorf("got %q in %q with %q", got.Name(), got.Service(), got.Attributes().AsRaw())
		}
	}
}

func TestSpansWithoutTimeOrIDAreKeptAndNoted(t *testing.T) {
	_, sum, err := read(t, `{"scopeSpans":[{"spans":[{"name":"a"}]}]}`)
	if err != nil || sum.Spans != 1 || sum.Damaged || len(sum.Warnings) != 2 {
		t.Errorf("got %+v, %v", sum, err)
	}
}

func TestMarkerSpansAreMapped(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(2)...)
	spantest.Spans(td)[1].Attributes().PutStr("marker.phase", "instant")
	batches, _, err := read(t, asJSON(td))
	if spans := spantest.Spans(batches...); err != nil || len(spans) != 1 || spans[0].Events().Len() != 1 {
		t.Errorf("got %d spans, %v; want one, with the instant as its event", len(spans), err)
	}
}

func TestURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/snapshot" {
			http.Error(w, "no such page", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, gzipped(asProto(tracegen.Trace(tracegen.Chain(3)...))))
	}))
	defer server.Close()
	if _, sum, err := readNamed(t.Context(), options(), server.URL+"/snapshot"); err != nil || sum.Spans != 3 {
		t.Errorf("got %+v, %v", sum, err)
	}
	_, _, err := readNamed(t.Context(), options(), strings.Replace(server.URL, "//", "//me:secret@", 1))
	if err == nil || !strings.Contains(err.Error(), "no such page") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestCancelEndsAWaitForStandardInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	defer func() { _ = w.Close() }()
	go func() { _, _ = io.WriteString(w, "{") }()
	opt := options()
	opt.Stdin, opt.Progress = r, func(int) { cancel() }
	if _, _, err := readNamed(ctx, opt, "-"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
