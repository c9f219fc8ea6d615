// Package pagetest checks what is written on a page.
package pagetest

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-runewidth"

	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A Fataler is a [testing.TB], or a property test's.
type Fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

var (
	styles = regexp.MustCompile("\x1b\\[[0-9]+m")
	cells  = &runewidth.Condition{StrictEmojiNeutral: true}
)

// Write returns what write puts on a page. It fails the test if a line is too
// wide or holds a control character, or if colours change the text.
func Write(t Fataler, width int, write func(*termpage.Page) error) string {
	t.Helper()
	var plain, colored strings.Builder
	for page, color := range map[*strings.Builder]bool{&plain: false, &colored: true} {
		if err := write(termpage.New(page, width, color)); err != nil {
			t.Fatalf("%v", err)
		}
	}
	painted := strings.Split(styles.ReplaceAllString(colored.String(), ""), "\n")
	for i, line := range strings.Split(plain.String(), "\n") {
		sameInColour := strings.TrimRight(painted[i], " ") == line
		if cells.StringWidth(line) > width || termtext.Escape(line) != line || !sameInColour {
			t.Fatalf("line %d of a page %d wide is %q, and in colour %q", i+1, width, line, painted[i])
		}
	}
	return plain.String()
}

// Golden compares text with a file in testdata, which -update rewrites.
func Golden(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), text); diff != "" {
		t.Errorf("%s differs; if that is right, run with -update (-want +got):\n%s", path, diff)
	}
}

// GoldenPages is [Golden] for a narrow, a usual and a wide page.
func GoldenPages(t *testing.T, name string, write func(*termpage.Page) error) {
	t.Helper()
	for _, width := range []int{50, 80, 120} {
		Golden(t, name+"."+strconv.Itoa(width)+".txt", Write(t, width, write))
	}
}
