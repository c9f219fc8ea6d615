package firefox_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/firefox"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

// The fixture is a made-up visit to a shop. Its processed twin is what the
// Firefox Profiler's own code makes of it.
const (
	rawFixture       = "shop.gecko.json"
	processedFixture = "shop.processed.json"
	// origin is the fixture's meta.startTime. Its content process starts 1000.5 ms later.
	origin = 1_700_000_000_000 * int64(time.Millisecond)
)

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// edited returns a fixture with the first old replaced.
func edited(t *testing.T, name, old, replacement string) []byte {
	t.Helper()
	data := fixture(t, name)
	if !bytes.Contains(data, []byte(old)) {
		t.Fatalf("%s has no %s", name, old)
	}
	return bytes.Replace(data, []byte(old), []byte(replacement), 1)
}

func tryRead(data []byte) (*formattest.Sink, error) {
	var sink formattest.Sink
	return &sink, firefox.Read(bytes.NewReader(data), format.DefaultOptions(), &sink)
}

func read(t *testing.T, data []byte) *formattest.Sink {
	t.Helper()
	sink, err := tryRead(data)
	if err != nil {
		t.Fatal(err)
	}
	return sink
}

func named(t *testing.T, sink *formattest.Sink, name string) marker.Marker {
	t.Helper()
	for _, m := range sink.Markers {
		if m.Name == name {
			return m
		}
	}
	t.Fatalf("no marker is named %q", name)
	return marker.Marker{}
}

var byValue = cmp.Comparer(func(a, b attribute.Value) bool { return a == b })

func TestDetect(t *testing.T) {
	for head, want := range map[string]bool{
		string(fixture(t, rawFixture)):                true,
		string(fixture(t, processedFixture)):          true,
		`{"libs":[{"start":1},{"start":2},{"start":3`: true,
		`{"meta":{"interval":1,"categories":[`:        true,
		"\xdc\xdfJSLB\x01\x00":                        true,
		`{"meta":{"version":2},"data":[]}`:            false,
		`{"resourceSpans":[{"meta":{"stackwalk":0}}]`: false,
		`{"threads":4}`:                               false,
		`["libs"]`:                                    false,
		``:                                            false,
	} {
		if got := firefox.Detect([]byte(head)); got != want {
			t.Errorf("Detect(%.50q) = %v", head, got)
		}
	}
}

func TestVersions(t *testing.T) {
	for _, tc := range []struct {
		fixture, old, version, refusal, warning string
	}{
		{rawFixture, `"version": 34`, `"version": 26`, "Gecko profile version 26 is older than 27", ""},
		{rawFixture, `"version": 34`, `"version": 27`, "", ""},
		{rawFixture, `"version": 34`, `"version": 36`, "", ""},
		{rawFixture, `"version": 34`, `"version": 37`, "", "Gecko profile version 37 is newer than 36"},
		{rawFixture, `"version": 34`, `"version": null`, "no meta.version", ""},
		{rawFixture, `"version": 34`, `"version": "34"`, `meta.version is "34", want a whole number`, ""},
		{rawFixture, `"version": 34`, `"version": -1`, `meta.version is -1, want a whole number`, ""},
		{
			rawFixture, `"version": 34`, `"version": 34, "preprocessedProfileVersion": "60"`,
			`meta.preprocessedProfileVersion is "60"`, "",
		},
		{processedFixture, `Version": 75`, `Version": 46`, "processed profile version 46 is older than 47", ""},
		{processedFixture, `Version": 75`, `Version": 76`, "", "processed profile version 76 is newer than 75"},
	} {
		sink, err := tryRead(edited(t, tc.fixture, tc.old, tc.version))
		accepted := err == nil
		if accepted != (tc.refusal == "") || accepted != (len(sink.Markers) > 0) ||
			!strings.Contains(fmt.Sprint(err), tc.refusal) {
			t.Errorf("%s: got %d markers and %v, want %q", tc.version, len(sink.Markers), err, tc.refusal)
		}
		w := sink.Warnings
		if (len(w) == 0) != (tc.warning == "") || !strings.Contains(fmt.Sprint(w), tc.warning) ||
			len(w) > 0 && w[0].Damage {
			t.Errorf("%s: got warnings %v, want %q", tc.version, w, tc.warning)
		}
	}
}

