package spanprofile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/spanprofile"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func write(t failer, td ptrace.Traces) []byte {
	t.Helper()
	b := gecko.NewBuilder(gecko.WithoutCompression())
	b.Add(td)
	var out bytes.Buffer
	if _, err := b.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(t failer, profile []byte) *formattest.Sink {
	t.Helper()
	var sink formattest.Sink
	if err := spanprofile.Read(bytes.NewReader(profile), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return &sink
}

func checkReadsAs(t failer, profile []byte, want ptrace.Traces) {
	t.Helper()
	if !spanprofile.Detect(profile[:min(len(profile), 64<<10)]) {
		t.Fatal("not detected")
	}
	got := read(t, profile)
	if len(got.Warnings) > 0 {
		t.Fatal(got.Warnings)
	}
	if diff := cmp.Diff(tracegen.Canonical(t, want), tracegen.Canonical(t, got.Batches...)); diff != "" {
		t.Fatal(diff)
	}
}

// resave does to the threads what the viewer may: every number passes through a
// double, and a marker table's data comes before its times.
func resave(t failer, profile []byte) []byte {
	t.Helper()
	var p struct {
		Meta    json.RawMessage `json:"meta"`
		Threads any             `json:"threads"`
	}
	if err := json.Unmarshal(profile, &p); err != nil {
		t.Fatal(err)
	}
	saved, err := json.MarshalIndent(p, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestHostileTracesReadBackTheSame(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		profile := write(t, td)
		checkReadsAs(t, profile, td)
		checkReadsAs(t, resave(t, profile), td)
	})
}

// typed returns a span and an event for each value under each format.
func typed() ptrace.Traces {
	formats := []string{
		"string", "integer", "decimal", "duration", "time", "bytes", "percentage", "url", "file-path", "seconds",
	}
	values := []any{
		"text", "", true, 0, -7, 1<<53 - 1, 1<<53 + 1, 999_999_999_999_999, tracegen.Epoch + 1,
		-1 << 63, 2.0, 1e300, 0.1, []byte{1}, nil,
	}
	var fields []string
	for _, f := range formats {
		fields = append(fields, `{"key":"a.`+f+`","format":"`+f+`","inLabel":true}`)
	}
	td := tracegen.Trace(tracegen.Chain(len(values))...)
	scopes := td.ResourceSpans().At(0).ScopeSpans()
	scopes.AppendEmpty().Scope().SetName("tick")
	scopes.At(0).Scope().SetName("call")
	for _, ss := range scopes.All() {
		schema := `{"type":"` + ss.Scope().Name() + `","fields":[` + strings.Join(fields, ",") + `]}`
		ss.Scope().Attributes().PutStr(marker.KeySchema, schema)
	}
	for i, s := range scopes.At(0).Spans().All() {
		for _, f := range slices.Backward(formats) {
			_ = s.Attributes().PutEmpty("a." + f).FromRaw(values[i]) // All are of types that it takes.
		}
		e := s.Events().AppendEmpty()
		e.SetTimestamp(s.StartTimestamp())
		s.Attributes().CopyTo(e.Attributes())
		e.Attributes().PutStr(marker.KeyType, "tick")
	}
	return td
}

func TestTypedFieldsReadBackWithTheirSchemas(t *testing.T) {
	profile := write(t, typed())
	checkReadsAs(t, profile, typed())
	checkReadsAs(t, resave(t, profile), typed())
	if again := write(t, read(t, profile).Batches[0]); !bytes.Equal(profile, again) {
		t.Error("the traces that were read back give another profile")
	}
}

func TestLargeThreadsComeInBatches(t *testing.T) {
	td := tracegen.Trace(tracegen.Siblings(9000)...)
	for _, s := range spantest.Spans(td) {
		s.Events().AppendEmpty().SetTimestamp(s.EndTimestamp())
	}
	profile := write(t, td)
	checkReadsAs(t, profile, td)
	if n := len(read(t, profile).Batches); n != 3 {
		t.Errorf("%d batches, want 3", n)
	}
}

func TestProfilesInARowAreAllRead(t *testing.T) {
	got := read(t, append(write(t, typed()), write(t, tracegen.Trace(tracegen.Siblings(2)...))...))
	if n, want := len(spantest.Spans(got.Batches...)), typed().SpanCount()+2; n != want || len(got.Warnings) > 0 {
		t.Errorf("%d spans, want %d; warnings %v", n, want, got.Warnings)
	}
}

func TestACutProfileGivesWhatIsIntact(t *testing.T) {
	profile := write(t, tracegen.Trace(tracegen.Chain(5)...))
	before, _, _ := bytes.Cut(profile, []byte(`"spanId":"0000000000000004"`))
	got := read(t, before)
	var incomplete []string
	for _, s := range spantest.Spans(got.Batches...) {
		incomplete = append(incomplete, s.Attr(marker.KeyIncomplete))
	}
	if diff := cmp.Diff([]string{"", "", "true"}, incomplete); diff != "" {
		t.Error(diff)
	}
	if len(got.Warnings) != 1 || !got.Warnings[0].Damage || !strings.Contains(got.Warnings[0].Message, "cut short") {
		t.Errorf("warnings: %v", got.Warnings)
	}
}

func TestADamagedMarkerCostsOnlyItself(t *testing.T) {
	intact := write(t, tracegen.Trace(tracegen.Chain(5)...))
	profile := bytes.Replace(intact, []byte(`"spanId":"0000000000000002"`), []byte(`"spanId":"a1"`), 1)
	got := read(t, profile)
	if n := len(spantest.Spans(got.Batches...)); n != 4 || len(got.Warnings) != 1 {
		t.Fatalf("%d spans, warnings %v", n, got.Warnings)
	}
	w := got.Warnings[0]
	if !bytes.HasSuffix(profile[:w.Offset], []byte(`"a1"}`)) ||
		!strings.Contains(w.Message, `"a1" has 2 hex digits, want 16`) {
		t.Errorf("warning: %v", w)
	}
}

func TestAValueThatIsNotUnderstoodIsNamed(t *testing.T) {
	intact := string(write(t, tracegen.Trace(tracegen.Chain(2)...)))
	const last = `"spanId":"0000000000000002"`
	for _, tc := range []struct{ old, new, want string }{
		{`"parentId":"`, `"parentId":"x`, "parentId: "},
		{last, last + `,"status":"odd"`, `status: "odd" is unknown`},
		{last, last + `,"exactTimes":[1]`, "in data.exactTimes"},
		{`"markerSchema":`, `"startTime":1700000000,"markerSchema":`, "meta.startTime lies in 1970"},
	} {
		got := read(t, []byte(strings.Replace(intact, tc.old, tc.new, 1))).Warnings
		if len(got) != 1 || !strings.Contains(got[0].Message, tc.want) {
			t.Errorf("%s: got %v, want %q", tc.new, got, tc.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(1)...)
	spantest.Spans(td)[0].Attributes().PutEmptySlice("list")
	profile := string(write(t, td))
	deep := strings.Repeat("[", 1e6)
	for name, input := range map[string]string{
		"in a literal":    strings.Replace(profile, `"[]"`, `"`+deep+`"`, 1),
		"in unread parts": strings.Replace(profile, `"libs":`, `"libs":`+deep, 1),
	} {
		err := spanprofile.Read(strings.NewReader(input), format.DefaultOptions(), &formattest.Sink{})
		if limit := (*format.LimitError)(nil); !errors.As(err, &limit) {
			t.Errorf("deep nesting %s: %v", name, err)
		}
	}
}

func TestOtherJSONIsNotDetected(t *testing.T) {
	for _, head := range []string{
		``, `[]`, `{"meta":{"product":"Firefox"}}`, `{"meta":{"importedFrom":"pprof"}}`,
		`{"resourceSpans":[{"meta":{"importedFrom":"OpenTelemetry traces, by spanmark"}}]}`,
	} {
		if spanprofile.Detect([]byte(head)) {
			t.Errorf("detected %s", head)
		}
	}
}

// Whatever is read from a mangled profile can be written, and read again.
func FuzzRead(f *testing.F) {
	// Samples are most of a profile, and are not read.
	shorten := func(profile []byte) []byte {
		var out []byte
		for {
			before, rest, found := bytes.Cut(profile, []byte(`"samples":{`))
			out = append(out, before...)
			if !found {
				return out
			}
			_, profile, _ = bytes.Cut(rest, []byte("}"))
			out = append(out, `"samples":{}`...)
		}
	}
	f.Add(shorten(write(f, typed())))
	for seed := range 3 {
		f.Add(shorten(write(f, rapid.Custom(tracegen.Hostile).Example(seed))))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		spanprofile.Detect(input)
		var sink formattest.Sink
		if spanprofile.Read(bytes.NewReader(input), format.DefaultOptions(), &sink) != nil {
			return
		}
		for _, td := range sink.Batches {
			// The first writing replaces invalid UTF-8.
			for _, again := range read(t, write(t, td)).Batches {
				checkReadsAs(t, write(t, again), again)
			}
		}
	})
}

func TestStacksReadBackWithEveryLineBreak(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Trace(tracegen.Chain(1)...)
		s := spantest.Spans(td)[0]
		stack := rapid.StringMatching(`[a\n\r\t]{0,8}`)
		s.Attributes().PutStr(marker.KeyStack, stack.Draw(t, "stack"))
		repeats := rapid.SampledFrom([]int{1, 1200}).Draw(t, "repeats")
		long := strings.Repeat(stack.Draw(t, "exception"), repeats)
		s.Events().AppendEmpty().Attributes().PutStr("exception.stacktrace", long)
		checkReadsAs(t, resave(t, write(t, td)), td)
	})
}

