package firefox

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/format"
)

func TestNumbersEqualThoseOfStrconv(t *testing.T) {
	texts := []string{"0", "-0.5", "1e3", "999999999999999", "9007199254740993", "0.0000000000001", "1798197818730.397"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		texts = append(texts, strconv.FormatFloat(random.ExpFloat64()*1e4, 'f', random.IntN(13), 64))
	}
	d := newDecoder(strings.NewReader(strings.Join(texts, " ")), format.DefaultOptions().Limits)
	for _, text := range texts {
		want, err := strconv.ParseFloat(text, 64)
		if got := d.number(); got != want || err != nil {
			t.Fatalf("%s reads as %v, want %v (%v)", text, got, want, err)
		}
	}
}
