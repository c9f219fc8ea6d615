package termpage

import (
	"strings"
	"testing"
	"time"
)

func TestDurationsHaveThreeDigits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0", 999: "999ns", 1000: "1.00µs", 9996: "10.0µs", 99_960: "100µs", 999_600: "1.00ms", 1_500_000: "1.50ms",
		12_340 * time.Millisecond: "12.3s", 30 * time.Minute: "30.0min",
		20 * time.Hour: "20.0h", 2400 * time.Hour: "100d",
	} {
		if got := Duration(d); got != want {
			t.Errorf("%d ns: got %s, want %s", d, got, want)
		}
	}
}

func TestCutKeepsBothEndsAndWholeCharacters(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"fits", 4, "fits"},
		{"too long", 5, "too …"},
		{"shop.CartService/AddItem", 18, "shop.CartSe…ddItem"},
		{"注文を確認する", 6, "注文…"},
		{"a\x1b[2J", 10, `a\x1b[2J`},
		{"gone", 0, ""},
	} {
		if got := Plain.Text(c.text).Cut(c.width)[0].text; got != c.want {
			t.Errorf("%q in %d cells: got %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func TestStylesShowOnlyInColor(t *testing.T) {
	for color, want := range map[bool]string{false: "a b\n", true: "\x1b[31ma\x1b[0m b\n"} {
		var b strings.Builder
		p := New(&b, 80, color)
		p.Line(Red.Text("a"), Plain.Text(" b"), Space(3))
		if err := p.Flush(); err != nil || b.String() != want {
			t.Errorf("got %q, %v; want %q", b.String(), err, want)
		}
	}
}

func TestFoldLosesNothing(t *testing.T) {
	text := "a\x1b[2J " + strings.Repeat("注文 ", 2000) + strings.Repeat("x", 100) + "\n\tnext"
	var out strings.Builder
	p := New(&out, MinWidth, false)
	p.Fold(2, Plain, text)
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	got := out.String()
	if strings.Count(got, "注文") < 1900 || strings.Count(got, "文") != 2000 || strings.Count(got, "xx") < 49 ||
		strings.ContainsAny(got, "…\x1b") || !strings.HasSuffix(got, "\n      next\n") {
		t.Errorf("got %q", got)
	}
}

func TestShift(t *testing.T) {
	const ms = time.Millisecond
	for want, shift := range map[string][2]time.Duration{
		"200ms later":                         {200 * ms, 200*ms + 1},
		"198ms to 202ms earlier":              {-202 * ms, -198 * ms},
		"from 5.00ms earlier to 3.00ms later": {-5 * ms, 3 * ms},
	} {
		if got := Shift(shift[0], shift[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
