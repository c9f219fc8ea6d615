package debughttp_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/debughttp"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
)

func Example() {
	rec, err := bridge.New()
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(debughttp.Prefix, debughttp.Handler(rec))
	log.Fatal(http.ListenAndServe("localhost:6060", mux))
}

func serve(t *testing.T) (url string, hung trace.TraceID) {
	rec, err := bridge.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rec.Shutdown(t.Context()) })
	tracer, long := rec.TracerProvider().Tracer("test"), trace.WithTimestamp(time.Now().Add(-time.Hour))
	_, old := tracer.Start(t.Context(), "old", long)
	old.End(long)
	_, recent := tracer.Start(t.Context(), "recent")
	recent.End()
	ctx, open := tracer.Start(t.Context(), "hung", long)
	bridge.Begin(ctx, "waiting")

	mux := http.NewServeMux()
	mux.Handle(debughttp.Prefix, debughttp.Handler(rec))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + debughttp.Prefix, open.SpanContext().TraceID()
}

func TestServesEachPartInEachForm(t *testing.T) {
	url, hung := serve(t)
	for query, want := range map[string][]string{
		"":                        {"hung", "old", "recent", "waiting"},
		"?seconds=600":            {"hung", "recent", "waiting"},
		"?trace=" + hung.String(): {"hung", "waiting"},
	} {
		for _, page := range []string{"recording", "profile"} {
			var names []string
			for _, s := range inputtest.Spans(t, url+page+query) {
				names = append(names, s.Name())
			}
			if diff := cmp.Diff(want, slices.Sorted(slices.Values(names))); diff != "" {
				t.Errorf("%s%s (-want +got):\n%s", page, query, diff)
			}
		}
	}
}

func TestAnswersBadRequestsAsText(t *testing.T) {
	url, _ := serve(t)
	for page, want := range map[string]int{
		"recording?seconds=-1": 400, "recording?seconds=1m": 400,
		"recording?stacks=maybe": 400, "recording?seconds=NaN": 400, "recording?seconds=": 400,
		"profile?trace=<script>": 400, "heap": 404,
	} {
		resp, err := http.Get(url + page)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if kind := resp.Header.Get("Content-Type"); resp.StatusCode != want || !strings.HasPrefix(kind, "text/plain") {
			t.Errorf("%s: status %d, %s: %s; want %d as plain text", page, resp.StatusCode, kind, body, want)
		}
	}
}

func TestStacksAreServedOnRequest(t *testing.T) {
	url, _ := serve(t)
	for query, want := range map[string]int{"": 0, "?stacks=1": 2} {
		for _, page := range []string{"recording", "profile"} {
			withStack := 0
			for _, s := range inputtest.Spans(t, url+page+query) {
				if strings.Contains(s.Attr("code.stacktrace"), t.Name()) {
					withStack++
				}
			}
			if withStack != want {
				t.Errorf("%s%s: %d spans have this test's stack, want %d", page, query, withStack, want)
			}
		}
	}
}
