package recording_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

var record = flag.Bool("record", false,
	"write the current version's files to testdata, if they are not there; use with -trimpath")

type sampleFields struct {
	Text  string        `marker:"text,label"`
	Count int           `marker:"count"`
	Size  uint64        `marker:"size,bytes"`
	Share float64       `marker:"share,percentage"`
	On    bool          `marker:"on"`
	Raw   []byte        `marker:"raw"`
	Pool  bridge.Entity `marker:"pool"`
}

var sample = bridge.Define[sampleFields]("sample", marker.Database.Sub("replica"))

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// everyKind leaves a record of every kind in a small mapped buffer, and returns
// that and a snapshot of it.
func everyKind(tb testing.TB) (mapped, snapshot []byte) {
	dir := tb.TempDir()
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(ring.MinSize),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	must(tb, err)
	tracer := rec.TracerProvider().Tracer("library", trace.WithInstrumentationVersion("1.2"))
	ctx, _ := tracer.Start(context.Background(), "open",
		trace.WithAttributes(attribute.Int("try", 1), attribute.String("long", strings.Repeat("o", 300))))
	trace.SpanFromContext(ctx).SetAttributes(attribute.Int("try", 2))

	tenant := bridge.NewEntity("tenant", "acme")
	defer tenant.Release()
	pool := tenant.NewChild("pool", "main")
	sample.Begin(ctx, sampleFields{"a", -1, 2, 0.5, true, []byte{3}, pool}, bridge.Window("tab")).
		EndWith(sampleFields{Count: 9})
	pool.Release()
	bridge.Mark(ctx, "past", bridge.Between(time.Unix(1, 0), time.Unix(2, 0)), bridge.OnTrack("GPU"),
		bridge.In(marker.Cache))
	bridge.Mark(ctx, "keyed", bridge.AsStart(), bridge.Key("k"))
	bridge.Mark(ctx, "keyed", bridge.AsEnd(), bridge.Key("k"))
	for _, size := range []int{10, 3000} {
		inner, span := tracer.Start(ctx, fmt.Sprint("ended ", size), trace.WithSpanKind(trace.SpanKindClient),
			trace.WithLinks(trace.LinkFromContext(ctx)))
		span.SetAttributes(attribute.String("long", strings.Repeat("e", size)))
		span.AddEvent("own")
		bridge.Text(inner, "note", "hello")
		span.SetStatus(codes.Error, "failed")
		span.End()
	}
	sample.Begin(ctx, sampleFields{Pool: tenant}, bridge.Named("waiting"), bridge.StackHere())

	var out bytes.Buffer
	must(tb, rec.Snapshot(&out))
	must(tb, rec.Shutdown(ctx))
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	mapped, err = os.ReadFile(paths[0])
	must(tb, err)
	return mapped, out.Bytes()
}

var everyKindReads = []string{
	"ended 10 < open: Client Error failed, library 1.2, 1 links, own note, long=10",
	"ended 3000 < open: Client Error failed, library 1.2, 1 links, own note, long=3000",
	"keyed < open: marker.category=Other marker.key=k",
	"open < : Internal Unset , library 1.2, 0 links, , long=300 spanmark.unfinished=true try=2",
	"past < open: 1s marker.category=Cache thread.name=GPU",
	"sample < open: count=9 marker.category=Database marker.subcategory=replica " +
		"marker.type=sample marker.window.id=tab on=true " +
		"pool.name=main pool.type=pool raw=Aw== share=0.5 size=2 text=a",
	"waiting < open: code.stacktrace=everyKind count=0 marker.category=Database " +
		"marker.subcategory=replica marker.type=sample on=false " +
		"pool.name=acme pool.type=tenant raw= share=0 size=0 spanmark.unfinished=true text=",
}

