package input_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// pb returns a length-prefixed field of protobuf.
func pb(number protowire.Number, content ...string) string {
	tag := protowire.AppendTag(nil, number, protowire.BytesType)
	return string(protowire.AppendString(tag, strings.Join(content, "")))
}

var (
	pbIDs       = pb(1, "0123456789abcdef") + pb(2, "01234567")
	pbAttribute = pb(1, "key") + pb(2, pb(1, "value"))
)

func pbSpan(fields ...string) string { return pb(1, pb(2, pb(2, pbIDs, strings.Join(fields, "")))) }

// A list is an input in which item stands some number of times between before and after.
type list struct{ before, item, after string }

func (l list) of(n int) string { return l.before + strings.Repeat(l.item, n) + l.after }

func readWithin(t *testing.T, opt input.Options, content string) (input.Summary, error) {
	opt.Stdin = strings.NewReader(content)
	_, sum, err := readNamed(t.Context(), opt, "-")
	return sum, err
}

func withMaxItems(n int) input.Options {
	opt := options()
	opt.MaxItems = n
	return opt
}

func isLimit(err error, setting string) bool {
	limit, ok := errors.AsType[*format.LimitError](err)
	return ok && limit.Setting == setting
}

const (
	otlpOpening   = `{"resourceSpans":[{"scopeSpans":[{"spans":[`
	otlpIDs       = `"traceId":"4a1f00000000000000000000000000c1","spanId":"00000000000000a1"`
	jaegerIDs     = `"traceID":"4a1f00000000000000000000000000c1","spanID":"a1","operationName":"a"`
	stdoutIDs     = `"SpanContext":{"TraceID":"4a1f00000000000000000000000000c1","SpanID":"a1"}`
	firefoxMeta   = `{"meta":{"version":34,"startTime":1,"categories":[]`
	firefoxThread = firefoxMeta + `},"threads":[{"stringTable":["a"],"markers":{"name":[0],"phase":[0],"startTime":[1],`
	ownMeta       = `{"meta":{"importedFrom":"` + geckofile.Origin + `","spanmarkLayout":1,"extra":[`
	ownThread     = ownMeta + `{"kind":"resource"},{"kind":"scope"}]},"threads":[{"markers":{`
	ownSpan       = `{"origin":[0,0],"exactTimes":[1,2],` + otlpIDs
)

func manyItems() map[string]func(n int) string {
	const jaegerSpan, ownData = `{"data":[{"spans":[{` + jaegerIDs, ownThread + `"data":[` + ownSpan
	repeat := strings.Repeat
	return map[string]func(int) string{
		"protobuf links":        func(n int) string { return pbSpan(repeat(pb(13, pbIDs), n)) },
		"protobuf events":       func(n int) string { return pbSpan(repeat(pb(11, pb(2, "an event's name")), n)) },
		"protobuf attributes":   func(n int) string { return pbSpan(repeat(pb(9, pbAttribute), n)) },
		"protobuf of an event":  func(n int) string { return pbSpan(pb(11, repeat(pb(3, pbAttribute), n))) },
		"protobuf array":        func(n int) string { return pbSpan(pb(9, pb(2, pb(5, repeat(pb(1), n))))) },
		"protobuf resource":     func(n int) string { return pb(1, repeat(pb(1, pb(1, pbAttribute)), n)) + pbSpan() },
		"protobuf spread":       func(n int) string { return repeat(pbSpan(pb(13)), n) },
		"protobuf empty spans":  func(n int) string { return pb(1, pb(2, pb(2, pbIDs), repeat(pb(2), n))) },
		"protobuf empty scopes": func(n int) string { return pb(1, pb(2, pb(2, pbIDs)), repeat(pb(2), n)) },
		"protobuf empty groups": func(n int) string { return pbSpan() + repeat(pb(1), n) },
		"protobuf cut short": func(n int) string {
			whole := pb(1, pb(2, pb(2, pbIDs, repeat(pb(13), n)), pb(2, pbIDs)))
			return whole[:len(whole)-3]
		},

		"JSON links":        list{otlpOpening + `{` + otlpIDs + `,"links":[`, `{},`, `{}]}]}]}]}`}.of,
		"JSON empty spans":  list{otlpOpening, `{},`, `{` + otlpIDs + `}]}]}]}`}.of,
		"JSON empty groups": list{`{"resourceSpans":[`, `{},`, `{"scopeSpans":[{"spans":[{` + otlpIDs + `}]}]}]}`}.of,

		"Jaeger logs":        list{jaegerSpan + `,"logs":[`, `{"timestamp":1},`, `{}]}]}]}`}.of,
		"Jaeger tags":        list{jaegerSpan + `,"tags":[`, `{"key":"a","value":1},`, `{}]}]}]}`}.of,
		"Jaeger references":  list{jaegerSpan + `,"references":[`, `{"spanID":"b2"},`, `{}]}]}]}`}.of,
		"Jaeger processes":   list{jaegerSpan + `}],"processes":{`, `"p":{},`, `"p":{}}}]}`}.of,
		"Jaeger empty spans": list{jaegerSpan + `}`, `,{}`, `]}]}`}.of,

		"stdouttrace events": list{`{` + stdoutIDs + `,"Events":[`, `{"Name":"retry"},`, `{}]}`}.of,
		"stdouttrace links":  list{`{` + stdoutIDs + `,"Links":[`, `{},`, `{}]}`}.of,
		"stdouttrace values": list{
			`{` + stdoutIDs + `,"Attributes":[{"Key":"a","Value":{"Type":"INT64SLICE","Value":[`, `0,`, `0]}}]}`,
		}.of,

		"Firefox column":  list{firefoxThread + `"category":[`, repeat(`0,`, 10), `0]}}]}`}.of,
		"Firefox rows":    list{firefoxThread + `"data":[`, `[],`, `[]]}}]}`}.of,
		"Firefox array":   list{firefoxThread + `"data":[{"a":[`, `0,`, `0]}]}}]}`}.of,
		"Firefox arrays":  list{firefoxThread + `"data":[`, `{"a":[0,0,0,0,0,0,0,0,0]},`, `null]}}]}`}.of,
		"Firefox fields":  list{firefoxThread + `"data":[{`, `"a":{"b":1},`, `"c":1}]}}]}`}.of,
		"Firefox threads": list{firefoxThread + `"data":[]}}`, `,{}`, `]}`}.of,

		"own times":   list{ownData + `}],"startTime":[`, repeat(`0,`, 10), `0]}}]}`}.of,
		"own rows":    list{ownData + `,"attributes":[`, `["a",1],`, `["a",1]]}]}}]}`}.of,
		"own literal": list{ownData + `,"slots":[1],"attributes":[["a","[`, `1, `, `1]"]]}]}}]}`}.of,
		"own events": list{
			ownData + `}`, `,{"name":"retry","exactTimes":[1,1],"spanId":"00000000000000a1"}`, `]}}]}`,
		}.of,
	}
}

