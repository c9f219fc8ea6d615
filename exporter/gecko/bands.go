package gecko

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

const (
	maxBands = geckofile.MaxBands
	// maxRepeated is how many spans and events, in all, may have more than one marker.
	maxRepeated = 10_000
)

// A band is the part of the Marker Chart that shows one trace.
//
// The chart sorts markers by category and then by name, and fills the rows of one
// name by time alone, which can put a child above its parent. So a band is a
// category, and its markers have numbered names that sort as its rows should.
type band struct {
	trace    spantree.Trace
	number   int // From 1.
	category markerCategory
	// repeated says that the trace is small enough to be written several times: as a
	// waterfall for the chart, with its real names for the Marker Table, and on the
	// other threads. A larger trace is written once, with a row for each depth and name.
	repeated bool
}

func (p *profile) newBands() []band {
	traces := leadingTraces(p.tree.Traces())
	bands := make([]band, len(traces))
	room := p.maxRepeated
	for i, trace := range traces {
		bands[i] = band{trace: trace, number: i + 1}
		bands[i].category = p.categories.addHeading(bands[i].heading(p.aligned))
		if markers := countMarkers(trace); markers <= room {
			bands[i].repeated = true
			room -= markers
		}
	}
	return bands
}

func countMarkers(trace spantree.Trace) int {
	n := trace.Len()
	if n > maxRepeated {
		return n // That is too many already.
	}
	for s := range trace.Spans() {
		for range s.Events() {
			n++
		}
	}
	return n
}

// leadingTraces returns the traces that get bands, in order. The slowest and the
// failed take turns, so that neither crowds out the other.
func leadingTraces(traces []spantree.Trace) []spantree.Trace {
	queues := [2][]spantree.Trace{
		slowest(traces, func(spantree.Trace) bool { return true }),
		slowest(traces, spantree.Trace.Failed),
	}
	var leading []spantree.Trace
	taken := func(t spantree.Trace) bool { return slices.Contains(leading, t) }
	for turn := 0; len(leading) < min(len(traces), maxBands); turn = 1 - turn {
		queues[turn] = slices.DeleteFunc(queues[turn], taken)
		if len(queues[turn]) > 0 {
			leading = append(leading, queues[turn][0])
		}
	}
	return leading
}

// slowest returns the first [maxBands] of the wanted traces in the order of
// [spantree.BySlowness], without sorting them all.
func slowest(traces []spantree.Trace, wanted func(spantree.Trace) bool) []spantree.Trace {
	var kept []spantree.Trace
	tooFast := time.Duration(-1)
	for _, t := range traces {
		if t.Duration() <= tooFast || !wanted(t) {
			continue
		}
		kept = append(kept, t)
		if len(kept) < 4*maxBands {
			continue
		}
		kept = spantree.BySlowness(kept)[:maxBands]
		if last := kept[maxBands-1]; !isTrack(last) {
			tooFast = last.Duration()
		}
	}
	return spantree.BySlowness(kept)[:min(len(kept), maxBands)]
}

// isTrack reports whether a trace stands for a thread or a track, and is no request.
func isTrack(t spantree.Trace) bool { return spantree.CountTracks([]spantree.Trace{t}) == 1 }

// heading returns the line above the band.
func (b *band) heading(aligned bool) string {
	parts := []string{fmt.Sprintf("%02d. %s %s", b.number, brief(b.trace.Duration()), b.trace.Root().Name())}
	if b.trace.Failed() {
		parts = append(parts, "failed")
	}
	if b.trace.Root().Flag(marker.KeyUnfinished) {
		parts = append(parts, "unfinished")
	}
	parts = append(parts, spantree.HexID(b.trace.ID()))
	if aligned {
		start := time.Unix(0, b.trace.Interval().Start).Add(-b.trace.Moved())
		parts = append(parts, start.UTC().Format("2006-01-02 15:04:05.000 MST"))
	}
	return strings.Join(parts, " · ")
}

// rowNames names the rows of a waterfall. The first has the band's label. The others
// have numbers, and the name of their spans if those have only one.
func (b *band) rowNames(rows map[spantree.Span]int) []string {
	spanNames := map[int]string{} // By row. Empty where they differ.
	for s, row := range rows {
		if name, ok := spanNames[row]; ok && name != s.Name() {
			spanNames[row] = ""
		} else {
			spanNames[row] = s.Name()
		}
	}
	names := make([]string, len(spanNames))
	digits := len(strconv.Itoa(len(names)))
	for row := range names {
		names[row] = strings.TrimSpace(fmt.Sprintf("%d.%0*d %s", b.number, digits, row+1, spanNames[row]))
	}
	id := spantree.HexID(b.trace.ID())
	names[0] = fmt.Sprintf("%d. %s %.8s %s", b.number, brief(b.trace.Duration()), id, b.trace.Root().Name())
	return names
}

// eventsName names the row of a band's events, which sorts after its spans.
func (b *band) eventsName() string { return strconv.Itoa(b.number) + ".events" }

// brief rounds a duration to three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