// describe says all of each span that is the same in every run of everyKind.
func describe(spans []spantest.Span) (lines []string) {
	for _, s := range spans {
		var parent string
		if i := slices.IndexFunc(spans, func(p spantest.Span) bool { return p.SpanID() == s.ParentSpanID() }); i >= 0 {
			parent = spans[i].Name()
		}
		var facts, events []string
		for key, value := range s.Attributes().All() {
			switch text := value.AsString(); {
			case key == "long":
				facts = append(facts, fmt.Sprint("long=", len(text)))
			case key == marker.KeyStack:
				const here = "github.com/spanmark/spanmark/internal/format/recording_test."
				facts = append(facts, key+"="+strings.TrimPrefix(marker.ParseStack(text)[0].Function, here))
			case !strings.HasSuffix(key, ".id") || key == marker.KeyWindow:
				facts = append(facts, key+"="+text)
			}
		}
		for _, e := range s.Events().All() {
			events = append(events, e.Name())
		}
		line := s.Name() + " < " + parent + ": "
		if s.Attr(marker.KeyCategory) == "" {
			line += fmt.Sprintf("%v %v %s, %s %s, %d links, %s, ", s.Kind(), s.Status().Code(), s.Status().Message(),
				s.Scope.Scope().Name(), s.Scope.Scope().Version(), s.Links().Len(), strings.Join(events, " "))
		} else if s.StartTimestamp() == 1e9 {
			line += time.Duration(s.EndTimestamp()-s.StartTimestamp()).String() + " "
		}
		if s.Service() != "shop" {
			line += "of no service "
		}
		lines = append(lines, line+strings.Join(slices.Sorted(slices.Values(facts)), " "))
	}
	return slices.Sorted(slices.Values(lines))
}

func TestEveryKindOfRecordReadsBack(t *testing.T) {
	mapped, snapshot := everyKind(t)
	for name, data := range map[string][]byte{"mapped": mapped, "snapshot": snapshot} {
		spans := inputtest.Written(t, func(w io.Writer) error { _, err := w.Write(data); return err })
		if diff := cmp.Diff(everyKindReads, describe(spans)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		keepAsFixture(t, name, data)
	}
}

// keepAsFixture writes a file of the current version, if the flag -record asks for it.
func keepAsFixture(t *testing.T, name string, data []byte) {
	path := fmt.Sprintf("testdata/version%d-%s.spanmark.gz", ring.Version, name)
	if _, err := os.Stat(path); !*record || err == nil {
		return
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	must(t, w.Close())
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

// The files in testdata were written by earlier releases, and never change.
func TestEveryVersionsFilesStillRead(t *testing.T) {
	for version := 1; version <= ring.Version; version++ {
		for _, name := range []string{"mapped", "snapshot"} {
			path := fmt.Sprintf("testdata/version%d-%s.spanmark.gz", version, name)
			if diff := cmp.Diff(everyKindReads, describe(inputtest.Spans(t, path))); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		}
	}
}

func stored(tb testing.TB, name string) []byte {
	packed, err := os.ReadFile("testdata/version1-" + name + ".spanmark.gz")
	must(tb, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(tb, err)
	data, err := io.ReadAll(r)
	must(tb, err)
	return data
}

func TestSummaryAndDump(t *testing.T) {
	summaries, err := recording.Summarize(bytes.NewReader(stored(t, "mapped")), format.Limits{})
	must(t, err)
	s := summaries[0]
	got := fmt.Sprint(len(summaries), s.Mapped, s.Spans, s.Markers, s.OpenSpans, s.OpenIntervals)
	if got != "1 true 2 6 1 1" {
		t.Errorf("got %+v", summaries)
	}
	var dump strings.Builder
	must(t, recording.Dump(&dump, bytes.NewReader(stored(t, "snapshot")), format.Limits{}))
	for _, want := range []string{
		`open         span "open"`, `finish "sample"`, `"count"="9"`, `start "keyed"`,
		`key="k"`, `dictionary   symbol`, `event="own"`,
	} {
		if !strings.Contains(dump.String(), want) {
			t.Errorf("the dump lacks %s:\n%s", want, &dump)
		}
	}
}
