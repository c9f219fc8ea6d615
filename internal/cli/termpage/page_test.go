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
