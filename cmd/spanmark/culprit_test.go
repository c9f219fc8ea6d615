package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// tableJSON returns a [tracegen.Table] as OTLP JSON.
func tableJSON(t *testing.T, table string) string {
	b, err := new(ptrace.JSONMarshaler).MarshalTraces(tracegen.Table(table))
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// wantInOrder compares text whatever its spaces.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", part, text)
		}
	}
}

const skewedTable = `
	1 0 front@north server   0 100 GET /home
	2 1 front@north client   5  95 fetch
	3 2 back@south  server 207 293 answer
	4 3 back@south  client 210 290 read rows | at 215 waiting for a lock`

const followsFromJSON = `{"data":[{"traceID":"7","processes":{"p":{"serviceName":"front"}},"spans":[
	{"traceID":"7","spanID":"1","operationName":"send","startTime":1700000000000000,"duration":30000,"processID":"p"},
	{"traceID":"7","spanID":"2","operationName":"take","startTime":1700000000010000,"duration":10000,"processID":"p",
	 "references":[{"refType":"FOLLOWS_FROM","traceID":"7","spanID":"1"}]}]}]}`

func TestTheRightSpanIsBlamed(t *testing.T) {
	type millis = map[string]time.Duration
	for name, c := range map[string]struct {
		input    string
		critical millis
		// row is the end of the trace's row, and phase is the verdict on its root.
		row, phase string
	}{
		"skew": {
			tableJSON(t, skewedTable),
			millis{"read rows": 80, "GET /home": 10, "answer": 6, "fetch": 4}, "80.0% read rows", "read rows",
		},
		"fire and forget": {tableJSON(t, `
			1 0 front@north server   0 100 POST /pay
			2 1 jobs@south  consumer 3 900 archive
			3 1 front@north client   5  98 read rows`),
			millis{"read rows": 93, "POST /pay": 7, "archive": 0}, "93.0% read rows +800ms archive", "read rows",
		},
		"a goroutine left behind": {tableJSON(t, `
			1 0 front server 0 100 POST /pay
			2 1 front -      3 900 archive
			3 1 front client 5  98 read rows`),
			millis{"read rows": 93, "POST /pay": 3, "archive": 4}, "93.0% read rows +800ms archive", "read rows",
		},
		"a consumer": {tableJSON(t, `
			1 0 front server   0  30 POST /pay
			2 1 front producer 2  28 send
			3 2 front consumer 4 500 take`),
			millis{"send": 26, "POST /pay": 4, "take": 0}, "86.7% send +470ms take", "send",
		},
		"FOLLOWS_FROM": {followsFromJSON, millis{"send": 30, "take": 0}, "100% send", "unattributed"},
		"a shared id": {tableJSON(t, `
			1 0 front server  0 100 GET /home
			2 1 front client 10  90 fetch
			2 1 back  server 15  85 answer
			3 2 back  client 20  80 read rows`),
			millis{"read rows": 60, "GET /home": 20, "fetch": 10, "answer": 10}, "60.0% read rows", "read rows",
		},
		"work after the root": {tableJSON(t, `
			1 0 front internal 0   1 submit
			2 1 front internal 2 400 make thumbnail`),
			millis{"submit": 1, "make thumbnail": 0}, "100% submit +399ms make thumbnail", "unattributed",
		},
		"overlapping siblings": {tableJSON(t, `
			1 0 front server  0 100 GET /home
			2 1 front client 10  50 profile
			3 1 front client 20  60 basket`),
			millis{"GET /home": 50, "profile": 10, "basket": 40}, "50.0% GET /home", "unattributed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(t, c.input, "-")
			got := millis{}
			var sum time.Duration
			for _, op := range r.Operations {
				got[op.Name.Name] = op.Critical / time.Millisecond
				sum += op.Critical
			}
			if diff := cmp.Diff(c.critical, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			trace := r.SlowestTraces[0]
			share := float64(trace.Bottleneck.Critical) / float64(trace.Duration)
			if trace.Duration != sum || trace.Bottleneck.CriticalShare != share {
				t.Errorf("%v of critical time, and %+v in a trace of %v", sum, trace.Bottleneck, trace.Duration)
			}
			wantInOrder(t, spanmark(t, c.input, "report", "-").want(t, 0).stdout, "Slowest traces", c.row)
			phases := reportOf(t, c.input, "-", "--budget", trace.Name.Name+"=1us").SlowPhases
			if len(phases) != 1 || phases[0].Phase != c.phase {
				t.Errorf("the verdicts are %+v, want %s", phases, c.phase)
			}
		})
	}
}

