package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// resetPage is a Firefox profile in which a secret path is in a request, in the request
// that leads to it, and in a text about the page.
const resetPage = `{"meta":{"version":34,"startTime":1760000000000,"categories":[{"name":"Other"}],"markerSchema":[
	{"name":"Note","fields":[{"key":"text","format":"sanitized-string"}]}]},
"threads":[{"name":"GeckoMain","tid":1,"pid":1,"stringTable":["Load","Note","Preference Read"],"markers":{
	"schema":{"name":0,"startTime":1,"endTime":2,"phase":3,"category":4,"data":5},"data":[
	[1,0,90,1,0,{"type":"Note","text":"Document https://shop.test/reset/k3y9 loaded"}],
	[0,1,9,1,0,{"type":"Network","id":1,"URI":"https://shop.test/old","requestMethod":"GET",
		"status":"STATUS_REDIRECT","RedirectURI":"https://shop.test/reset/k3y9","redirectId":2}],
	[0,10,80,1,0,{"type":"Network","id":2,"URI":"https://shop.test/reset/k3y9","requestMethod":"GET",
		"status":"STATUS_STOP","responseStatus":500}],
	[2,3,3,0,0,{"type":"Preference"}]]}}]}`

// everyOutput returns, by name, all that the commands write or send for the arguments.
func everyOutput(t *testing.T, args ...string) map[string]string {
	var (
		mu   sync.Mutex
		sent strings.Builder
	)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&sent, r.Body)
	}))
	defer endpoint.Close()
	profile := t.TempDir() + "/p.json"
	all := map[string]string{}
	for name, command := range map[string][]string{
		"JSON":     {"convert", "-o", "-", "--to", "otlp-json"},
		"protobuf": {"convert", "-o", "-", "--to", "otlp-proto"},
		"verdicts": {"convert", "-o", "-", "--to", "otlp-json", "--budget", "*=1ns"},
		"profile":  {"convert", "-o", profile},
		"report":   {"report", "--json", "--all"},
		"show":     {"show", "--all", "--width", "300"},
		"send":     {"send", "--endpoint", endpoint.URL},
	} {
		r := spanmark(t, "", append(command, args...)...).want(t, 0)
		all[name] = r.stdout + r.stderr
	}
	written, _ := os.ReadFile(profile)
	mu.Lock()
	defer mu.Unlock()
	all["profile"] += string(written)
	all["send"] += sent.String()
	return all
}

func wantHidden(t *testing.T, secret string, in string, flags ...string) {
	t.Helper()
	for name, output := range everyOutput(t, append(flags, in)...) {
		if i := strings.Index(output, secret); i >= 0 {
			t.Errorf("%v: %s has %q", flags, name, output[max(i-80, 0):i+len(secret)])
		} else if !strings.Contains(output, "REDACTED") {
			t.Errorf("%v: nothing is hidden in %s", flags, name)
		}
	}
}

func TestAPathThatFirefoxCopiesIsInNoOutput(t *testing.T) {
	inFolder(t, map[string]string{"page": resetPage})
	for name, output := range everyOutput(t, "page") {
		if !strings.Contains(output, "k3y9") {
			t.Errorf("%s lacks the path even without --redact", name)
		}
	}
	for _, keys := range []string{"url.*", "url.full", "url.path"} {
		wantHidden(t, "k3y9", "page", "--redact", keys)
	}
	spans := converted(t, "page", "--redact", "url.full")
	if got := spantest.Named(spans, "GET REDACTED"); len(got) != 2 || got[0].Attr("server.address") != "shop.test" {
		t.Errorf("%d requests have the name, want 2 that keep their host", len(got))
	}
}

func TestAPathOfARealCaptureIsInNoOutput(t *testing.T) {
	wantHidden(t, "/api/", testenv.Shared(t, "firefox/page-load.gecko-v34.json.gz"), "--redact", "url.full")
}

func TestCopiesInMessagesEventsAndOtherSpansAreHidden(t *testing.T) {
	td := tracegen.Trace(tracegen.Chain(2)...)
	spans := spantest.Spans(td)
	caller, callee := spans[0], spans[1]
	caller.Resource.Resource().Attributes().PutStr("service.name", "checkout")
	caller.Resource.Resource().Attributes().PutStr("user.host", "checkout")
	caller.Status().SetCode(ptrace.StatusCodeError)
	caller.Status().SetMessage("call failed: no customer 999")
	callee.SetName("find ada@shop.test")
	callee.Attributes().PutInt("user.id", 999)
	event := callee.Events().AppendEmpty()
	event.SetName("mail to ada@shop.test")
	event.Attributes().PutEmptySlice("user.emails").AppendEmpty().SetStr("ada@shop.test")
	event.Attributes().PutStr("exception.message", "ada@shop.test is 9990 days old")
	text, _ := new(ptrace.JSONMarshaler).MarshalTraces(td)
	inFolder(t, map[string]string{"in": string(text)})

	wantHidden(t, "ada@", "in", "--redact", "user.*")
	got := converted(t, "in", "--redact", "user.*")
	event = got[1].Events().At(0)
	for have, want := range map[string]string{
		got[0].Service():          "checkout",
		got[0].Status().Message(): "call failed: no customer REDACTED",
		got[1].Name():             "find REDACTED",
		event.Name():              "mail to REDACTED",
		spantest.Attr(event.Attributes(), "exception.message"): "REDACTED is 9990 days old",
	} {
		if have != want {
			t.Errorf("got %q, want %q", have, want)
		}
	}
}

