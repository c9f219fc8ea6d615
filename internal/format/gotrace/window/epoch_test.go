package window

import (
	"slices"
	"testing"
)

func TestAnInterruptedReadingOfTheClocksIsToldFromAStep(t *testing.T) {
	const ms = 1_000_000
	for name, c := range map[string]struct{ given, want []int64 }{
		"noise":                    {[]int64{0, 70, -900, 30}, []int64{0, 0, 0, 0}},
		"an interruption":          {[]int64{0, -4 * ms, 50, 0}, []int64{0, 0, 0, 0}},
		"one in the first reading": {[]int64{-4 * ms, 0, 50}, []int64{-4 * ms, 0, 0}},
		"a step forward":           {[]int64{0, ms, ms}, []int64{0, ms, ms}},
		"a small step back":        {[]int64{0, -ms, -ms, -ms}, []int64{0, 0, -ms, -ms}},
		"a large step back":        {[]int64{0, -2000 * ms}, []int64{0, -2000 * ms}},
	} {
		e := epoch{c.given[0], c.given[0]}
		got := []int64{e.taken}
		for _, given := range c.given[1:] {
			e = e.next(given)
			got = append(got, e.taken)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