func TestSkewIsNotedAndCanBeKept(t *testing.T) {
	input := tableJSON(t, skewedTable+"\ntrace 2\n1 0 front - 0 1 other")
	wantInOrder(t, spanmark(t, input, "report", "-").want(t, 0).stdout,
		"Clock skew", "south: 2 spans in 1 trace shifted 200ms earlier")
	wantInOrder(t, spanmark(t, input, "show", "-").want(t, 0).stdout,
		"Clock skew on south: 2 spans shifted 200ms earlier", "+5.00ms waiting for a lock")
	shifts := reportOf(t, input, "-").ClockShifts
	if len(shifts) != 1 || shifts[0].Host != "south" || shifts[0].Least != -200*time.Millisecond {
		t.Errorf("the shifts are %+v", shifts)
	}
	kept := reportOf(t, input, "-", "--no-skew-correction", "--slowest", "1")
	if len(kept.ClockShifts) != 0 || kept.Operations[0].Name.Name != "fetch" {
		t.Errorf("with the flag, %+v is first after %+v", kept.Operations[0], kept.ClockShifts)
	}
}

func TestOutputsKeepTheTimesOfASkewedTrace(t *testing.T) {
	input, want := tableJSON(t, skewedTable), tracegen.Canonical(t, tracegen.Table(skewedTable))
	for flags, corrected := range map[string]bool{"": true, "--no-skew-correction": false} {
		profile := filepath.Join(t.TempDir(), "profile.json")
		spanmark(t, input, append(strings.Fields("convert - "+flags), "-o", profile)...).want(t, 0, "wrote")
		text, err := os.ReadFile(profile)
		if err != nil || strings.Contains(string(text), "Spans are shifted by -200ms") != corrected {
			t.Errorf("with %q the profile's note is wrong: %v", flags, err)
		}
		back := spanmark(t, "", "convert", profile, "--to", "otlp-json", "-o", "-", "--slowest", "1").want(t, 0).stdout
		if diff := cmp.Diff(want, tracegen.Canonical(t, parseLines(t, back)...)); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", flags, diff)
		}
	}
}

const storyTable = `
	1 0 front server  0 900 GET /slow | http.route=/slow | tenant=acme
	2 1 front client  0  50 get       | failed timeout | key=k1
	3 1 front client 50  60 get
	4 1 back  client 60 890 query | db.query.text=SELECT 1 | at 61 waiting for a lock; behind=2 | at 800 got the lock
	5 1 front producer 890 895 publish
	trace 2
	1 0 front server 1000 1040 GET /user | failed | http.response.status_code=500 | tenant=zeta
	2 1 back  server 1005 1035 lookup | failed | at 1006 loading; user=999 | at 1030 gave up; error=unknown user` +
	` | code.stacktrace=main.lookup\n\t/src/user.go:41\nmain.main\n\t/src/main.go:9
	trace 3
	1 0 jobs consumer 2000 2010 consume | link 1 5 | attempts=3`

func TestShowTellsWhyUnasked(t *testing.T) {
	text := spanmark(t, tableJSON(t, storyTable), "show", "-").want(t, 0).stdout
	wantInOrder(t, text,
		"failed: timeout · span 0000000000000002", "key=k1",
		"830ms of the critical path", "db.query.text=SELECT 1", "+1.00ms waiting for a lock · behind=2", "+740ms got",
		"← publish is linked from trace 03000000000000000000000000000001: jobs consume",
		"failed: HTTP 500", "failed: unknown user", "+1.00ms loading · user=999",
		"→ consume links to trace 01000000000000000000000000000001: front GET /slow")
}

func TestATraceThatAFilterDropsIsStillNamed(t *testing.T) {
	input := tableJSON(t, storyTable)
	wantInOrder(t, spanmark(t, input, "show", "-", "--trace", "01").want(t, 0).stdout, "from trace 03", "jobs consume")
	wantInOrder(t, spanmark(t, input, "show", "-", "--service", "jobs").want(t, 0).stdout, "to trace 01", "GET /slow")
	linked := reportOf(t, input, "-", "--trace", "03").SlowestTraces[0].LinkedTraces
	if len(linked) != 1 || linked[0].Name.Name != "GET /slow" {
		t.Errorf("report has %+v", linked)
	}
}

func TestTheNameOfALinkedTraceDoesNotGiveAwayWhatIsRedacted(t *testing.T) {
	input := tableJSON(t, storyTable)
	for _, command := range [][]string{{"show"}, {"report", "--json"}} {
		text := spanmark(t, input, append(command, "-", "--trace", "03", "--redact", "http.route")...).want(t, 0).stdout
		if strings.Contains(text, "/slow") || !strings.Contains(text, "01000000000000000000000000000001") {
			t.Errorf("%v: want the linked trace's id without its name:\n%s", command, text)
		}
	}
}

