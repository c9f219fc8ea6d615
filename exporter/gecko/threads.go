package gecko

import (
	"iter"
	"slices"
	"strconv"
)

// A thread is one track of the viewer.
type thread struct {
	name        string
	processName string
	pid         string
	rank        int  // Its place in its process.
	hidden      bool // Only the tracks menu has it at first.
	markers     iter.Seq[drawing]
	// note, if set, is the text of one more marker, which says where the missing ones are.
	note   string
	sample func() // Fills the profile's sampler.
}

const (
	// overviewPID is the process of the threads that span all services. The viewer does not print it.
	overviewPID  = "0"
	overviewName = "All services"

	partialNote = "This track lacks some markers, to keep the profile small. For all, select the track All spans"
)

// threads lists first those that the viewer shows at first. When it saves a copy
// without the hidden ones it does not renumber initialVisibleThreads, and it
// cannot open a profile in which one of those numbers is past the end.
func (p *profile) threads() []thread {
	threads := []thread{p.allSpansThread(), p.criticalPathThread()}
	var hidden []thread
	for _, proc := range p.processes {
		for rank := range proc.lanes {
			if t := p.laneThread(proc, rank); t.hidden {
				hidden = append(hidden, t)
			} else {
				threads = append(threads, t)
			}
		}
	}
	return append(threads, hidden...)
}

// allSpansThread is the thread that the viewer opens on.
func (p *profile) allSpansThread() thread {
	return thread{
		name: "All spans", processName: overviewName, pid: overviewPID,
		markers: p.drawAll(), sample: p.sampleSelfTime,
	}
}

func (p *profile) criticalPathThread() thread {
	markers, complete := p.drawCriticalPaths()
	t := thread{
		name: "Critical path", processName: overviewName, pid: overviewPID, rank: 1,
		markers: slices.Values(markers), sample: p.sampleCriticalPath,
	}
	if !complete {
		t.note = partialNote
	}
	return t
}

func (p *profile) laneThread(proc *process, rank int) thread {
	l := proc.lanes[rank]
	isRealThread := l.name != "" && !l.owner.IsEmpty()
	visible := visibleLanes
	if p.aligned {
		visible = 1 // Traces that were moved fill lanes that the service never needed.
	}
	t := thread{
		name: proc.label, processName: proc.name, pid: proc.pid, rank: rank,
		hidden:  rank >= visible && !isRealThread,
		markers: slices.Values(l.markers),
		sample:  func() { p.sampleLane(proc, l) },
	}
	switch {
	case l.name != "" && rank == 0:
		t.name += " · " + l.name
	case l.name != "":
		t.name = l.name
	case rank > 0:
		t.name = proc.service + " #" + strconv.Itoa(rank+1)
	}
	if proc.repeated < len(proc.spans) {
		t.note = partialNote + ", and search for service:" + proc.service
	}
	return t
}

func (p *profile) writeThread(o *output, t thread, index int) {
	o.raw(`{"name":`)
	o.text(t.name)
	o.raw(`,"processName":`)
	o.text(t.processName)
	o.raw(`,"pid":`)
	o.text(t.pid)
	o.raw(`,"tid":` + strconv.Itoa(index+1))
	o.raw(`,"isMainThread":` + strconv.FormatBool(t.rank == 0))
	o.raw(`,"processType":"default","processStartupTime":0,"processShutdownTime":null`)
	o.raw(`,"registerTime":0,"unregisterTime":null,"pausedRanges":[],"samples":`)
	t.sample()
	p.samples.write(o)
	o.raw(`,"markers":`)
	(&markerWriter{profile: p, output: o}).write(t)
	o.raw("}")
}
