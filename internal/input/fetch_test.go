package input_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAJaegerSearchThatReachesItsLimitGetsANote(t *testing.T) {
	const traces = 100
	var answer strings.Builder
	for i := range traces {
		answer.WriteString(strings.ReplaceAll(strings.Join(jaegerCart, "\n"), "cafe", fmt.Sprint(i+1)))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/search" {
			_, _ = io.WriteString(w, "<!doctype html><title>Jaeger UI</title>")
			return
		}
		_, _ = io.WriteString(w, answer.String())
	}))
	defer server.Close()
	const full = "the search stopped at its limit of 100; for more traces, raise "
	for address, want := range map[string]string{
		"/search?service=shop&limit=100":        full + "limit= in the address",
		"/base/api/traces?service=shop":         full + "limit= in the address",
		"/api/v3/traces?query.search_depth=100": full + "query.search_depth= in the address",
		"/search?service=shop&limit=101":        "",
		"/api/traces?service=shop&limit=0":      "",
		"/api/traces?traceID=1&limit=100":       "",
		"/saved.json?limit=100":                 "",
	} {
		_, sum, err := readNamed(t.Context(), options(), server.URL+address)
		if err != nil || sum.Damaged || sum.Spans != 2*traces || messages(sum) != want {
			t.Errorf("%s: got %d spans, %q and %v", address, sum.Spans, messages(sum), err)
		}
	}
}
