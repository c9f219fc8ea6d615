package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

type cacheMiss struct {
	Key string `marker:"cache.key"`
}

var miss = bridge.Define[cacheMiss]("cache miss", marker.Database)

// hung returns a recorder with one request that has not ended, and its child,
// which has an event.
func hung(t *testing.T, opts ...bridge.Option) *bridge.Recorder {
	rec, err := bridge.New(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rec.Shutdown(context.WithoutCancel(t.Context())) })
	tracer := rec.TracerProvider().Tracer("test")
	ctx, _ := tracer.Start(t.Context(), "request")
	ctx, child := tracer.Start(ctx, "lookup \x1b[2J")
	miss.Instant(ctx, cacheMiss{"k"})
	child.End()
	return rec
}

func TestLiveProcessIsReadFromItsFolderOrURL(t *testing.T) {
	dir := t.TempDir()
	rec := hung(t, bridge.WithDir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = rec.Snapshot(w) }))
	defer server.Close()
	for _, in := range []string{dir, server.URL} {
		spans := converted(t, in, "--strict")
		request, lookup := spantest.Named(spans, "request"), spantest.Named(spans, "lookup \x1b[2J")
		if len(spans) != 2 || len(request) != 1 || len(lookup) != 1 ||
			request[0].Attr(marker.KeyUnfinished) != "true" || lookup[0].Events().Len() != 1 {
			t.Errorf("%s: got %d spans, want the unfinished request and its child with an event", in, len(spans))
		}
	}
	if text := spanmark(t, "", "inspect", dir).want(t, 0).stdout; !strings.Contains(text, "still writing") {
		t.Errorf("inspect does not say that it is live:\n%s", text)
	}
}

func TestInspectRecording(t *testing.T) {
	var snapshot strings.Builder
	if err := hung(t).Snapshot(&snapshot); err != nil {
		t.Fatal(err)
	}
	text := spanmark(t, snapshot.String(), "inspect", "--records", "-").want(t, 0).stdout
	for _, part := range []string{
		"spanmark recording", "1 span unfinished", "1 open span", "overwritten: 0 spans",
		"damage    none", `lookup \x1b[2J`,
	} {
		if !strings.Contains(text, part) {
			t.Errorf("the report lacks %q:\n%s", part, text)
		}
	}

	var report struct {
		Damaged   bool
		Recording struct{ Runs []struct{ Version int } }
	}
	cut := snapshot.String()[:snapshot.Len()-10]
	err := json.Unmarshal([]byte(spanmark(t, cut, "inspect", "--json", "--strict", "-").want(t, 1).stdout), &report)
	if err != nil {
		t.Fatal(err)
	}
	if !report.Damaged || len(report.Recording.Runs) != 1 || report.Recording.Runs[0].Version != 2 {
		t.Errorf("a cut recording gives %+v", report)
	}
	spanmark(t, line(t, 1, 1), "inspect", "--records", "-").want(t, 1, "needs a recording")
}
