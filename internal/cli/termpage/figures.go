package termpage

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/termtext"
)

// durationUnits are the units above the nanosecond, the smallest first.
var durationUnits = []struct {
	name string
	size time.Duration
}{
	{"µs", time.Microsecond},
	{"ms", time.Millisecond},
	{"s", time.Second},
	{"min", time.Minute},
	{"h", time.Hour},
	{"d", 24 * time.Hour},
}

// Duration returns d to three digits, such as 1.50ms or 12.3s.
func Duration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	if d < time.Microsecond {
		return strconv.FormatInt(int64(d), 10) + "ns"
	}
	var n float64
	var unit string
	for _, u := range durationUnits {
		n = float64(d) / float64(u.size)
		unit = u.name
		if n < 999.5 {
			break
		}
	}
	decimals := 0
	if n < 9.995 {
		decimals = 2
	} else if n < 99.95 {
		decimals = 1
	}
	return strconv.FormatFloat(n, 'f', decimals, 64) + unit
}

var roundFigures = strings.NewReplacer(".00", "", ".0m", "m", ".0s", "s", ".0µ", "µ")

// RoundDuration is [Duration] for a round time on an axis, such as 2ms.
func RoundDuration(d time.Duration) string { return roundFigures.Replace(Duration(d)) }

// Offset returns a distance in time with its sign, such as +1.50ms.
func Offset(d time.Duration) string {
	if d < 0 {
		return "-" + Duration(-d)
	}
	return "+" + Duration(d)
}

// Shift words the least and the most that was added to some times, such as "200ms earlier".
func Shift(least, most time.Duration) string {
	direction := " later"
	switch {
	case least < 0 && most > 0:
		return "from " + Duration(-least) + " earlier to " + Duration(most) + " later"
	case least < 0:
		least, most, direction = -most, -least, " earlier"
	}
	if Duration(least) == Duration(most) {
		return Duration(most) + direction
	}
	return Duration(least) + " to " + Duration(most) + direction
}

// WorthTelling reports whether the work after a trace's root is more than a span that
// ended a moment late: whether it lasts a hundredth of the trace's time.
func WorthTelling(afterRoot, trace time.Duration) bool {
	return afterRoot > 0 && afterRoot >= trace/100
}

// Percent returns a share of one as a percentage. Only zero is shown as 0%.
func Percent(share float64) string {
	switch {
	case share == 0:
		return "0%"
	case share < 0.0005:
		return "<0.1%"
	case share >= 0.9995:
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// Share returns part as a share of whole, or zero if there is no whole.
func Share[N int | time.Duration](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// Traces counts traces and tracks, such as "200 traces and 2 tracks".
func Traces(traces, tracks int) string {
	switch {
	case tracks == 0:
		return termtext.Count(traces, "trace")
	case traces == 0:
		return termtext.Count(tracks, "track")
	}
	return termtext.Count(traces, "trace") + " and " + termtext.Count(tracks, "track")
}

// bar draws a share of width cells, to an eighth of a cell.
func bar(share float64, width int) string {
	eighths := int(math.Round(min(share, 1) * float64(8*width)))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
