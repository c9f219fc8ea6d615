package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
)

const (
	jaegerTrace = `{"traceID":"c1","spans":[{"traceID":"c1","spanID":"a1","operationName":"GET /cart",` +
		`"startTime":1760000000000000,"duration":100000,"processID":"p1"}],"processes":{"p1":{"serviceName":"shop"}}}`
	jaegerFound    = `{"data":[` + jaegerTrace + `],"errors":null}`
	jaegerPartial  = `{"data":[` + jaegerTrace + `],"errors":[{"msg":"trace not found","traceID":"beef"}]}`
	jaegerNotFound = `{"data":null,"total":0,"limit":0,"offset":0,"errors":[{"code":404,"msg":"trace not found"}]}`
	webPage        = `<!doctype html><html><body>Jaeger UI</body></html>`
)

// A mock is a server on loopback that notes the requests that it gets.
type mock struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

// serve answers each path with a handler, and any other with 404.
func serve(t *testing.T, routes map[string]http.HandlerFunc) *mock {
	m := &mock{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests = append(m.requests, r.Clone(r.Context()))
		m.mu.Unlock()
		if handle := routes[r.URL.Path]; handle != nil {
			handle(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

// seen describes each request so far.
func (m *mock) seen(describe func(*http.Request) string) (all []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		all = append(all, describe(r))
	}
	return all
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func redirect(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusFound).ServeHTTP
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestJaegersPagesAreReadFromItsAPI(t *testing.T) {
	for page, api := range map[string]string{
		"/trace/c1":                          "/api/traces/c1",
		"/tools/jaeger/trace/c1/?uiFind=a#b": "/tools/jaeger/api/traces/c1",
		"/a%2Fb/trace/c1?token=x":            "/a%2Fb/api/traces/c1?token=x",
		"/trace/c1...c2?cohort=c1":           "/api/traces?cohort=c1&traceID=c1&traceID=c2",
		"/search?service=a+b&operation=all&maxDuration&minDuration=&start=1&lookback=1h": "/api/traces?" +
			"lookback=1h&service=a+b&start=1",
		"/search?service=a&lookback=2d&end=172800000005": "/api/traces?end=172800000005&lookback=2d&service=a&start=5",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI == api {
				answer(http.StatusOK, jaegerFound)(w, r)
			} else {
				answer(http.StatusOK, webPage)(w, r)
			}
		}))
		if got := converted(t, server.URL+page); len(got) != 1 {
			t.Errorf("%s gave %d spans", page, len(got))
		}
		server.Close()
	}
}

func TestAFileAtAPathLikeJaegersIsReadAsItIs(t *testing.T) {
	server := serve(t, map[string]http.HandlerFunc{"/trace/c1": func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		answer(http.StatusOK, line(t, 1, 3))(w, r)
	}})
	if got := converted(t, server.URL+"/trace/c1"); len(got) != 3 {
		t.Errorf("got %d spans", len(got))
	}
}

func TestABackendsOwnMessageIsShown(t *testing.T) {
	const warning = `"warnings":["trace has more than 1 spans"],`
	shortened := strings.Replace(jaegerFound, `"processID"`, warning+`"processID"`, 1)
	for _, tc := range []struct {
		body    string
		code    int
		message string
	}{
		{jaegerNotFound, 1, `Jaeger reported an error: "trace not found"`},
		{`{"data":null,"errors":[{"code":500,"msg":"no storage"}]}`, 1, `"no storage"`},
		{`{"error":{"httpCode":404,"message":"No traces found"}}`, 1, `"No traces found"`},
		{jaegerPartial, 0, `Jaeger reported an error for trace beef: "trace not found"`},
		{shortened, 0, `partial: "trace has more than 1 spans"`},
		{`{"trace":` + line(t, 1, 1) + `,"status":"PARTIAL","message":"too large"}`, 0, `partial: "too large"`},
		{`{"trace":{},"status":"PARTIAL","message":"too large"}`, 1, `partial: "too large"`},
	} {
		server := serve(t, map[string]http.HandlerFunc{"/t": answer(http.StatusOK, tc.body)})
		for _, name := range []string{"-", server.URL + "/t"} {
			r := spanmark(t, tc.body, "show", name).want(t, tc.code, tc.message)
			if tc.code == 0 {
				r.want(t, 0, "warning: ")
			}
			spanmark(t, tc.body, "show", name, "--strict").want(t, 1)
		}
	}
	logLine := `{"status":"PARTIAL","message":{"a":1},"error":{"message":"of the program"}}` + "\n"
	spanmark(t, line(t, 1, 1)+logLine, "show", "-", "--strict").want(t, 0)
}

