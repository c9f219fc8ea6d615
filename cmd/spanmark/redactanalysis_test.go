package main

import (
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// signUpAndFailure has trace a1, with an address, and trace b2, which fails with a copy
// of the address and links to a1.
func signUpAndFailure(t *testing.T) string {
	signUp := line(t, 0xa1, 1, func(s spantest.Span) {
		s.SetTraceID(pcommon.TraceID{0xa1})
		s.SetName("sign up ada@shop.test")
		s.Resource.Resource().Attributes().PutStr("service.name", "accounts")
		s.Attributes().PutStr("user.email", "ada@shop.test")
	})
	failure := line(t, 0xb2, 1, func(s spantest.Span) {
		s.SetTraceID(pcommon.TraceID{0xb2})
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Status().SetMessage("no mailbox ada@shop.test")
		s.Links().AppendEmpty().SetTraceID(pcommon.TraceID{0xa1})
	})
	return signUp + failure
}

func TestACopyOfAValueInADroppedTraceIsHidden(t *testing.T) {
	inFolder(t, map[string]string{"in": signUpAndFailure(t)})
	for _, filter := range []string{"--errors", "--trace=b2"} {
		wantHidden(t, "ada@", "in", "--redact", "user.email", filter)
		if r := spanmark(t, "", "show", "in", "--redact", "user.email", filter).want(t, 0); r.stderr != "" {
			t.Errorf("%s: %s", filter, r.stderr)
		}
	}
}

func TestAnErrorDoesNotListHiddenServices(t *testing.T) {
	r := spanmark(t, signUpAndFailure(t), "report", "-", "--redact", "service.*", "--service", "other")
	if r.want(t, 1, "no trace matches"); strings.Contains(r.stderr, "accounts") {
		t.Error(r.stderr)
	}
}

// A URL's host and a value of two bytes are looked for only in the name of their own span.
func TestAVerdictHidesWhatThePhasesNameHides(t *testing.T) {
	td := tracegen.Table(`
		1 0 front server 0 100 home
		2 1 front -      1  99 wait
		3 2 front client 5  95 GET vault.test for Q7`)
	call := spantest.Spans(td)[2]
	call.Attributes().PutStr("url.full", "https://vault.test/")
	call.Attributes().PutStr("tenant", "Q7")
	text, _ := new(ptrace.JSONMarshaler).MarshalTraces(td)
	inFolder(t, map[string]string{"in": string(text)})
	spanmark(t, "", "convert", "in", "--budget", "home=1ms", "-o", "judged.jsonl").want(t, 0)

	const want = "GET REDACTED for REDACTED"
	for args, key := range map[string]string{
		"in --budget home=1ms":                   "spanmark.slow_phase",
		"in --budget home=1ms --phase-wait wait": "spanmark.slow_phase.task",
		"judged.jsonl":                           "spanmark.slow_phase",
	} {
		spans := converted(t, strings.Fields(args+" --redact url.full,tenant")...)
		if got := spantest.Named(spans, "home")[0].Attr(key); got != want {
			t.Errorf("%s: %s is %q, want %q", args, key, got, want)
		}
	}
}

func TestALinkedTraceKeepsWhatIsNoSecretOfItsName(t *testing.T) {
	inFolder(t, map[string]string{"in": signUpAndFailure(t)})
	for flags, want := range map[string]string{
		"--redact user.email":                         ": accounts sign up REDACTED",
		"--redact user.email --errors":                ": accounts sign up REDACTED",
		"--redact user.email,service.name --trace b2": ": REDACTED sign up REDACTED",
	} {
		wantInOrder(t, spanmark(t, "", strings.Fields("show in "+flags)...).want(t, 0).stdout, "links to", want)
	}
}

func TestDetailsFindASpanWhoseNameIsRedacted(t *testing.T) {
	r := spanmark(t, signUpAndFailure(t), "show", "-", "--details", "--span", "sign up ada*", "--redact", "user.*")
	wantInOrder(t, r.want(t, 0).stdout, "user.email = REDACTED")
}

func TestRedactionLeavesTheBlameWhereItWas(t *testing.T) {
	replicas := tableJSON(t, strings.ReplaceAll(skewedTable, "back@", "front@"))
	unnamed := tableJSON(t, strings.NewReplacer("@north", "", "@south", "").Replace(skewedTable))
	// Both services have one clock, so the server did start late.
	oneHost := tableJSON(t, strings.ReplaceAll(skewedTable, "@south", "@north"))
	for _, c := range []struct{ input, flags, want string }{
		{replicas, "--redact host.name", "REDACTED #2: 2 spans in 1 trace shifted 200ms earlier"},
		{replicas, "--redact *", "80.0% read rows"},
		{replicas, "--redact * --span fetch", "80.0% read rows"},
		{replicas, "--redact * --span fetch --no-skew-correction", "90.0% fetch"},
		{unnamed, "--redact *", "80.0% read rows"},
		{oneHost, "--redact host.name", "90.0% fetch"},
		{followsFromJSON, "--redact *", "100% send"},
	} {
		wantInOrder(t, spanmark(t, c.input, strings.Fields("report - "+c.flags)...).want(t, 0).stdout, c.want)
	}

	inFolder(t, map[string]string{"in": replicas})
	wantHidden(t, "south", "in", "--redact", "host.name")
	spanmark(t, "", "convert", "in", "--redact", "*", "-o", "p.json").want(t, 0)
	wantInOrder(t, spanmark(t, "", "report", "p.json").want(t, 0).stdout, "80.0% read rows")
	if got := converted(t, "in", "--redact", "*")[0].Resource.Resource().Attributes(); got.Len() != 2 {
		t.Errorf("OTLP has %v, want the service and the host alone", got.AsRaw())
	}
}
