package input_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// hangTwice leaves a buffer and two snapshots, whose names sort earliest first.
// Between the snapshots one span ends, and the ring overwrites all before that.
func hangTwice(t *testing.T) (dir string) {
	dir = t.TempDir()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
	check(err)
	snapshot := func(name string) {
		f, err := os.Create(filepath.Join(dir, name))
		check(err)
		check(rec.Snapshot(f))
		check(f.Close())
	}
	tracer := rec.TracerProvider().Tracer("test")
	ctx, hung := tracer.Start(t.Context(), "hung")
	bridge.Mark(ctx, "early")
	bridge.Begin(ctx, "waiting")
	_, slow := tracer.Start(ctx, "slow")
	snapshot("a")
	for range 50_000 {
		_, filler := tracer.Start(t.Context(), "filler")
		filler.End()
	}
	slow.End()
	bridge.Mark(ctx, "late")
	snapshot("b")
	hung.SetName("hung at last")
	check(rec.Shutdown(t.Context()))
	return dir
}

func describe(spans []spantest.Span) (lines []string) {
	for _, s := range spans {
		if s.Name() != "filler" {
			lines = append(lines, s.Name()+" "+strconv.Itoa(s.Events().Len())+" "+s.Attr(marker.KeyUnfinished))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestABufferAndItsSnapshotsGiveEachSpanOnceInItsLatestState(t *testing.T) {
	want := []string{"early 1 ", "hung at last 0 true", "slow 0 ", "waiting 1 true"}
	if diff := cmp.Diff(want, describe(inputtest.Spans(t, hangTwice(t)))); diff != "" {
		t.Errorf("name, events and unfinished (-want +got):\n%s", diff)
	}
}

func TestALaterStateIsNotLostToAnEarlierThatCameFirst(t *testing.T) {
	dir, reader := hangTwice(t), input.NewReader(input.Options{Options: format.DefaultOptions()})
	var spans []spantest.Span
	for _, name := range []string{"a", "b"} {
		_, err := reader.Read(t.Context(), filepath.Join(dir, name), otlpdata.Decoding(func(td ptrace.Traces) error {
			spans = append(spans, spantest.Spans(td)...)
			return nil
		}))
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := describe(spans); !slices.Contains(got, "slow 0 ") {
		t.Errorf("got %q, without the span that ended", got)
	}
}

func TestARecordingAndItsExportGiveEachSpanOnce(t *testing.T) {
	snapshot := string(must(os.ReadFile(filepath.Join(hangTwice(t), "a"))))
	export, alone := readEncoded(t, snapshot)
	for _, inputs := range [][]string{{snapshot, string(export)}, {string(export), snapshot}} {
		if _, second := readEncoded(t, inputs...); second.Spans > 0 || second.Repeats != alone.Spans {
			t.Errorf("the %s gave %d more spans, and %d repeats", second.Format.Title, second.Spans, second.Repeats)
		}
	}
}

func TestTheOverlapOfOneProcessesRecordingsIsNotToldAsLoss(t *testing.T) {
	dir := hangTwice(t)
	// The last adds nothing at all, which is no error either.
	entries := must(input.Expand([]string{dir, filepath.Join(dir, "a")}))
	reader := input.NewReader(input.Options{Options: format.DefaultOptions()})
	for _, entry := range entries {
		sum, err := reader.Read(t.Context(), entry.Name, func(otlpdata.Batch) error { return nil })
		if err != nil || len(sum.Losses()) > 0 {
			t.Errorf("%s: %v, with the losses %q", entry.Name, err, sum.Losses())
		}
	}
}