func TestTheBodyOfAFailureIsShownAsText(t *testing.T) {
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	for body, want := range map[string]string{
		gzipped(jaegerNotFound):                             `404 Not Found: "trace not found"`,
		string(packer.EncodeAll([]byte("no\nsuch\n"), nil)): `404 Not Found: "no such"`,
		gzipped(webPage):                                    `404 Not Found: "Jaeger UI"`,
		gzipped(strings.Repeat("a", 1<<24)):                 strings.Repeat("a", 300) + "\"\n",
		"\x00\x01\x02":                                      "404 Not Found\n",
	} {
		server := serve(t, map[string]http.HandlerFunc{"/api/traces/c1": answer(http.StatusNotFound, body)})
		spanmark(t, "", "show", server.URL+"/trace/c1").want(t, 1, "/api/traces/c1", want)
	}
}

func TestAnAnswerThatIsNotWholeGetsAWarning(t *testing.T) {
	server := serve(t, map[string]http.HandlerFunc{
		"/partial": answer(http.StatusPartialContent, line(t, 1, 2)),
		"/cut": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100000")
			answer(http.StatusOK, line(t, 1, 2))(w, r)
		},
	})
	for path, want := range map[string]string{"/partial": "206", "/cut": "answer is cut short"} {
		spanmark(t, "", "convert", server.URL+path, "-o", t.TempDir()+"/p").
			want(t, 0, "warning: ", want, "wrote 2 spans")
	}
}

func searchResult(metrics string, ids ...string) string {
	var traces []string
	for _, id := range ids {
		const found = `{"traceID":%q,"rootServiceName":"shop","spanSet":{"spans":[{"spanID":"a1"}]}}`
		traces = append(traces, fmt.Sprintf(found, id))
	}
	return `{"traces":[` + strings.Join(traces, ",") + `],"metrics":{` + metrics + `}}`
}

func TestTheTracesOfATempoSearchAreFetched(t *testing.T) {
	found := searchResult("", "c1", "c2", "c1", "c3", "c4", "c5", "../x")
	tempo := serve(t, map[string]http.HandlerFunc{
		"/tempo/api/search":       answer(http.StatusOK, gzipped(found)),
		"/tempo/api/v2/traces/c1": answer(http.StatusOK, `{"trace":`+line(t, 1, 2)+`,"metrics":{}}`),
		"/tempo/api/traces/c2":    answer(http.StatusOK, strings.Replace(line(t, 2, 3), "resourceSpans", "batches", 1)),
		"/tempo/api/v2/traces/c3": answer(http.StatusOK, `{"trace":`+line(t, 3, 1)+`,"status":"PARTIAL"}`),
		"/tempo/api/v2/traces/c4": answer(http.StatusTooManyRequests, "slow down"),
		"/tempo/api/v2/traces/c5": answer(http.StatusOK, `{"trace":{},"metrics":{}}`),
	})
	inFolder(t, map[string]string{"saved": found})
	search := tempo.URL + "/tempo/api/search?limit=7"
	spanmark(t, "", "convert", search, "-o", "out", "-H", "X-Scope-OrgID=team-a").want(t, 0, "wrote 6 spans",
		"trace c3: Tempo says that the trace is partial", "trace c4: it is left out", "slow down",
		"trace c5: it is left out", `"../x" is not`, "stopped at its limit of 7")
	tenants := tempo.seen(func(r *http.Request) string { return r.Header.Get("X-Scope-OrgID") })
	if !slices.Equal(tenants, slices.Repeat([]string{"team-a"}, 7)) {
		t.Errorf("the requests had the tenants %q", tenants)
	}
	spanmark(t, "", "show", search, "--max-search-traces", "4").want(t, 1, "raise --max-search-traces")
	limit := fmt.Sprint(len(found) + len(line(t, 2, 3)))
	spanmark(t, "", "show", search, "--max-bytes", limit).want(t, 1, "raise --max-bytes")
	spanmark(t, "", "show", "saved").want(t, 1, "Tempo search result", "URL")
}

