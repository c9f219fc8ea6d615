package glob_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/glob"
)

func TestAgreesWithRegularExpressions(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("aaa**/[\né")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		patterns, s := rapid.SliceOfN(text, 0, 3).Draw(t, "patterns"), text.Draw(t, "s")
		want := false
		for _, p := range patterns {
			expr := `(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(p), `\*`, ".*") + `$`
			want = want || regexp.MustCompile(expr).MatchString(s)
		}
		if got := glob.Any(patterns...)(s); got != want {
			t.Fatalf("got %v", got)
		}
	})
}
