package gecko_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/testkit/geckotest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// markers lists what the Marker Table shows at first: each marker's name and fields.
func markers(p *geckotest.Profile, keys ...string) (rows []string) {
	for _, m := range p.Markers(p.Threads[0], geckotest.MarkerTable) {
		row := m.Name
		for _, key := range keys {
			if value, ok := m.Data[key]; ok {
				row += fmt.Sprint(" ", value)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func named(td ptrace.Traces, name string) spantest.Span {
	return spantest.Named(spantest.Spans(td), name)[0]
}

func TestSpansAndEventsBecomeMarkers(t *testing.T) {
	td := checkout()
	named(td, "select").Status().SetCode(ptrace.StatusCodeError)
	named(td, "stock").Attributes().PutBool(marker.KeyUnfinished, true)
	named(td, "charge").Attributes().PutInt("amount", 12)
	named(td, "charge").Events().AppendEmpty().SetName("retry")
	p := load(t, td, gecko.WithTitle("Checkout"))
	want := []string{
		"checkout 0000000000000001 blue",
		"charge 0000000000000002 blue [[amount 12]]",
		"retry 0000000000000002",
		"pay 0000000000000004 green",
		"select 0000000000000005 red error",
		"stock 0000000000000003 orange true [[spanmark.unfinished true]]",
	}
	got := markers(p, "spanId", "color", "status", "unfinished", "attributes")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(p.Meta.InitialSelectedThreads, []int{0}) || p.Meta.Product != "Checkout" {
		t.Errorf("%q opens on the threads %v", p.Meta.Product, p.Meta.InitialSelectedThreads)
	}
	if start := p.Meta.StartTime*ms + int64(p.Threads[0].Markers.Time("startTime", 1)); start != tracegen.Epoch+20*ms {
		t.Errorf("charge starts %d ns after the first span", start-tracegen.Epoch)
	}
}

func TestAnExceptionsStackKeepsItsLines(t *testing.T) {
	td := tracegen.Trace(span("a", "op", 1, 0, 0, 1))
	e := named(td, "op").Events().AppendEmpty()
	e.Attributes().PutStr("exception.stacktrace", "panic: no\n\ngoroutine 1:\n\tmain.go:3\n")
	got := load(t, td).Threads[0].Data(1)["exception.stacktrace"]
	if diff := cmp.Diff([]any{"panic: no", "\ngoroutine 1:", "\tmain.go:3\n"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTypedMarkersKeepTheirSchemas(t *testing.T) {
	td := tracegen.Trace(span("db", "query", 1, 0, 0, 10))
	s := named(td, "query")
	s.Scope.Scope().Attributes().PutStr(marker.KeySchema,
		`{"type":"query","fields":[{"key":"db.query.text","inLabel":true},`+
			`{"key":"pool.wait","label":"Wait","format":"duration"},{"key":"rows","format":"integer"}]}`)
	s.Attributes().PutStr("db.query.text", "SELECT 1")
	s.Attributes().PutInt("pool.wait", 1_500_000)
	s.Attributes().PutStr("rows", "many")
	counter := s.Resource.ScopeSpans().AppendEmpty().Scope()
	counter.SetName("pool")
	counter.Attributes().PutStr(marker.KeySchema,
		`{"type":"pool","fields":[{"key":"pool.used","format":"integer","graph":"bar"}]}`)
	for _, used := range []int64{3, 5} {
		e := s.Events().AppendEmpty()
		e.SetName("connections")
		e.Attributes().PutStr(marker.KeyType, "pool")
		e.Attributes().PutInt("pool.used", used)
	}
	p := load(t, td)
	want := []string{
		"query query (table) SELECT 1 1.5 [[rows many]]",
		"connections pool 3 [[marker.type pool]]",
		"connections pool 5 [[marker.type pool]]",
	}
	if diff := cmp.Diff(want, markers(p, "type", "db_query_text", "pool.wait", "pool.used", "attributes")); diff != "" {
		t.Error(diff)
	}
	query, pool := p.Meta.MarkerSchema[2], p.Meta.MarkerSchema[3]
	if want := (geckotest.Field{Key: "pool.wait", Label: "Wait", Format: "duration"}); query.Fields[2] != want {
		t.Errorf("field %v, want %v", query.Fields[2], want)
	}
	if !strings.Contains(query.ChartLabel, "{marker.data.db_query_text}") ||
		fmt.Sprint(pool.Graphs) != "[{pool.used bar}]" {
		t.Errorf("label %q, graphs %v", query.ChartLabel, pool.Graphs)
	}
}

// The viewer takes a threadId in a marker's data for one of the profile's tracks.
func TestAFieldTakesNoKeyThatTheViewerReads(t *testing.T) {
	td := tracegen.Trace(span("db", "read", 1, 0, 0, 10))
	named(td, "read").Scope.Scope().Attributes().PutStr(marker.KeySchema, `{"type":"io","fields":[{"key":"threadId"}]}`)
	named(td, "read").Attributes().PutInt("threadId", 2)
	if f := load(t, td).Meta.MarkerSchema[2].Fields[1]; f.Key != "threadId_2" || f.Label != "threadId" {
		t.Errorf("the field is %v", f)
	}
}

func TestHiddenLanesComeLast(t *testing.T) {
	var spans []tracegen.Span
	for i, service := range []string{"a", "a", "a", "a", "b"} {
		spans = append(spans, span(service, "op", uint64(i+1), 0, int64(i), 10))
	}
	p := load(t, tracegen.Trace(spans...))
	var names []string
	for _, thread := range p.Threads[2:] {
		names = append(names, thread.Name)
	}
	want := []string{"a", "a #2", "a #3", "b", "a #4"}
	if !slices.Equal(names, want) || len(p.Meta.InitialVisibleThreads) != 6 {
		t.Errorf("the threads are %q, of which %v show", names, p.Meta.InitialVisibleThreads)
	}
}

func TestTheZeroBuilderHasTheDefaults(t *testing.T) {
	var b gecko.Builder
	b.Add(checkout())
	var out bytes.Buffer
	if _, err := b.WriteTo(&out); err != nil || !bytes.Equal(out.Bytes(), write(t, checkout())) {
		t.Errorf("it writes another profile, or fails: %v", err)
	}
}

func TestALabelLeavesOutWhatEveryNameSays(t *testing.T) {
	td := tracegen.Trace(span("page", "click event", 1, 0, 0, 10), span("page", "load event", 2, 1, 1, 2))
	for i, s := range spantest.Spans(td) {
		s.Scope.Scope().Attributes().PutStr(marker.KeySchema,
			`{"type":"DOM","fields":[{"key":"kind","inLabel":true},{"key":"target","inLabel":true}]}`)
		s.Attributes().PutStr("kind", strings.Fields(s.Name())[0])
		s.Attributes().PutStr("target", []string{"event", "a"}[i])
	}
	label := load(t, td).Meta.MarkerSchema[2].ChartLabel
	if !strings.HasPrefix(label, "{marker.data.name} {marker.data.target}{") {
		t.Errorf("the label is %q", label)
	}
}

func TestAStackBecomesTheMarkersCause(t *testing.T) {
	td := tracegen.Trace(span("a", "op", 1, 0, 0, 1))
	named(td, "op").Attributes().PutStr(marker.KeyStack, "main.load\n\t/src/load.go:42\nmain.main")
	p := load(t, td)
	stack := int(p.Threads[2].Data(0)["cause"].(map[string]any)["stack"].(float64))
	line := p.Shared.FrameTable.Int("line", p.Shared.StackTable.Int("frame", stack))
	file := p.Shared.StringArray[p.Shared.Sources.Int("filename", 0)]
	if p.Path(stack) != "main.main > main.load" || file != "/src/load.go" || line != 42 {
		t.Errorf("%s at %s:%d", p.Path(stack), file, line)
	}
}

func TestRedactionLeavesNoTrace(t *testing.T) {
	td := tracegen.Trace(span("shop", "op", 1, 0, 0, 1))
	s := named(td, "op")
	s.Scope.Scope().Attributes().PutStr(marker.KeySchema,
		`{"type":"login","fields":[{"key":"user.email","inLabel":true}]}`)
	for _, m := range []pcommon.Map{
		s.Resource.Resource().Attributes(), s.Scope.Scope().Attributes(),
		s.Attributes(), s.Attributes().PutEmptyMap("nested"),
		s.Events().AppendEmpty().Attributes(), s.Links().AppendEmpty().Attributes(),
	} {
		m.PutStr("User.Email", "hunter2")
		m.PutEmptySlice("user.email").AppendEmpty().SetStr("hunter2")
		m.PutStr(marker.KeyStack, "hunter2")
		m.PutStr(marker.KeyCategory, "hunter2")
		m.PutStr("userXemail", "public")
	}
	text := write(t, td, gecko.WithoutCompression(),
		gecko.WithRedaction("user.email", "code.*"), gecko.WithRedaction("marker.*"))
	if bytes.Contains(text, []byte("hunter2")) {
		t.Error("the secret is in the profile")
	}
	// The resource and the scope are written once, and the span five times with its four maps.
	const others = 2 + 5*4
	hidesField := bytes.Contains(text, []byte(`"user_email":"REDACTED"`))
	if n := bytes.Count(text, []byte("public")); n != others || !hidesField {
		t.Errorf("%d of %d other values are left, or the type is lost", n, others)
	}
}

func TestHostileTracesGiveAValidProfile(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		load(t, td)
		load(t, td, gecko.AsVeryLarge(), gecko.AsLargeTraces())
	})
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	td := tracegen.Trace(span("s\xff", "n\xff", 1, 0, 0, 1))
	named(td, "n\xff").Attributes().PutEmptySlice("k\xff").AppendEmpty().SetStr("v\xff")
	if diff := cmp.Diff([]string{`n� n� [[k� ["v�"]]]`}, markers(load(t, td), "name", "attributes")); diff != "" {
		t.Error(diff)
	}
}

func TestMoreServicesThanColours(t *testing.T) {
	var spans []tracegen.Span
	for i := range 300 {
		spans = append(spans, span(strconv.Itoa(i), "op", uint64(i+1), 0, 0, 1))
	}
	if n := len(load(t, tracegen.Trace(spans...)).Threads); n != 302 {
		t.Errorf("%d threads, want 302", n)
	}
}

func TestNoSpansGiveAValidProfile(t *testing.T) {
	if rows := markers(load(t, ptrace.NewTraces())); len(rows) != 0 {
		t.Error(rows)
	}
}

func TestABuilderGoesOnAfterWriting(t *testing.T) {
	b := gecko.NewBuilder()
	b.Add(tracegen.Trace(span("shop", "checkout", 1, 0, 0, 100)))
	_, broken := io.Pipe()
	_ = broken.Close() // It always returns nil.
	if _, err := b.WriteTo(broken); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write gave %v", err)
	}
	b.Add(checkout())
	var out bytes.Buffer
	if _, err := b.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	p, err := geckotest.Load(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(markers(load(t, checkout()), "name"), markers(p, "name")); diff != "" {
		t.Error(diff)
	}
}

func TestRedactionHidesCopiesInOtherBatches(t *testing.T) {
	caller := tracegen.Trace(span("shop", "call", 1, 0, 0, 2))
	named(caller, "call").Status().SetMessage("GET /reset/k3y9 failed")
	request := tracegen.Trace(span("shop", "GET /reset/k3y9", 2, 1, 0, 1))
	s := named(request, "GET /reset/k3y9")
	s.Attributes().PutStr("url.full", "https://shop.test/reset/k3y9")
	s.Events().AppendEmpty().SetName("retry /reset/k3y9")
	b := gecko.NewBuilder(gecko.WithRedaction("url.*"), gecko.WithoutCompression())
	b.Add(caller)
	b.Add(request)
	for range 2 {
		var profile bytes.Buffer
		if _, err := b.WriteTo(&profile); err != nil || bytes.Contains(profile.Bytes(), []byte("k3y9")) {
			t.Errorf("the secret is in the profile, or %v", err)
		}
		for _, want := range []string{`"GET REDACTED failed"`, `"GET REDACTED"`, `"retry REDACTED"`} {
			if !bytes.Contains(profile.Bytes(), []byte(want)) {
				t.Errorf("the profile lacks %s", want)
			}
		}
	}
	if s.Name() != "GET /reset/k3y9" {
		t.Errorf("the caller's span was renamed to %q", s.Name())
	}
}