func TestATempoSearchSaysWhatItLacks(t *testing.T) {
	for result, want := range map[string]string{
		searchResult(""):                                "matched no trace",
		`{"metrics":{"completedJobs":1}}`:               "matched no trace",
		searchResult(`"completedJobs":2,"totalJobs":5`): "finished 2 of its 5 jobs",
	} {
		tempo := serve(t, map[string]http.HandlerFunc{"/api/search": answer(http.StatusOK, result)})
		spanmark(t, "", "show", tempo.URL+"/api/search").want(t, 1, "Tempo search", want)
	}
}

const token = "t0ken-0f-the-input"

func credentials(r *http.Request) string {
	return r.Header.Get("Authorization") + r.Header.Get("X-Key") + r.Header.Get("Referer")
}

func TestAHeaderIsNotSentAcrossARedirectToAnotherOrigin(t *testing.T) {
	var origin *mock
	other := serve(t, map[string]http.HandlerFunc{
		"/away":   func(w http.ResponseWriter, r *http.Request) { redirect(origin.URL+"/back")(w, r) },
		"/locked": answer(http.StatusForbidden, "who are you?"),
	})
	origin = serve(t, map[string]http.HandlerFunc{
		"/start": redirect("/next"), "/next": redirect(other.URL + "/away"),
		"/back":   answer(http.StatusOK, jaegerFound),
		"/locked": redirect(other.URL + "/locked"),
	})
	header := []string{"--header", "Authorization: Bearer " + token, "--header", "x-key:k"}
	converted(t, append(header, origin.URL+"/start?secret=1")...)
	const both = "Bearer " + token + "k"
	if got := origin.seen(credentials); !slices.Equal(got, []string{both, both, ""}) {
		t.Errorf("the origin got %q", got)
	}
	spanmark(t, "", "show", origin.URL+"/locked").want(t, 1, "after a redirect to "+other.URL)
	spanmark(t, "", append([]string{"show", origin.URL + "/locked"}, header...)...).want(t, 1, "gets no --header")
	if got := other.seen(credentials); !slices.Equal(got, []string{"", "", ""}) {
		t.Errorf("the other origin got %q", got)
	}
}

func TestAHeaderIsNeverPrinted(t *testing.T) {
	server := serve(t, map[string]http.HandlerFunc{
		"/refuses": answer(http.StatusUnauthorized, "bad token "+token),
		"/partial": answer(http.StatusOK, strings.Replace(jaegerPartial, "trace not found", token, 1)),
		"/echoes":  answer(http.StatusOK, token),
	})
	const header = "Authorization: Bearer " + token
	for _, tc := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{server.URL + "/refuses", "-H", header}, 1, "bad token REDACTED"},
		{[]string{server.URL + "/partial", "-H", header}, 0, "REDACTED"},
		{[]string{server.URL + "/echoes", "-H", header}, 1, "REDACTED"},
		{[]string{server.URL, "-H", "Bearer " + token}, 2, "'Name: value'"},
		{[]string{server.URL, "-H", "Authorization:", "Bearer", token}, 2, "in quotes"},
		{[]string{server.URL, "-H", header + "\r\nHost: a"}, 2, "line break"},
		{[]string{server.URL, serve(t, nil).URL, "-H", header}, 2, "one origin only"},
		{[]string{"-", "-H", header}, 2, "OTEL_EXPORTER_OTLP_HEADERS"},
	} {
		r := spanmark(t, "", append([]string{"show"}, tc.args...)...).want(t, tc.code, tc.want)
		if strings.Contains(r.stdout+r.stderr, token) {
			t.Errorf("the token is in %q", r.stdout+r.stderr)
		}
	}
}

func TestTheInputAndTheEndpointOfSendEachGetTheirOwnHeader(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=of-the-endpoint")
	from := serve(t, map[string]http.HandlerFunc{"/t": answer(http.StatusOK, jaegerFound)})
	to := serve(t, map[string]http.HandlerFunc{"/v1/traces": answer(http.StatusOK, "")})
	a := testApp("", io.Discard, io.Discard)
	a.getenv = os.Getenv
	code := a.run(t.Context(), []string{"send", from.URL + "/t", "-H", "Authorization: " + token, "--endpoint", to.URL})
	if got := slices.Concat(from.seen(credentials), to.seen(credentials)); code != 0 ||
		!slices.Equal(got, []string{token, "of-the-endpoint"}) {
		t.Errorf("exit code %d; the input and the endpoint got %q", code, got)
	}
}
