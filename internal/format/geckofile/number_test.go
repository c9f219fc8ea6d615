package geckofile_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

func TestMillisAreExactAndShort(t *testing.T) {
	for nanos, want := range map[int64]string{
		0:             "0",
		1:             "0.000001",
		-1:            "-0.000001",
		1_500_000:     "1.5",
		9_999_999:     "9.999999",
		10_000_000:    "10",
		100_020_300:   "100.0203",
		math.MaxInt64: "9223372036854.775807",
		math.MinInt64: "-9223372036854.775808",
	} {
		if got := string(geckofile.AppendMillis([]byte("0,"), nanos)); got != "0,"+want {
			t.Errorf("%d ns: got %s, want 0,%s", nanos, got, want)
		}
	}
}

func TestNanosSurviveAsMillisInADouble(t *testing.T) {
	all := []int64{geckofile.MaxExactNanos, -geckofile.MaxExactNanos}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		all = append(all, random.Int64N(geckofile.MaxExactNanos)>>random.IntN(50))
	}
	for _, want := range all {
		millis, err := strconv.ParseFloat(string(geckofile.AppendMillis(nil, want)), 64)
		if got := geckofile.Nanos(millis); got != want || err != nil {
			t.Fatalf("%d ns read back as %d (%v)", want, got, err)
		}
	}
}
