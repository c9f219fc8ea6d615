package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
)

func TestTracesAreReadFromJaegersAddresses(t *testing.T) {
	const first, second = "4a1f00000000000000000000000000c1", "4a1f00000000000000000000000000c2"
	span := func(trace, id, name string) string {
		return `{"traceId":"` + trace + `","spanId":"00000000000000` + id + `","name":"` + name +
			`","startTimeUnixNano":"1760000000000000000","endTimeUnixNano":"1760000000100000000"}`
	}
	spans := []string{span(first, "a1", "GET /cart"), span(first, "b2", "SELECT"), span(second, "c3", "POST /pay")}
	j := jaeger.Start(t)
	spanmark := program.Build(t, "cmd/spanmark")
	send := exec.Command(spanmark, "send", "-", "--endpoint", j.URL())
	const resource = `"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]}`
	send.Stdin = strings.NewReader(`{` + resource + `,"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}`)
	program.Run(t, send)
	j.WaitSpans(len(spans))

	// A gateway puts Jaeger under a base path, and wants a token.
	query, _ := url.Parse(j.Query)
	proxy := http.StripPrefix("/jaeger", httputil.NewSingleHostReverseProxy(query))
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer t0ken" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer gateway.Close()

	const (
		search = "/search?end=1770000000000000&limit=20&lookback=custom&maxDuration&minDuration" +
			"&start=1750000000000000"
		searchV3 = "/api/v3/traces?query.service_name=shop&query.start_time_min=2025-01-01T00:00:00Z" +
			"&query.start_time_max=2026-01-01T00:00:00Z&query.num_traces=20"
	)
	out := filepath.Join(t.TempDir(), "out.jsonl")
	for path, want := range map[string][]string{
		"/trace/" + first:                                {"wrote 2 spans"},
		"/trace/" + first + "?uiFind=cart#top":           {"wrote 2 spans"},
		"/trace/" + first + "..." + second:               {"wrote 3 spans"},
		"/api/v3/traces/" + second:                       {"wrote 1 span"},
		search + "&service=shop":                         {"wrote 3 spans"},
		search + "&service=shop&operation=POST%20%2Fpay": {"wrote 1 span"},
		searchV3: {"wrote 3 spans"},
		"/search?traceID=" + first + "&traceID=beef": {"warning", "beef", "trace not found", "wrote 2 spans"},
		"/trace/beef":                      {"error", `404 Not Found: "trace not found"`},
		"/api/v3/traces/beef":              {"error", `404 Not Found: "`},
		search:                             {"error", "'service' is required"},
		"/search?service=shop&lookback=1h": {"error", "found no spans"},
	} {
		for _, input := range [][]string{
			{j.Query + path},
			{gateway.URL + "/jaeger" + path, "--header", "Authorization: Bearer t0ken"},
		} {
			got := program.Try(t, exec.Command(spanmark, append([]string{"convert", "-o", out}, input...)...))
			for _, part := range want {
				if !strings.Contains(got.Stderr, part) || (got.Code == 0) == (want[0] == "error") {
					t.Errorf("%s: want %q, got %+v", input[0], part, got)
				}
			}
		}
	}
	got := program.Try(t, exec.Command(spanmark, "show", gateway.URL+"/jaeger/trace/"+first))
	if got.Code != 1 || !strings.Contains(got.Stderr, "--header") {
		t.Errorf("without the token: %+v", got)
	}
}