func TestFieldsFollowTheSchemaOfASubprocess(t *testing.T) {
	m := named(t, read(t, fixture(t, rawFixture)), "Queue")
	want := []attribute.KeyValue{
		attribute.String("queue", "uploads"),
		attribute.Int64("depth", 3),
		attribute.Int64("wait", 1500),
		attribute.Float64("load", 1),
		{Key: "items", Value: attribute.SliceValue(attribute.StringValue("a"), attribute.Int64Value(2))},
		attribute.String("owner.name", "ada"),
		attribute.Bool("owner.admin", true),
	}
	if diff := cmp.Diff(want, m.Fields, byValue); diff != "" {
		t.Errorf("fields (-want +got):\n%s", diff)
	}
	wantSchema := &marker.Schema{Type: "Queue", Fields: []marker.Field{
		{Key: "queue", Label: "Queue", Format: marker.FormatString},
		{Key: "depth", Label: "Depth", Format: marker.FormatInteger, Graph: marker.GraphBar},
		{Key: "wait", Label: "Wait", Format: marker.FormatDuration},
		{Key: "load", Label: "Load", Format: marker.FormatPercentage},
		{Key: "items", Label: "Items", Format: marker.FormatString},
	}}
	if diff := cmp.Diff(wantSchema, m.Schema); diff != "" {
		t.Errorf("schema (-want +got):\n%s", diff)
	}
	if m.Start != origin+1141e6 || m.End != origin+1142e6 {
		t.Errorf("got %d to %d ns, want 1141 to 1142 ms", m.Start-origin, m.End-origin)
	}
}

