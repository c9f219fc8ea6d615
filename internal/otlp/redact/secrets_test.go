package redact_test

import (
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

var (
	here      = redact.Place{Trace: [16]byte{1}, Span: [8]byte{1}}
	sameTrace = redact.Place{Trace: [16]byte{1}, Span: [8]byte{2}}
	elsewhere = redact.Place{Trace: [16]byte{2}, Span: [8]byte{3}}
)

func TestCopiesOfAValueAreHidden(t *testing.T) {
	const address = "https://ada:pa55word@shop.test:8443/reset/k3y9k3y9/caf%C3%A9?token=t0k+en&n=1#part=frag"
	long := strings.Repeat("SELECT é ", 40)
	for _, tc := range []struct{ value, text, want string }{
		{"ada@shop.test", "no user ada@shop.test, ada@shop.test", "no user ■, ■"},
		{"ada@shop.test", "GET /users/ada%40shop.test", "GET /users/■"},
		{`say "hi"`, `bad input "say \"hi\""`, `bad input "■"`},
		{"42", "order 42 of 1420, v42", "order ■ of 1420, v42"},
		{"secret", "secretary's secret", "secretary's ■"},
		{"12345678", "user12345678x", "user■x"},
		{"山田", "ユーザー山田さん", "ユーザー■さん"},
		{"Bearer abc.def", "token abc.def expired", "token ■ expired"},
		{"a=first&b=second", "first, second", "■, ■"},
		{address, "load " + address, "load ■"},
		{address, "GET /reset/k3y9k3y9/caf%C3%A9", "GET ■"},
		{address, "GET /reset/k3y9k3y9/café", "GET ■"},
		{address, "reset of k3y9k3y9 by ada with pa55word", "reset of ■ by ■ with ■"},
		{address, "t0k en at shop.test in frag", "■ at ■ in ■"},
		{"https://shop.test/", "GET /", "GET /"},
		{"/a b/%zz", "GET /a b/%zz", "GET ■"},
		{"SELECT name FROM users WHERE id = 7", "SELECT name FROM users W...", "■..."},
		{long + "è", long + "é", "■é"},
		{"true", "true to form", "true to form"},
		{"", "anything", "anything"},
	} {
		var s redact.Secrets
		s.Add(tc.value, here)
		if got := strings.ReplaceAll(s.HideInName(tc.text, here), redact.Text, "■"); got != tc.want {
			t.Errorf("with %q hidden, %q became %q, want %q", tc.value, tc.text, got, tc.want)
		}
	}
}

func TestCopiesThatOverlapAreHiddenWhole(t *testing.T) {
	var s redact.Secrets
	for _, value := range []string{"abcdefgh", "abcdefghij", "abcdefghiz", "ijklmnopq"} {
		s.Add(value, here)
	}
	if got := s.HideInValue("<abcdefghijklmnopq> <abcdefghik>", here); got != "<REDACTED> <REDACTEDik>" {
		t.Errorf("got %q", got)
	}
}

func TestALongerValueIsLookedForFurtherAway(t *testing.T) {
	for value, want := range map[string][4]bool{
		"42":     {true, false, false, false},
		"alice":  {true, true, true, false},
		"alice7": {true, true, true, true},
	} {
		var s redact.Secrets
		s.Add(value, here)
		got := [4]bool{
			s.HideInName(value, here) != value, s.HideInValue(value, here) != value,
			s.HideInName(value, sameTrace) != value, s.HideInName(value, elsewhere) != value,
		}
		if got != want {
			t.Errorf("%q is hidden in its name, its values, its trace and elsewhere: %v, want %v", value, got, want)
		}
		s.Add(value, redact.Place{})
		if s.HideInName(value, elsewhere) == value {
			t.Errorf("%q of a resource stays in a span's name", value)
		}
	}
}
