package jfr

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// typeSample is the event for a thread that was seen running Java code. It gets a weight, which
// makes it a sample. Those of native methods get none, since most are of threads that wait.
const typeSample = "jdk.ExecutionSample"

// usualPeriod is that of the JDK's default settings.
const usualPeriod = 20 * time.Millisecond

var sampleFields = []marker.Field{
	{Key: marker.KeySampleWeight, Label: "CPU time", Format: marker.FormatDuration, InLabel: true},
	{Key: marker.KeySampleCount, Label: "Samples", Format: marker.FormatInteger},
}

// A period is how often threads were sampled, from some time on.
type period struct {
	since  int64
	length time.Duration
}

// learnPeriod reads a jdk.ActiveSetting, whose value is such as "20 ms".
func (l *lesson) learnPeriod(e *event) {
	of := l.types.classes[uint64(e.integer("id"))]
	if of == nil || of.name != typeSample || e.text("name") != "period" {
		return
	}
	length, err := time.ParseDuration(strings.ReplaceAll(e.text("value"), " ", ""))
	if err == nil && length > 0 {
		l.periods = append(l.periods, period{e.Start, length})
	}
}

func (vm *jvm) sortPeriods() {
	slices.SortStableFunc(vm.periods, func(a, b period) int { return cmp.Compare(a.since, b.since) })
}

// samplesPerRound is how many threads the JVM samples in one period, at most. It does not record
// which others were busy.
const samplesPerRound = 5

// A round is the samples of one period, which are taken in quick succession.
type round struct {
	start   int64
	samples int
}

// add counts a sample, and returns the size of its round so far.
func (r *round) add(at int64, period time.Duration) int {
	if at < r.start || at-r.start > int64(period/2) {
		*r = round{start: at}
	}
	r.samples++
	return r.samples
}

// weigh gives a sample the period that was set last before it, or else first.
func (d *decoder) weigh(sample *marker.Marker) {
	weight, periods := usualPeriod, d.jvm.periods
	if len(periods) == 0 {
		d.noteOnce("the recording lacks the jdk.ActiveSetting for its samples' period; took " + usualPeriod.String())
	} else {
		later := sort.Search(len(periods), func(i int) bool { return periods[i].since > sample.Start })
		weight = periods[max(later-1, 0)].length
	}
	if d.round.add(sample.Start, weight) == samplesPerRound {
		d.noteOnce("the JVM samples at most 5 threads in a period, and at times as many were busy; " +
			"methods may have run for longer than their samples say")
	}
	sample.Fields = append(sample.Fields,
		attribute.Int64(marker.KeySampleWeight, int64(weight)), attribute.Int64(marker.KeySampleCount, 1))
}