func TestARuleRedactsCopiesInItsMarker(t *testing.T) {
	inFolder(t, map[string]string{"page": resetPage, "rules": `
- {match: {type: Network}, set: {copy: "at {url.full|path}"}, status: error, status_message: "{url.full|host} failed"}
- {redact: [url.full, text, firefox.request.redirect_url]}`})
	wantHidden(t, "k3y9", "page", "--rules", "rules")
	got := spantest.Named(converted(t, "page", "--rules", "rules"), "GET REDACTED")
	if len(got) != 2 || got[0].Attr("copy") != "at REDACTED" || got[0].Status().Message() != "REDACTED failed" {
		t.Errorf("got %d requests: %v", len(got), got)
	}
}

func TestARuleThatMatchesNothingGetsAWarning(t *testing.T) {
	inFolder(t, map[string]string{"page": resetPage, "rules": `
- {id: typo, match: {type: Netwrk}, redact: url.full}
- {id: keys, match: {type: Network}, redact: [url.full, pasword, "!url.path"], drop_fields: [cooky, server.port]}
- {match: {name: nothing}, kind: client}
- {id: used, match: {type: Note}, drop: true}`})
	for _, command := range []string{"report", "inspect"} {
		r := spanmark(t, "", command, "page", "--rules", "rules").want(t, 0,
			`warning: rules: the rule "typo" hid nothing: it matched no marker`,
			`redact "pasword" of the rule "keys" hid nothing`, `drop_fields "cooky" of the rule "keys"`,
			`the rule "rules[2]" matched no marker`)
		if n := strings.Count(r.stderr, "warning"); n != 4 {
			t.Errorf("%s gave %d warnings, want 4: %s", command, n, r.stderr)
		}
	}
}

func TestWhenRulesDropEverythingTheyAreNamed(t *testing.T) {
	onlyPreferences := strings.NewReplacer(`"type":"Note"`, `"type":"Preference"`, `"Network"`, `"Preference"`)
	interval := func(s spantest.Span) { s.Attributes().PutStr("marker.phase", "interval") }
	inFolder(t, map[string]string{
		"page": onlyPreferences.Replace(resetPage), "markers": line(t, 1, 2, interval),
		"rules": "[{id: all, drop: true}]",
	})
	spanmark(t, "", "report", "page").want(t, 1, "dropped every marker (preferences 4); --keep-all keeps")
	spanmark(t, "", "report", "page", "--keep-all").want(t, 0)
	spanmark(t, "", "report", "markers", "--rules", "rules").want(t, 1, "(all 2); change your own rules", "--keep-all")
}

func TestASanitizedStringKeepsItsFormat(t *testing.T) {
	inFolder(t, map[string]string{"page": resetPage})
	spanmark(t, "", "convert", "page", "-o", "first.json").want(t, 0)
	spanmark(t, "", "convert", "first.json", "-o", "second.json").want(t, 0)
	for _, name := range []string{"first.json", "second.json"} {
		profile, _ := os.ReadFile(name)
		for _, part := range []string{`"label":"text","format":"sanitized-string"`, `"text":"Document https:`} {
			if !strings.Contains(string(profile), part) {
				t.Errorf("%s lacks %s", name, part)
			}
		}
	}
}

func TestAnOutputNameOfAnotherTypeIsRefused(t *testing.T) {
	inFolder(t, map[string]string{"in": line(t, 1, 1)})
	for _, name := range []string{"x.svg", "x.HTML", "x.csv.gz", "x.pprof", "x.spanmark", "x.json.zip"} {
		spanmark(t, "", "convert", "in", "-o", name).want(t, 2, "cannot write a .", ".json.gz", "--to")
		if _, err := os.Stat(name); err == nil {
			t.Errorf("%s was written", name)
		}
	}
	for _, args := range []string{"x", "x.gz", "x.json.gz", "x.profile", "run-1.2", "x.svg --to gecko"} {
		spanmark(t, "", strings.Fields("convert in -o "+args)...).want(t, 0, "as gecko")
	}
}
