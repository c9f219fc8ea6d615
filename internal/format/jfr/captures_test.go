package jfr

import (
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/testkit/jfrtest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

func capture(t *testing.T, suffix string) []byte {
	t.Helper()
	return testenv.ReadShared(t, "jfr/jdk17-multichunk"+suffix)
}

func TestCaptureMatchesTheJDK(t *testing.T) {
	got := read(t, capture(t, ".jfr"))
	// The JDK prints null for these.
	const lacks = " where it names a constant that the recording lacks"
	checkWarnings(t, got, "the recording lacks the jdk.ActiveSetting for its samples' period; took 20ms",
		"left out the field route"+lacks, "left out the field stackTrace"+lacks)
	counts := map[string]int{}
	for _, m := range got.Markers {
		counts[m.Schema.Type]++
	}
	if diff := cmp.Diff(jfrtest.Counts(string(capture(t, ".summary.txt"))), counts); diff != "" {
		t.Errorf("events (-jfr summary +got):\n%s", diff)
	}
	printed, err := gzip.NewReader(bytes.NewReader(capture(t, ".print.json.gz")))
	if err != nil {
		t.Fatal(err)
	}
	jfrtest.Comparison{StackDepth: 3}.Check(t, printed, got.Markers)
}

func TestCaptureKeepsTheLoadersOfOneClassApart(t *testing.T) {
	names := map[int64]string{}
	for _, m := range read(t, capture(t, ".jfr")).Markers {
		if e := (event{Marker: &m}); m.Schema.Type == "jdk.ClassDefine" && e.text("definedClass") == "demo.Plugin" {
			names[e.integer("definingClassLoader.id")] = e.text("definingClassLoader.name")
		}
	}
	if got := slices.Sorted(maps.Values(names)); !slices.Equal(got, []string{"", "plugin-a", "plugin-b"}) {
		t.Errorf("got loaders %v, want two with a name and one without", names)
	}
}

func TestCaptureHasEveryGCPhaseInsideItsParent(t *testing.T) {
	markers := read(t, capture(t, ".jfr")).Markers
	byID := map[[8]byte]marker.Marker{}
	for _, m := range markers {
		byID[m.ID] = m
	}
	phases := 0
	for _, m := range markers {
		if m.Subcategory != "GC / Phases" {
			continue
		}
		phases++
		if p := byID[m.Parent]; !m.Parent.IsValid() || p.Start > m.Start || p.End < m.End {
			t.Errorf("%s is not inside %s", brief(m), brief(p))
		}
	}
	if phases != 479 {
		t.Errorf("got %d phases, want the 479 of jfr summary", phases)
	}
}
