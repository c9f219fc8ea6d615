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

// periodAt returns the period that was set last before a time, or else first.
func (vm *jvm) periodAt(unixNano int64) time.Duration {
	if len(vm.periods) == 0 {
		return usualPeriod
	}
	later := sort.Search(len(vm.periods), func(i int) bool { return vm.periods[i].since > unixNano })
	return vm.periods[max(later-1, 0)].length
}

// weigh gives the sample at an offset of the file its period. A thread that had its turn only every
// few periods gets those too.
func (d *decoder) weigh(sample *marker.Marker, offset int) {
	if len(d.jvm.periods) == 0 {
		d.noteOnce("the recording lacks the jdk.ActiveSetting for its samples' period; took " + usualPeriod.String())
	}
	weight := d.jvm.periodAt(sample.Start)
	switch busy, isInFullRound := d.jvm.busyThreads[offset]; {
	case busy > samplesPerRound:
		weight = weight * time.Duration(busy) / samplesPerRound
		d.noteOnce("the JVM samples at most 5 threads in a period, and at times more were busy; " +
			"the weights of those samples are estimated")
	case isInFullRound && busy == notKnown:
		d.noteOnce("the JVM samples at most 5 threads in a period, and at times was at that limit, " +
			"too briefly to tell how many were busy; each of those samples weighs one period")
	}
	sample.Fields = append(sample.Fields,
		attribute.Int64(marker.KeySampleWeight, int64(weight)), attribute.Int64(marker.KeySampleCount, 1))
}
