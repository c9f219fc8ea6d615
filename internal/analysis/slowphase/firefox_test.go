package slowphase_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestASliceIsJudgedByItsAttributes(t *testing.T) {
	type millis = map[string]float64
	for name, c := range map[string]struct {
		budget, pause float64
		phases        millis
		want          string
	}{
		"no time budget":         {0, 100, millis{"mark": 99}, ""},
		"over by 5 ms":           {20, 25, millis{"mark": 24}, ""},
		"over by more than 5 ms": {20, 25.1, millis{"mark": 24}, "mark 24ms"},
		"over by half":           {4, 6, millis{"mark": 5}, ""},
		"over by more than half": {4, 6.1, millis{"mark": 5}, "mark 5ms"},
		"less direct children":   {1, 20, millis{"mark": 20, "mark.roots": 12, "mark.roots.stack": 5}, "mark 8ms"},
		"kinds add up":           {1, 20, millis{"mark": 11, "mark.join": 4, "sweep": 9, "sweep.join": 5}, "join 9ms"},
		"minors cannot win":      {1, 20, millis{"minor_gc": 15, "minor_gc.mark_roots": 9, "sweep": 2}, "sweep 2ms"},
		"but the opening one": {
			1, 20, millis{"evict_nursery_for_major_gc": 15, "sweep": 2}, "evict_nursery_for_major_gc 15ms",
		},
	} {
		td := tracegen.Trace(
			tracegen.Span{Name: "GC slice", ID: 1, End: 200e6},
			tracegen.Span{Name: "GC minor", ID: 2, Parent: 1, End: 200e6},
		)
		attributes := spantest.Spans(td)[0].Attributes()
		attributes.PutStr("marker.type", "GCSlice")
		attributes.PutInt("firefox.gc.pause", int64(c.pause*1e6))
		if c.budget > 0 {
			attributes.PutInt("firefox.gc.budget", int64(c.budget*1e6))
		}
		for path, ms := range c.phases {
			attributes.PutInt("firefox.gc.phase."+path, int64(ms*1e6))
		}
		var b spantree.Builder
		b.Add(td)
		var got string
		for _, v := range slowphase.New(slowphase.Settings{}).Judge(b.Build()).Verdicts {
			got += v.Phase + " " + v.Time.String()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// verdictsIn returns what the reader wrote on the slices, and checks that judging their tree agrees.
func verdictsIn(t *testing.T, path string) (counts map[string]int, tree *spantree.Tree) {
	var b spantree.Builder
	written, judged := map[string]int{}, map[string]int{}
	reader := input.NewReader(input.Options{Options: format.DefaultOptions()})
	_, err := reader.Read(t.Context(), path, otlpdata.Decoding(func(td ptrace.Traces) error {
		b.Add(td)
		for _, s := range spantest.Spans(td) {
			if phase := s.Attr(slowphase.KeyPhase); phase != "" {
				written[phase]++
			}
		}
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	tree = b.Build()
	for _, v := range slowphase.New(slowphase.Settings{}).Judge(tree).Verdicts {
		judged[v.Phase]++
	}
	if diff := cmp.Diff(written, judged); diff != "" {
		t.Errorf("%s (-reader +tree):\n%s", path, diff)
	}
	return written, tree
}

func TestFirefoxNeedsNoSettings(t *testing.T) {
	for _, form := range []string{"gecko", "processed"} {
		got, tree := verdictsIn(t, "../../format/firefox/testdata/shop."+form+".json")
		if diff := cmp.Diff(map[string]int{"mark": 1}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", form, diff)
		}
		// A whole collection is judged by its sums, not by the program's time between slices.
		budgets := []slowphase.Budget{{Name: "GC major", Limit: time.Millisecond}}
		whole := slowphase.New(slowphase.Settings{Budgets: budgets}).Judge(tree)
		if got := whole.Verdicts[0].Blame; got != (slowphase.Blame{Phase: "mark", Time: 9500 * time.Microsecond}) {
			t.Errorf("%s: the major collection blames %+v", form, got)
		}
	}
}

func TestRealSlicesGetTheExpectedVerdicts(t *testing.T) {
	for profile, expected := range map[string]string{
		"page-load.gecko-v34.json.gz":     "page-load",
		"page-load.processed-v70.json.gz": "page-load",
		"page-load.downloaded.json.gz":    "page-load",
		"large.gecko-v34.json.gz":         "large",
	} {
		t.Run(profile, func(t *testing.T) {
			text, err := os.ReadFile(testenv.Shared(t, "firefox/"+expected+".expected.json"))
			if err != nil {
				t.Fatal(err)
			}
			var want struct {
				Phases map[string]int `json:"slow_phase_of_long_slices"`
			}
			if err := json.Unmarshal(text, &want); err != nil {
				t.Fatal(err)
			}
			got, _ := verdictsIn(t, testenv.Shared(t, "firefox/"+profile))
			if diff := cmp.Diff(want.Phases, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
