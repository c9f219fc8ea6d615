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

// samplesPerRound is how many threads the JVM samples in one period, at most.
const samplesPerRound = 5

// A sampler follows the JVM's. In each period that takes a round of samples, in quick succession.
// It goes through the threads in the order of their making, and on from there in the next round.
// So while its rounds are full, one sweep through all threads has a sample of each busy one.
type sampler struct {
	roundStart, lastThread int64
	// These count samples.
	inRound, inSweep int
	inLastSweeps     [2]int
}

// add takes a sample, and returns how many threads were busy, or else too few.
func (s *sampler) add(at, thread int64, period time.Duration) (busy int) {
	if sinceStart := time.Duration(at - s.roundStart); sinceStart < 0 || sinceStart > period/2 {
		if s.inRound < samplesPerRound || sinceStart > 2*period { // The last round had time for all.
			*s = sampler{}
		}
		s.roundStart, s.inRound = at, 0
	}
	if thread <= s.lastThread {
		s.inLastSweeps, s.inSweep = [2]int{s.inLastSweeps[1], s.inSweep}, 0
	}
	s.lastThread = thread
	s.inRound++
	s.inSweep++
	// One sweep alone can be long because new threads keep coming.
	return min(s.inLastSweeps[0], s.inLastSweeps[1])
}

// weigh gives a sample the period that was set last before it, or else first. A thread
// that had its turn only every few periods gets those too.
func (d *decoder) weigh(sample *marker.Marker) {
	weight, periods := usualPeriod, d.jvm.periods
	if len(periods) == 0 {
		d.noteOnce("the recording lacks the jdk.ActiveSetting for its samples' period; took " + usualPeriod.String())
	} else {
		later := sort.Search(len(periods), func(i int) bool { return periods[i].since > sample.Start })
		weight = periods[max(later-1, 0)].length
	}
	if busy := d.sampler.add(sample.Start, sample.Thread.ID, weight); busy > samplesPerRound {
		weight = weight * time.Duration(busy) / samplesPerRound
	}
	if d.sampler.inRound == samplesPerRound {
		d.noteOnce("the JVM samples at most 5 threads in a period, and at times as many were busy; " +
			"the weights of those samples are estimated where they can be, and may be too low")
	}
	sample.Fields = append(sample.Fields,
		attribute.Int64(marker.KeySampleWeight, int64(weight)), attribute.Int64(marker.KeySampleCount, 1))
}
