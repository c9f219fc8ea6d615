package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/inputtest"
)

func TestBothFilesHoldEachRequestAcrossTheServices(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var out strings.Builder
	if err := run(t.Context(), settings{requests: 1, dir: dir}, &out); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"frontend: GET < POST /checkout/{order}",
		"frontend: POST /checkout/{order} < ",
		"frontend: POST < POST /checkout/{order}",
		"frontend: render receipt < POST /checkout/{order}",
		"inventory: GET /stock/{order} < GET + cache lookup",
		"inventory: query < GET /stock/{order}",
		"inventory: wait for connection < query",
		"payments: POST /charge/{order} < POST",
		"payments: charge card < POST /charge/{order}",
	}
	for _, name := range []string{"checkout.spanmark", "checkout.json.gz"} {
		path := filepath.Join(dir, name)
		if !strings.Contains(out.String(), path) {
			t.Errorf("the output does not name %s:\n%s", path, &out)
		}
		spans, names := inputtest.Spans(t, path), map[pcommon.SpanID]string{}
		for _, s := range spans {
			names[s.SpanID()] = s.Name()
		}
		var got []string
		for _, s := range spans {
			line := s.Service() + ": " + s.Name() + " < " + names[s.ParentSpanID()]
			for _, e := range s.Events().All() {
				line += " + " + e.Name()
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTheDeclinedSixthOrderFailsEachSpanOnItsWay(t *testing.T) {
	dir := t.TempDir()
	if err := run(t.Context(), settings{requests: 6, dir: dir}, new(strings.Builder)); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range inputtest.Spans(t, filepath.Join(dir, "checkout.spanmark")) {
		if s.Status().Code() == ptrace.StatusCodeError {
			got = append(got, s.Kind().String()+" "+s.Name()+": "+s.Attr("http.response.status_code"))
		}
	}
	slices.Sort(got)
	want := []string{"Client POST: 503", "Server POST /charge/{order}: 503", "Server POST /checkout/{order}: 502"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("failed spans (-want +got):\n%s", diff)
	}
}