func TestEveryListIsHeldToTheLimitOnItems(t *testing.T) {
	for name, with := range manyItems() {
		if sum, err := readWithin(t, withMaxItems(1000), with(200)); err != nil || sum.Spans == 0 {
			t.Errorf("%s, under the limit: %d spans, %v", name, sum.Spans, err)
		}
		if _, err := readWithin(t, withMaxItems(1000), with(1100)); !isLimit(err, format.SettingMaxItems) {
			t.Errorf("%s, over the limit: %v", name, err)
		}
	}
}

func TestTheLimitOnItemsIsNoneOnSpans(t *testing.T) {
	log := plog.NewLogs()
	record := log.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTimestamp(1)
	record.Body().SetStr("a line of a log, among the traces")
	const events, tags = `"events":[{"timeUnixNano":1}]`, `"tags":[{"key":"a","value":1}]`
	logs := string(must(new(plog.ProtoMarshaler).MarshalLogs(log)))
	for name, with := range map[string]func(int) string{
		"protobuf":    func(n int) string { return asProto(tracegen.Trace(tracegen.Chain(n)...)) },
		"among logs":  list{pbSpan(), pbSpan(pb(9, pbAttribute)) + logs, ""}.of,
		"JSON":        list{otlpOpening, `{` + otlpIDs + `,"status":{},` + events + `},`, `null]}]}]}`}.of,
		"Jaeger":      list{`{"data":[{"spans":[`, `{` + jaegerIDs + `,` + tags + `},`, `null]}]}`}.of,
		"stdouttrace": list{"", `{` + stdoutIDs + `,"Events":[{"Name":"retry"}]}` + "\n", ""}.of,
		"own profile": list{ownThread + `"data":[`, ownSpan + `},`, ownSpan + `}]}}]}`}.of,
	} {
		if sum, err := readWithin(t, withMaxItems(20), with(1000)); err != nil || sum.Spans+sum.Repeats < 1000 {
			t.Errorf("%s: %d spans and %d repeats, %v", name, sum.Spans, sum.Repeats, err)
		}
	}
}

func TestThirtyMillionEmptyLinksAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	bomb := gzipped(pbSpan(strings.Repeat(pb(13), 30_000_000)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readWithin(t, options(), bomb)
	runtime.ReadMemStats(&after)
	allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
	if !isLimit(err, format.SettingMaxItems) || allocated > 400 {
		t.Errorf("got %v after allocating %d MiB", err, allocated)
	}
}

// pdata reads a field's number modulo 2^32, and would go on to the links.
func TestItemsAfterAMalformedFieldAreNotDecoded(t *testing.T) {
	const startTime = "\x3912345678"
	malformed := string(protowire.AppendVarint(nil, (1<<32+99)<<3)) + "\x00"
	links := strings.Repeat(pb(13), 200_000)
	sum, err := readWithin(t, withMaxItems(1000), pbSpan()+pbSpan(startTime, malformed, links))
	if err != nil || sum.Spans != 1 || !sum.Damaged {
		t.Errorf("got %+v, %v", sum, err)
	}
}

func TestARecordingIsHeldToTheLimitOnItems(t *testing.T) {
	values := attribute.IntSlice("a", make([]int, 600))
	for name, record := range map[string]func(*bridge.Recorder){
		"span": func(r *bridge.Recorder) {
			_, span := r.TracerProvider().Tracer("t").
				Start(t.Context(), "a", trace.WithAttributes(values))
			span.End()
		},
		"open span": func(r *bridge.Recorder) {
			r.TracerProvider().Tracer("t").Start(t.Context(), "a", trace.WithAttributes(values))
		},
		"scope": func(r *bridge.Recorder) {
			tracer := r.TracerProvider().Tracer("t", trace.WithInstrumentationAttributes(values))
			_, span := tracer.Start(t.Context(), "a")
			span.End()
		},
		"log line": func(r *bridge.Recorder) {
			var attrs []slog.Attr
			for i := range 120 {
				attrs = append(attrs, slog.Int(fmt.Sprint("key", i), i))
			}
			logger := slog.New(bridge.NewLogHandler(nil, &bridge.LogOptions{Recorder: r}))
			logger.LogAttrs(t.Context(), slog.LevelInfo, "line", attrs...)
		},
	} {
		r := recordingtest.NewRecorder(t)
		record(r)
		var snapshot bytes.Buffer
		if err := r.Snapshot(&snapshot); err != nil {
			t.Fatal(err)
		}
		// The receiver reads what a recording owes.
		for _, owed := range []*input.OwedOptions{nil, {}} {
			for limit, refused := range map[int]bool{100: true, 700: false} {
				opt := withMaxItems(limit)
				opt.Owed = owed
				if _, err := readWithin(t, opt, snapshot.String()); isLimit(err, format.SettingMaxItems) != refused {
					t.Errorf("%s, with a limit of %d: %v", name, limit, err)
				}
			}
		}
	}
}

func TestCopiesOfWhatAFileHoldsOnceAreBounded(t *testing.T) {
	long := strings.Repeat("a", 1<<20)
	zeros := strings.Repeat("0,", 500) + "0"
	threads := slices.Repeat([]string{`{"markers":{"data":[` + ownSpan + `}]}}`}, 50)
	for name, content := range map[string]string{
		"a name": firefoxMeta + `},"threads":[{"stringTable":["` + long + `"],"markers":{"name":[` + zeros +
			`],"phase":[` + zeros + `],"startTime":[` + zeros + `]}}]}`,
		"a resource of a profile": ownMeta + `{"kind":"resource","entries":[{"label":"a","value":"` + long +
			`"}]},{"kind":"scope"}]},"threads":[` + strings.Join(threads, ",") + `]}`,
		"a resource of damaged scopes": pb(1, pb(1, pb(1, pb(1, "k"), pb(2, pb(1, long[:50_000])))),
			pb(2, pb(2, pbIDs)), strings.Repeat(pb(2, pb(2, pbIDs, "\x2a\x7f")), 200)),
	} {
		if _, err := readWithin(t, options(), content); !isLimit(err, format.SettingMaxExpansion) {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

func TestSmallScopesOfALargeRequestShareTheirResource(t *testing.T) {
	const scopes = 5000
	opt := options()
	parts := []string{pb(1, pb(1, pbAttribute))}
	for i := range scopes {
		parts = append(parts, pb(2, pb(2, pbIDs, pb(5, fmt.Sprintf("%1000d", i)))))
	}
	opt.Stdin = strings.NewReader(pb(1, parts...))
	batches, sum, err := readNamed(t.Context(), opt, "-")
	resources := 0
	for _, td := range batches {
		resources += td.ResourceSpans().Len()
	}
	if err != nil || sum.Spans != scopes || resources > 50 {
		t.Errorf("%d spans under %d copies of the resource, %v", sum.Spans, resources, err)
	}
}

func TestLimitsHoldInTheSkippedPartsOfAFirefoxProfile(t *testing.T) {
	const opening = firefoxThread + `"data":[]}}],"skipped":`
	opt := options()
	opt.MaxRecordBytes = 100_000
	if _, err := readWithin(t, opt, list{opening + `[`, `0,`, `0]}`}.of(200_000)); !isLimit(err, "max-record-bytes") {
		t.Errorf("a large value: %v", err)
	}
	if _, err := readWithin(t, opt, list{opening, `[`, ``}.of(50_000)); !isLimit(err, "max-depth") {
		t.Errorf("a deep value: %v", err)
	}
}