func TestDetailsOfATraceOrOfOneSpan(t *testing.T) {
	input := tableJSON(t, storyTable)
	wantInOrder(t, spanmark(t, input, "show", "-", "--details", "--trace", "03").want(t, 0).stdout,
		"span 0000000000000001 · consumer", "attempts = 3", "link to span 0000000000000005 of trace 01", "Resource 1")
	for _, choice := range [][]string{{"--span", "look*"}, {"--span", "0000000000000002", "--trace", "02"}} {
		text := spanmark(t, input, append([]string{"show", "-", "--details"}, choice...)...).want(t, 0).stdout
		wantInOrder(t, text, "span 0000000000000002 · parent 0000000000000001", "starts at +5.00ms",
			"+1.00ms loading user = 999")
		if !strings.Contains(text, "main.lookup\n          /src/user.go:41\n") || strings.Contains(text, "tenant =") {
			t.Errorf("%v: want the stack on its lines, and no other span:\n%s", choice, text)
		}
	}
}

func TestErrorsAreGroupedAndFailedRequestsComeFirst(t *testing.T) {
	input := tableJSON(t, storyTable)
	wantInOrder(t, spanmark(t, input, "report", "-", "--errors").want(t, 0).stdout,
		"Errors", "back lookup 1 1 02000000 unknown user", "front get 1 - 01000000 timeout",
		"failed requests first", "GET /user", "GET /slow")
	wantInOrder(t, spanmark(t, input, "show", "-", "--errors").want(t, 0).stdout, "Trace 02", "Trace 01")
	r := reportOf(t, input, "-", "--errors", "--slowest", "1")
	if !r.SlowestTraces[0].Failed || len(r.Failures) != 1 || r.Failures[0].Events[0].Attributes["user"] != "999" {
		t.Errorf("got %+v and %+v", r.SlowestTraces, r.Failures)
	}
}

func TestFiltersBySpanAttributeAndGreatestDuration(t *testing.T) {
	input := tableJSON(t, storyTable)
	for flags, want := range map[string]string{
		"--span GET*":                                  "12",
		"--span query --span consume":                  "13",
		"--where user=999":                             "2",
		"--where tenant=*":                             "12",
		"--where tenant=!acme":                         "2",
		"--where tenant!=zeta":                         "1",
		"--where service.name=jo*":                     "3",
		"--where http.response.status_code=>=500":      "2",
		"--where attempts>2":                           "3",
		"--where tenant=* --where db.query.text=SEL*1": "1",
		"--max-duration 40ms":                          "23",
		"--max-duration 40ms --min-duration 11ms":      "2",
	} {
		var got string
		for _, trace := range reportOf(t, input, strings.Fields("- "+flags)...).SlowestTraces {
			got += trace.TraceID[1:2]
		}
		if got != want {
			t.Errorf("%s keeps the traces %s, want %s", flags, got, want)
		}
	}
	if sent := spanmark(t, input, "convert", "-", "--to", "otlp-json", "-o", "-", "--where", "attempts=3").
		want(t, 0).stdout; parseLines(t, sent)[0].SpanCount() != 1 {
		t.Errorf("convert wrote %s", sent)
	}
	spanmark(t, input, "report", "-", "--where", "tenent=acme").want(t, 1, `no attribute has the key "tenent"`)
	spanmark(t, input, "report", "-", "--where", "tenant").want(t, 2, "want a key and a value")
	spanmark(t, input, "report", "-", "--where", "attempts>many").want(t, 2, "not a number")
	spanmark(t, input, "report", "-", "--max-duration", "0").want(t, 2, "above zero")
}

func TestReportByAnAttribute(t *testing.T) {
	input := tableJSON(t, storyTable)
	wantInOrder(t, spanmark(t, input, "report", "-", "--by", "tenant").want(t, 0).stdout,
		"tenant COUNT", "acme 1 - 900ms", "0.5% 94.7%", "zeta 1 1 40.0ms", "1.1% 4.2%", "(none) 6")
	groups := reportOf(t, input, "-", "--by", "tenant").Groups
	if len(groups) != 3 || groups[0].Inclusive != 900*time.Millisecond || groups[2].Value != nil {
		t.Errorf("got %+v", groups)
	}
	spanmark(t, input, "report", "-", "--by", "tenent").want(t, 0, `no attribute has the key "tenent"`)
}

func TestTheStoryOfHotROD(t *testing.T) {
	for _, name := range []string{"otel/hotrod.otlp.jsonl", "otel/hotrod.jaeger-ui.json"} {
		capture := testenv.Shared(t, name)
		wantInOrder(t, spanmark(t, "", "show", "--errors", capture).want(t, 0).stdout,
			"Trace ab83b9f4", "invalid customer ID", "customer_id=999", "Waiting for lock behind 2 transactions")
		r := reportOf(t, "", capture)
		if len(r.ClockShifts) != 0 || len(r.Failures) != 2 || r.Failures[0].Name.Name != "/customer" {
			t.Errorf("%s: got %+v and %+v", name, r.ClockShifts, r.Failures)
		}
	}
}
