package main

import (
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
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
