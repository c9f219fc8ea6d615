package gecko

import (
	"strconv"
)

// A thread is one track of the viewer. The first thread of a process holds all
// its markers, so that they form one waterfall.
type thread struct {
	name        string
	processName string
	pid         int
	rank        int     // Its place in its process.
	markers     []int32 // Indexes of spans.
	sample      func()  // Fills the profile's sampler.
}

// overviewPID is the process of the threads that span all services.
const overviewPID = 0

// threads lists first those that the viewer shows at first. When it saves a copy
// without the hidden ones it does not renumber initialVisibleThreads, and it
// cannot open a profile in which one of those numbers is past the end.
func (p *profile) threads() []thread {
	var hidden []thread
	threads := []thread{
		{name: "All spans", processName: "All services", pid: overviewPID, sample: p.sampleSelfTime},
		{name: "Critical path", processName: "All services", pid: overviewPID, rank: 1, sample: p.sampleCriticalPath},
	}
	for i, proc := range p.processes {
		for rank, l := range proc.lanes {
			t := thread{
				name:        proc.name,
				processName: proc.name,
				pid:         overviewPID + 1 + i,
				rank:        rank,
				sample:      func() { p.sampleLane(proc, l) },
			}
			if rank == 0 {
				t.markers = proc.spans
			} else {
				t.name += " #" + strconv.Itoa(rank+1)
			}
			if rank < visibleLanes {
				threads = append(threads, t)
			} else {
				hidden = append(hidden, t)
			}
		}
	}
	return append(threads, hidden...)
}

func (p *profile) sampleSelfTime() {
	for s := range p.tree.Spans() {
		for segment := range s.SelfSegmentsWithin(s.Interval()) {
			p.samples.add(segment, p.places[s.Index()].stack)
		}
	}
}

func (p *profile) sampleCriticalPath() {
	for s := range p.tree.Spans() {
		for segment := range s.CriticalSegments() {
			p.samples.add(segment, p.places[s.Index()].stack)
		}
	}
}

func (p *profile) writeThread(o *output, t thread, index int) {
	o.raw(`{"name":`)
	o.text(t.name)
	o.raw(`,"processName":`)
	o.text(t.processName)
	o.raw(`,"pid":"` + strconv.Itoa(t.pid) + `","tid":` + strconv.Itoa(index+1))
	o.raw(`,"isMainThread":` + strconv.FormatBool(t.rank == 0))
	o.raw(`,"showMarkersInTimeline":` + strconv.FormatBool(len(t.markers) > 0))
	o.raw(`,"processType":"default","processStartupTime":0,"processShutdownTime":null`)
	o.raw(`,"registerTime":0,"unregisterTime":null,"pausedRanges":[],"samples":`)
	t.sample()
	p.samples.write(o)
	o.raw(`,"markers":`)
	(&markerWriter{profile: p, output: o}).write(t.markers)
	o.raw("}")
}
