package logscan

import (
	"fmt"
	"testing"
)

// A feeder gives numbered lines to a finder of the objects that have a member "span".
type feeder struct {
	*Finder
	at Position
}

func newFeeder() *feeder {
	return &feeder{Finder: NewFinder(NewCatalog([]Form{{Signatures: []string{"span"}}}))}
}

func (f *feeder) feed(text string) {
	f.at.Line++
	f.Line([]byte(text), f.at)
	f.at.Offset += int64(len(text))
}

func TestLoneBracesOfOtherLinesAreNotTried(t *testing.T) {
	f := newFeeder()
	f.feed("shop | INFO exporter - {")
	for i := range maxOpen - 1 {
		f.feed(fmt.Sprintf("web | request r%d has the body {", i))
	}
	if got := len(f.match(line{text: []byte("web | request x has the body {")})); got != 0 {
		t.Errorf("a line without JSON is tried on %d values", got)
	}
	f.feed(`shop |   "span": 1`)
	f.feed("shop | }")
	if r, _ := f.Next(); string(r.JSON) != "{\n\"span\": 1\n}" || r.Line != 1 {
		t.Errorf("got %q at line %d", r.JSON, r.Line)
	}
}

func TestEachValueWaitsItsOwnNumberOfLines(t *testing.T) {
	f := newFeeder()
	f.feed(`a | {"span":[`)
	f.feed(`b | {"span":[`)
	f.feed(`a | 1,`)
	for _, want := range []int64{2 + maxIdleLines + 1, 3 + maxIdleLines + 1} {
		for !f.Ready() && f.at.Line <= want {
			f.feed("other")
		}
		if _, ok := f.Next(); !ok || f.at.Line != want {
			t.Errorf("a value ended at line %d, want %d", f.at.Line, want)
		}
	}
}

func BenchmarkLinesThatEndInABrace(b *testing.B) {
	for name, line := range map[string]string{
		"requests": "2023-11-14T22:13:20Z INFO request r%x has the body {",
		"writers":  "w%d | x {",
		"one":      "%d {",
	} {
		b.Run(name, func(b *testing.B) {
			f := newFeeder()
			for b.Loop() {
				f.feed(fmt.Sprintf(line, f.at.Line))
			}
		})
	}
}