func TestStacksAreTheSameInBothFormats(t *testing.T) {
	want := marker.Stack{
		{Function: "onClick", File: "https://shop.test/app.js", Line: 12},
		{
			Function: "(root scope) https://shop.test/cart?token=secret",
			File:     "https://shop.test/cart?token=secret", Line: 1,
		},
		{Function: "Paint::Run"},
		{Function: "(root)"},
	}.String()
	for _, name := range []string{rawFixture, processedFixture} {
		if got := named(t, read(t, fixture(t, name)), "Reflow (sync)").Stack; got != want {
			t.Errorf("%s: got stack\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestEachMarkerHasItsOwnStack(t *testing.T) {
	var rows []string
	var want []string
	for _, tc := range []struct{ schema, sample, want string }{
		{`"stack":0,"time":1`, `0,1`, "a"},
		{`"stack":0,"time":1`, `1,0`, "b"},
		{`"stack":0,"time":1`, `null,1`, ""},
		{`"stack":0,"time":1`, ` 1 ,0`, "b"},
		{`"stack":1,"time":0`, `1,0`, "a"},
		{`"stack":1,"time":0`, `0,1`, "b"},
	} {
		const row = `[0,1,0,{"stack":{"samples":{"schema":{%s},"data":[[%s]]}}}]`
		rows = append(rows, fmt.Sprintf(row, tc.schema, tc.sample))
		want = append(want, tc.want)
	}
	var got []string
	for _, m := range read(t, fmt.Appendf(nil, `{"meta": {"version": 34, "startTime": 1},
		"threads": [{"stringTable": ["a", "b"],
		"markers": {"schema": {"name": 0, "startTime": 1, "phase": 2, "data": 3}, "data": [%s]},
		"stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [null, 1]]},
		"frameTable": {"schema": {"location": 0}, "data": [[0], [1]]}}]}`, strings.Join(rows, ","))).Markers {
		got = append(got, m.Stack)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("stacks (-want +got):\n%s", diff)
	}
}

func TestTablesOfOlderProcessedVersions(t *testing.T) {
	const (
		stringArray = `"stringArray": ["Work", "main", "run", "app.js"]`
		markers     = `"markers": {"name": [0], "startTime": [1], "endTime": [null], "phase": [0], ` +
			`"category": [0], "data": [{"cause": {"stack": 1}}]}`
		stacks = `"stackTable": {"frame": [0, 1], "prefix": [null, 0]}, ` +
			`"frameTable": {"func": [0, 1], "line": [null, null]}`
		byFileName = stacks + `, "funcTable": {"name": [1, 2], "fileName": [null, 3], "lineNumber": [null, 9]}`
		bySource   = stacks + `, "funcTable": {"name": [1, 2], "source": [null, 0], "lineNumber": [null, 9]}`
		sources    = `"sources": {"filename": [3]}`
	)
	for version, parts := range map[int]struct{ shared, thread string }{
		47: {``, stringArray + "," + byFileName},
		56: {stringArray, byFileName},
		58: {stringArray + "," + sources, bySource},
		60: {stringArray + "," + sources + "," + bySource, `"name": "Main"`},
	} {
		sink := read(t, fmt.Appendf(nil, `{"meta": {"preprocessedProfileVersion": %d, "startTime": 1},
			"shared": {%s}, "threads": [{%s, %s}]}`,
			version, parts.shared, markers, parts.thread))
		if got, want := named(t, sink, "Work").Stack, "run\n\tapp.js:9\nmain"; got != want {
			t.Errorf("version %d: got stack %q, want %q", version, got, want)
		}
	}
}

func TestDeepAndCyclicStacksAreBounded(t *testing.T) {
	const depth = 100_000
	var rows strings.Builder
	for i := range depth {
		fmt.Fprintf(&rows, ",[%d,0]", i)
	}
	for stack, want := range map[int]string{0: "f", depth: "f\n(outer frames left out)"} {
		sink := read(t, fmt.Appendf(nil, `{"meta": {"version": 34, "startTime": 1}, "threads": [{"stringTable": ["f"],
			"markers": {"schema": {"name": 0, "startTime": 1, "phase": 2, "data": 3},
				"data": [[0, 1, 0, {"cause": {"stack": %d}}]]},
			"stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[0,0]%s]},
			"frameTable": {"schema": {"location": 0}, "data": [[0]]}}]}`, stack, &rows))
		if got := sink.Markers[0].Stack; !strings.HasSuffix(got, want) || len(got) > 17<<10 {
			t.Errorf("stack %d: got %d bytes, want at most 16 KiB that end in %q", stack, len(got), want)
		}
	}
}

func TestOrderOfKeysDoesNotMatter(t *testing.T) {
	for _, name := range []string{rawFixture, processedFixture} {
		var tree map[string]any
		if err := json.Unmarshal(fixture(t, name), &tree); err != nil {
			t.Fatal(err)
		}
		sorted, err := json.Marshal(tree)
		if err != nil {
			t.Fatal(err)
		}
		if !firefox.Detect(sorted) {
			t.Errorf("%s is not detected with its keys sorted", name)
		}
		asSet := cmp.Transformer("set", func(kvs []attribute.KeyValue) string {
			set := attribute.NewSet(append([]attribute.KeyValue(nil), kvs...)...)
			return set.Encoded(attribute.DefaultEncoder())
		})
		if diff := cmp.Diff(read(t, fixture(t, name)), read(t, sorted), asSet); diff != "" {
			t.Errorf("%s (-as written +sorted):\n%s", name, diff)
		}
	}
}

func TestIdsMayBeSpelledAsAnyNumberOrAsText(t *testing.T) {
	for _, tid := range []string{`101`, `101.0`, `1.01e2`, `"101"`} {
		data := edited(t, rawFixture, `"tid": 100`, `"tid": `+tid)
		if got := named(t, read(t, data), "Dispatch").Thread.ID; got != 101 {
			t.Errorf("tid %s reads as %d", tid, got)
		}
	}
}

func TestEveryCutGivesWholeThreadsOrNamesTheCause(t *testing.T) {
	for _, name := range []string{rawFixture, processedFixture} {
		data := bytes.TrimSpace(fixture(t, name))
		salvaged := 0
		for n := 1; n < len(data); n += 37 {
			sink, err := tryRead(data[:n])
			message := fmt.Sprint(err, sink.Warnings)
			if !strings.Contains(message, "cut short") || !strings.Contains(message, "byte ") {
				t.Fatalf("%s cut at %d: %s", name, n, message)
			}
			if err == nil {
				salvaged++
				if !sink.Warnings[0].Damage || named(t, sink, "Dispatch").Start != origin+1300e6 {
					t.Fatalf("%s cut at %d: the first thread is not whole, or the damage not told", name, n)
				}
			}
		}
		if salvaged == 0 {
			t.Errorf("%s: no cut kept anything", name)
		}
	}
}

func TestACutProcessedProfileGivesWhatItCan(t *testing.T) {
	const (
		meta    = `{"meta": {"preprocessedProfileVersion": 70, "startTime": 1}, `
		names   = `"stringArray": ["Work", "main"]`
		ids     = `"pid": "1", "tid": 1, `
		markers = `"markers": {"data": [{"cause": {"stack": 1}}], "name": [0], "startTime": [1], "phase": [0]}`
		samples = `, "samples": {"stack": [0,`
	)
	for _, tc := range []struct{ name, text, refusal string }{
		{"among the samples", meta + `"shared": {` + names + `}, "threads": [{` + ids + markers + samples, ""},
		{"among the stacks", meta + `"threads": [{` + ids + markers + `}], "shared": {` + names +
			`, "stackTable": {"frame": [0, 0], "prefixOffset": [0, 1]}, "frameTable": {"func": [0,`, ""},
		{"among the markers", meta + `"shared": {` + names + `}, "threads": [{` + ids + markers[:50],
			"come after their data"},
		{"before the strings", meta + `"threads": [{` + ids + markers + `}], "shared": {` + names[:20],
			"table of strings"},
		{"in the metadata", meta[:20], "version comes later"},
		{
			"in a thread that may be private",
			meta + `"shared": {` + names + `}, "threads": [{"eTLD+1": "https://shop.test", ` + ids + markers + samples,
			"no thread is whole",
		},
	} {
		sink, err := tryRead([]byte(tc.text))
		switch {
		case tc.refusal != "":
			if !strings.Contains(fmt.Sprint(err), "cut short") || !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("cut %s: got %v, want %q", tc.name, err, tc.refusal)
			}
		case err != nil || len(sink.Markers) != 1 || sink.Markers[0].Stack != "" ||
			len(sink.Warnings) != 1 || !sink.Warnings[0].Damage:
			t.Errorf("cut %s: got %v, the markers %v and the warnings %v", tc.name, err, sink.Markers, sink.Warnings)
		}
	}
}

func TestAProfileWithoutMarkersSaysSo(t *testing.T) {
	sink := read(t, []byte(`{"meta": {"preprocessedProfileVersion": 70, "startTime": 0},
		"threads": [{"markers": {"name": []}}]}`))
	if w := sink.Warnings; len(w) != 1 || !strings.Contains(w[0].Message, "no markers") {
		t.Errorf("got %v", w)
	}
}

func TestPayloadsThatTheViewerTreatsByType(t *testing.T) {
	for data, want := range map[string]attribute.KeyValue{
		`{"type": "ExtensionText", "name": "api_event: tabs.onUpdated", "extensionId": "a@b"}`: attribute.String(
			"name", "a@b, api_event: tabs.onUpdated"),
		`{"type": "ExtensionText", "name": "onBeforeRequest /cart", "extensionId": "a@b"}`: attribute.String(
			"name", "onBeforeRequest /cart by a@b"),
		`{"type": "CompositorScreenshot", "url": 1}`: attribute.String("url", "data:image/jpeg,"),
	} {
		sink := read(t, fmt.Appendf(nil, `{"meta": {"preprocessedProfileVersion": 72, "startTime": 1},
			"shared": {"stringArray": ["Work", "data:image/jpeg,"]},
			"threads": [{"markers": {"data": [%s], "name": [0], "startTime": [1], "phase": [0]}}]}`, data))
		if diff := cmp.Diff([]attribute.KeyValue{want}, named(t, sink, "Work").Fields, byValue); diff != "" {
			t.Errorf("%s (-want +got):\n%s", data, diff)
		}
	}
}

func TestAValueThatIsNotUnderstoodIsNamed(t *testing.T) {
	whole := read(t, fixture(t, rawFixture))
	for row, want := range map[string]string{
		`[3, 0, 5, 3, 99]`:                          "no valid category",
		`[3, 0, 5, 3, "DOM"]`:                       "of another kind or too large, in markers.data",
		`[3, 0, 5, 3, 0, {"size": 1e999}]`:          "in data.size",
		`[3, 0, 5, 3, 0, {"innerWindowID": "7"}]`:   "in data.innerWindowID",
		`[3, 0, 5, 3, 0, {"isPrivateBrowsing": 1}]`: "in data.isPrivateBrowsing",
	} {
		sink := read(t, edited(t, rawFixture, `[3, 0, 5, 3, 0]`, row))
		w := sink.Warnings
		if len(sink.Markers) != len(whole.Markers) || len(w) != 1 || !strings.Contains(w[0].Message, want) {
			t.Errorf("%s: got %d of %d markers, and %v; want %q", row, len(sink.Markers), len(whole.Markers), w, want)
		}
	}
}

func TestInvalidMarkersAreNamed(t *testing.T) {
	whole := read(t, fixture(t, rawFixture))
	for row, field := range map[string]string{
		`[99, 0, 5, 3, 0]`: "name", `[3, 0, 5, 4, 0]`: "phase", `[3, 0, null, 3, 0]`: "endTime",
		`[3, 0, 1e300, 3, 0]`: "endTime", `[3, null, 5, 1, 0]`: "startTime", `[]`: "name",
	} {
		sink := read(t, edited(t, rawFixture, `[3, 0, 5, 3, 0]`, row))
		w := sink.Warnings
		if len(sink.Markers) != len(whole.Markers)-1 || len(w) != 1 || !w[0].Damage ||
			!strings.HasSuffix(w[0].Message, "no valid "+field+", and is left out") {
			t.Errorf("%s: got %d of %d markers, and %v", row, len(sink.Markers), len(whole.Markers), w)
		}
	}
}

func TestSubprocessWithoutStartTimeIsDamage(t *testing.T) {
	sink := read(t, edited(t, rawFixture, "1700000001000.5", "null"))
	if w := sink.Warnings; len(w) != 1 || !w[0].Damage || !strings.Contains(w[0].Message, "meta.startTime") {
		t.Errorf("got %v", w)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	raw := string(fixture(t, rawFixture))
	deep := strings.Repeat("[", 20_000)
	for input, want := range map[string]string{
		"\xdc\xdfJSLB\x01\x00":      "Download button",
		raw + raw:                   "a file of its own",
		`{"libs": [], "meta": nul}`: "not valid JSON",
		`{"libs": ` + deep:          format.SettingMaxDepth,
		strings.Replace(raw, `"items": [`, `"items": `+deep[:200], 1): format.SettingMaxDepth,
	} {
		if _, err := tryRead([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", input, err, want)
		}
	}
}

func TestTextAfterTheProfileIsDamage(t *testing.T) {
	sink := read(t, append(fixture(t, rawFixture), "exit 0"...))
	if w := sink.Warnings; len(sink.Markers) == 0 || len(w) != 1 || !w[0].Damage {
		t.Errorf("got %d markers and %v", len(sink.Markers), w)
	}
}

func TestFailureOfTheInputIsReturned(t *testing.T) {
	data := fixture(t, rawFixture)
	for _, n := range []int{10, len(data) - 10, len(data)} {
		limit := &format.LimitError{What: "size"}
		r := io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(limit))
		if err := firefox.Read(r, format.DefaultOptions(), new(formattest.Sink)); !errors.Is(err, limit) {
			t.Errorf("after %d bytes: got %v", n, err)
		}
	}
}

func TestProfileWithoutStartTimeEndsWhenItsFileDid(t *testing.T) {
	opt := format.DefaultOptions()
	opt.ModTime = time.Unix(1_800_000_000, 0)
	var sink formattest.Sink
	undated := edited(t, processedFixture, `"startTime": 1700000000000`, `"startTime": 0`)
	if err := firefox.Read(bytes.NewReader(undated), opt, &sink); err != nil {
		t.Fatal(err)
	}
	m := named(t, &sink, "GCMajor")
	attrs := attribute.NewSet(m.Process.Attributes...)
	if m.End != opt.ModTime.UnixNano() || !attrs.HasValue(marker.KeyClockEstimated) || len(sink.Warnings) != 1 {
		t.Errorf("the last marker ends at %d, on %v, with warnings %v", m.End, m.Process, sink.Warnings)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, rawFixture))
	f.Add(fixture(f, processedFixture))
	f.Fuzz(func(t *testing.T, data []byte) {
		firefox.Detect(data)
		sink, err := tryRead(data)
		if err != nil {
			return
		}
		ids := map[[8]byte]bool{{}: true}
		for _, m := range sink.Markers {
			if m.ID.IsValid() && ids[m.ID] || m.Process == nil || m.Phase > marker.End {
				t.Fatalf("invalid marker %+v", m)
			}
			ids[m.ID] = true
		}
		for _, m := range sink.Markers {
			if !ids[m.Parent] {
				t.Fatalf("the parent of %+v is missing", m)
			}
		}
	})
}
