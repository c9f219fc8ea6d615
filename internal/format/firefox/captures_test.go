package firefox_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/maptest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

// expected is what was counted in a capture, without spanmark.
type expected struct {
	Total   map[string]int
	Threads []struct {
		PID, TID int
		Counts   map[string]int
	}
}

func expectedOf(t *testing.T, capture string) (e expected) {
	t.Helper()
	name, _, _ := strings.Cut(capture, ".")
	data, err := os.ReadFile(testenv.Shared(t, "firefox/"+name+".expected.json"))
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func mapCapture(t *testing.T, capture string, keepAll bool) maptest.Result {
	t.Helper()
	f, err := os.Open(testenv.Shared(t, "firefox/"+capture+".json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close() //nolint:errcheck // It is only read.
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	return mapProfile(t, unzipped, keepAll)
}

// markersByThread counts the spans and events that stand for a marker of the profile.
func markersByThread(spans []spantest.Span) (counts map[string]int, total int) {
	counts = map[string]int{}
	for _, s := range spans {
		n := s.Events().Len()
		if s.Attr(marker.KeySynthetic) == "" && s.Attr(marker.KeyType) != "NetworkPhase" {
			n++
		}
		counts[spantest.Attr(s.Resource.Resource().Attributes(), "process.pid")+"/"+s.Attr(marker.KeyThreadID)] += n
		total += n
	}
	return counts, total
}

func TestKeepingAllAccountsForEveryMarker(t *testing.T) {
	for _, capture := range []string{"page-load.gecko-v34", "page-load.downloaded"} {
		t.Run(capture, func(t *testing.T) {
			want := map[string]int{}
			for _, th := range expectedOf(t, capture).Threads {
				want[fmt.Sprint(th.PID, "/", th.TID)] = th.Counts["derived"]
			}
			got, _ := markersByThread(mapCapture(t, capture, true).Spans)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("markers by process and thread (-want +got):\n%s", diff)
			}
		})
	}
}

func TestCapturedTwinsGiveTheSameSpans(t *testing.T) {
	raw, processed := mapCapture(t, "page-load.gecko-v34", true), mapCapture(t, "page-load.processed-v70", true)
	if raw.JSON() != processed.JSON() {
		t.Errorf("the %d spans of the raw profile differ from the %d of the processed one",
			len(raw.Spans), len(processed.Spans))
	}
}

func TestCapturedPageLoad(t *testing.T) {
	want := expectedOf(t, "page-load").Total
	r := mapCapture(t, "page-load.gecko-v34", false)

	_, seen := markersByThread(r.Spans)
	for _, n := range r.Dropped() {
		seen += n
	}
	if seen != want["derived"] {
		t.Errorf("%d markers are kept or counted as dropped, want %d", seen, want["derived"])
	}

	types, requests := map[string]int{}, map[string]int{}
	for _, s := range r.Spans {
		types[s.Attr(marker.KeyType)]++
		if s.Kind() == ptrace.SpanKindClient {
			requests[s.Name()+" "+s.Attr("http.response.status_code")]++
		}
	}
	for _, typ := range []string{"GCMajor", "GCSlice", "GCMinor"} {
		if types[typ] != want[typ] {
			t.Errorf("got %d spans of type %s, want %d", types[typ], typ, want[typ])
		}
	}
	wantRequests := map[string]int{
		"GET / 200": 1, "GET /api/ok 200": 2, "GET /api/redirect 302": 1,
		"GET /api/missing 404": 1, "POST /api/post 201": 1,
		"GET /api/slow 200": 3, "GET /api/slow ": 1, "GET /api/hang ": 1, "GET /done 200": 1,
	}
	if diff := cmp.Diff(wantRequests, requests); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}

	slices := 0
	for _, major := range spantest.Named(r.Spans, "GC major") {
		slices += len(spantest.Named(r.Children(major), "GC slice"))
	}
	if slices != want["GCSlice"] {
		t.Errorf("%d slices are children of a major collection, want %d", slices, want["GCSlice"])
	}
}

func TestDownloadedProfileHasItsRequestsOnce(t *testing.T) {
	r := mapCapture(t, "page-load.downloaded", false)
	gets, posts := len(spantest.Named(r.Spans, "GET")), len(spantest.Named(r.Spans, "POST"))
	if gets != 11 || posts != 1 {
		t.Errorf("got %d GET and %d POST without a URL, want 11 and 1", gets, posts)
	}
}
