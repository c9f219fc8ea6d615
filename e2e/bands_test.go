package e2e

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/profilercli"
	"github.com/spanmark/spanmark/internal/testkit/geckotest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// A screen is a valid profile in the viewer, on the thread that it opens on.
type screen struct {
	*profilercli.Session
	profile *geckotest.Profile
}

func openScreen(t *testing.T, input string) screen {
	t.Helper()
	path := convertToProfile(t, input)
	zipped, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	profile, err := geckotest.Load(zipped)
	if err != nil {
		t.Fatal(err)
	}
	s := screen{profilercli.Load(t, path), profile}
	if selected := s.Selected(); !slices.Equal(selected, []string{"All spans"}) {
		t.Fatalf("the viewer opens on %q", selected)
	}
	return s
}

// tab returns the markers that the viewer finds and that a tab shows.
func (s screen) tab(tab string, flags ...string) (markers []geckotest.Marker) {
	nanos := func(millis float64) time.Duration { return time.Duration(math.Round(millis * 1e6)) }
	for _, m := range s.ThreadMarkers(s.Threads()[0], flags...) {
		if !s.profile.Shows(tab, m.Type) {
			continue
		}
		shown := geckotest.Marker{Name: m.Name, Category: m.Category, Start: nanos(m.Start), Data: m.Data}
		shown.Instant = m.Duration == nil
		if !shown.Instant {
			shown.End = nanos(m.Start + *m.Duration)
		}
		markers = append(markers, shown)
	}
	return markers
}

// checkBands returns the chart's headings.
func (s screen) checkBands(t *testing.T) []string {
	t.Helper()
	rows := geckotest.Chart(s.tab(geckotest.MarkerChart))
	if err := geckotest.CheckBands(rows); err != nil {
		t.Error(err)
	}
	return geckotest.Headings(rows)
}

// checkSearch searches both tabs for a trace, and returns the chart's headings.
func (s screen) checkSearch(t *testing.T, id string, spans []spantest.Span) []string {
	t.Helper()
	var want []string
	for _, span := range spans {
		if span.TraceID().String() != id {
			continue
		}
		want = append(want, span.Name())
		for _, e := range span.Events().All() {
			want = append(want, e.Name())
		}
	}
	var names []string
	for _, m := range s.tab(geckotest.MarkerTable, "--search", id) {
		names = append(names, strings.TrimSpace(m.Name))
	}
	slices.Sort(want)
	slices.Sort(names)
	drawn := s.tab(geckotest.MarkerChart, "--search", id)
	if len(want) == 0 || !slices.Equal(names, want) || len(drawn) != len(want) {
		t.Errorf("a search for %s draws %d markers and lists %q, want %q", id, len(drawn), names, want)
	}
	return geckotest.Headings(geckotest.Chart(drawn))
}

func TestBandsOfHotROD(t *testing.T) {
	input := testenv.Shared(t, hotRODCapture)
	s := openScreen(t, input)
	const slowest = "b026ba76451a56bae909b6da1e765b3c"
	headings := s.checkBands(t)
	const first = "01. 1.26s /dispatch · " + slowest
	if len(headings) != 6 || headings[0] != first || !strings.Contains(headings[1], "failed") {
		t.Fatalf("the bands are %q", headings)
	}
	spans := spantest.Spans(readOTLPLines(t, input)...)
	if found := s.checkSearch(t, slowest, spans); !slices.Equal(found, headings[:1]) {
		t.Errorf("the trace lies under %q", found)
	}
	var total, query time.Duration
	for path, self := range s.SelfTimes("All spans") {
		total += self
		if strings.HasSuffix(path, "SQL SELECT") {
			query += self
		}
	}
	if share := math.Round(100 * float64(query) / float64(total)); share != 46 {
		t.Errorf("SQL SELECT has %v%% of the self time, want 46%%", share)
	}
	for _, thread := range s.Threads() {
		if thread.MarkerCount == 0 {
			t.Errorf("%s has no markers", thread.Name)
		}
	}
}

func TestNoChildIsAboveItsParentInBuildkit(t *testing.T) {
	s := openScreen(t, testenv.Shared(t, "public/jaeger-buildkit.json"))
	if headings := s.checkBands(t); len(headings) != 1 {
		t.Errorf("the bands are %q", headings)
	}
}

func TestTracesPastTheBandsAreFoundBySearch(t *testing.T) {
	batches := slices.Collect(tracegen.Repeat([]ptrace.Traces{tracegen.Shop()}, 2000))
	for _, span := range spantest.Spans(batches...) {
		event := span.Events().AppendEmpty()
		event.SetName("done")
		event.SetTimestamp(span.EndTimestamp())
	}
	spans := spantest.Spans(batches...)
	s := openScreen(t, writeOTLPFrames(t, slices.Values(batches)))
	headings := s.checkBands(t)
	if len(headings) != 101 {
		t.Fatalf("%d headings, want 99 bands and two for the rest", len(headings))
	}
	bands := strings.Join(headings, "\n")
	other := slices.IndexFunc(spans, func(s spantest.Span) bool {
		return !strings.Contains(bands, s.TraceID().String())
	})
	if found := s.checkSearch(t, spans[other].TraceID().String(), spans); !slices.Equal(found, headings[99:]) {
		t.Errorf("the trace lies under %q", found)
	}
}
