package gecko

import (
	"io"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A profile is written in two steps. newProfile decides all that the metadata
// must say: processes, lanes, bands, colours and marker types. Then write streams
// the threads one by one, and last the tables that they filled.
type profile struct {
	config
	tree  *spantree.Tree
	whole spantree.Interval
	// zero is the whole millisecond that times count from, in Unix nanoseconds.
	zero int64

	tables     tables
	categories categories
	types      markerTypes
	processes  []*process
	places     []place // By span index.
	// threadNames has the traces that stand for threads.
	threadNames map[pcommon.TraceID]string
	bands       []band
	namedRows   map[namedRow]stringIndex
	samples     sampler
	openings    [256]rowOpening
}

// A place is where a span appears.
type place struct {
	stack      stackIndex // Under all its ancestors.
	localStack stackIndex // Under its nearest ancestors in the same process.
	process    int32
	lane       int32 // Within the process, or none.
	category   categoryIndex
}

func newProfile(tree *spantree.Tree, c config) *profile {
	p := &profile{
		config:      c,
		tree:        tree,
		whole:       tree.Interval(),
		categories:  newCategories(),
		types:       newMarkerTypes(tree),
		threadNames: findThreadNames(tree),
		namedRows:   map[namedRow]stringIndex{},
	}
	p.zero = p.whole.Start - p.whole.Start%1e6
	p.tables.strings.add("") // A label's template takes the index 0 for no value.
	p.placeSpans()
	for _, proc := range p.processes {
		p.assignLanes(proc)
		p.nameLanes(proc)
	}
	p.bands = p.newBands()
	p.drawLanes()
	p.samples = p.newSampler()
	return p
}

func (p *profile) placeSpans() {
	type look struct {
		name     string
		service  resourceIndex
		category categoryIndex
	}
	frames := map[look]frameIndex{}
	processOf := p.findProcesses()
	p.places = make([]place, p.tree.Len())
	for s := range p.tree.Spans() {
		at := place{
			stack:      none,
			localStack: none,
			lane:       none,
			process:    processOf[s.Resource().Index],
			category:   p.categories.of(s),
		}
		proc := p.processes[at.process]
		proc.spans = append(proc.spans, int32(s.Index()))
		if parent, ok := s.Parent(); ok {
			above := p.places[parent.Index()]
			at.stack = above.stack
			if above.process == at.process {
				at.localStack = above.localStack
			}
		}
		l := look{s.Name(), proc.resource, at.category}
		frame, ok := frames[l]
		if !ok {
			frame = p.tables.spanFrame(l.name, l.service, l.category)
			frames[l] = frame
		}
		at.stack = p.tables.stacks.add(stack{at.stack, frame})
		at.localStack = p.tables.stacks.add(stack{at.localStack, frame})
		p.places[s.Index()] = at
	}
}

func (p *profile) write(w io.Writer) error {
	o := &output{w: w}
	o.raw(`{"meta":`)
	threads := p.threads()
	o.meta(p.meta(threads))
	o.open(`,"libs":[],"pages":[],"threads":`)
	for i, t := range threads {
		if o.err != nil {
			break
		}
		o.next()
		p.writeThread(o, t, i)
	}
	o.close()
	o.raw(`,"counters":[`)
	if !p.aligned { // Traces that were moved were not in flight together.
		p.writeSpansInFlight(o)
	}
	o.raw(`],"shared":`)
	p.tables.write(o)
	o.raw("}\n")
	return o.flush()
}
