package termtext_test

import (
	"testing"

	"github.com/spanmark/spanmark/internal/termtext"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		`GET /a\b "é" 世界 �`: `GET /a\b "é" 世界 �`,
		"\x1b[2Jgone\a":     `\x1b[2Jgone\a`,
		"a\r\nb\tc":         `a\r\nb\tc`,
		"\u009b0m\x9b\x7f":  `\u009b0m\x9b\x7f`,
		"\u202eab\u2028":    `\u202eab\u2028`,
	} {
		if got := termtext.Escape(in); got != want {
			t.Errorf("Escape(%q) = %s, want %s", in, got, want)
		}
	}
}

func TestEscapeJSON(t *testing.T) {
	got := termtext.EscapeJSON([]byte("{\n\"é\u009b\":\"\x7f\u202e.\"}"))
	if want := "{\n" + `"é\u009b":"\u007f\u202e."}`; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int]string{0: "0 spans", 1: "1 span", 999: "999 spans", 1234567: "1,234,567 spans"} {
		if got := termtext.Count(n, "span"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