func TestEachSpanIsReadOnceWithItsRealTimes(t *testing.T) {
	td := tracegen.Table(`
		trace 1
		1 0 shop@a client     0   100 call
		2 1 bank@b server   210   290 pay | at 220 locked
		trace 2
		1 0 shop@a client 90000 90100 call | at 90001 sent
		2 1 bank@b server 90210 90290 pay | at 90220 locked`)
	b := gecko.NewBuilder(gecko.WithoutCompression())
	b.Add(td)
	var moved bytes.Buffer
	if shown, _, err := b.WriteSlowestTo(&moved); err != nil || shown != 2 {
		t.Fatal(shown, err)
	}
	for _, profile := range [][]byte{write(t, td), moved.Bytes()} {
		checkReadsAs(t, profile, td)
		if n := len(spantest.Spans(read(t, profile).Batches...)); n != 4 {
			t.Errorf("%d spans, want 4", n)
		}
	}
}

func TestACopyWithoutTheFirstTrackSaysWhatItLacks(t *testing.T) {
	profile := write(t, tracegen.Trace(tracegen.Chain(2)...))
	from := bytes.Index(profile, []byte(`{"name":"All spans"`))
	to := bytes.Index(profile, []byte(`{"name":"Critical path"`))
	got := read(t, slices.Delete(profile, from, to))
	if len(got.Batches) != 0 || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0].Message, `"All spans"`) {
		t.Errorf("%d batches, and the warnings %v", len(got.Batches), got.Warnings)
	}
}

func TestWaitsSamplesAndTheirCarriersReadBackTheSame(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		_, table := tracegen.Insides(t)
		td := tracegen.Table(table)
		checkReadsAs(t, write(t, td), td)
	})
}
