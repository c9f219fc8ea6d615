package gecko

import (
	"io"
	"strconv"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A profile is written in two steps. newProfile decides all that the metadata
// must say: processes, lanes, colours and marker types. Then write streams the
// threads one by one, and last the tables that they filled.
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
	samples    sampler
	openings   [256]rowOpening
}

// A place is where a span appears.
type place struct {
	stack      stackIndex // Under all its ancestors.
	localStack stackIndex // Under its nearest ancestors in the same process.
	process    int32
	lane       int32 // Within the process, or none.
	category   categoryIndex
}

// A process is a service instance.
type process struct {
	name    string
	service resourceIndex
	spans   []int32 // In the tree's order.
	lanes   []lane
}

func newProfile(tree *spantree.Tree, c config) *profile {
	p := &profile{
		config:     c,
		tree:       tree,
		whole:      tree.Interval(),
		categories: newCategories(),
		types:      newMarkerTypes(tree),
	}
	p.zero = p.whole.Start - p.whole.Start%1e6
	p.placeSpans()
	for _, proc := range p.processes {
		p.assignLanes(proc)
	}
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
		l := look{s.Name(), proc.service, at.category}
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

// instanceKeys are the resource attributes that tell instances of a service apart.
var instanceKeys = []string{
	string(semconv.ServiceNamespaceKey), string(semconv.ServiceInstanceIDKey), string(semconv.K8SPodNameKey),
	string(semconv.HostNameKey), string(semconv.ContainerIDKey), string(semconv.ProcessPIDKey),
}

// findProcesses returns each resource's process. Processes are in the order of
// their first spans, so that callers stand above those they call.
func (p *profile) findProcesses() []int32 {
	processOf, seen := make([]int32, len(p.tree.Resources())), make([]bool, len(p.tree.Resources()))
	var instances table[int32, string]
	for s := range p.tree.Spans() {
		r := s.Resource()
		if seen[r.Index] {
			continue
		}
		instance := []string{strconv.Quote(r.Service)}
		for _, key := range instanceKeys {
			v, _ := r.Attributes.Get(key)
			instance = append(instance, strconv.Quote(v.String()))
		}
		processOf[r.Index], seen[r.Index] = instances.add(strings.Join(instance, "")), true
		if len(instances.rows) > len(p.processes) {
			service := p.tables.resources.add(p.tables.strings.add(r.Service))
			p.processes = append(p.processes, &process{name: r.Service, service: service})
		}
	}
	return processOf
}

func (p *profile) write(w io.Writer) error {
	o := &output{w: w}
	o.raw(`{"meta":`)
	o.meta(p.meta())
	o.open(`,"libs":[],"pages":[],"threads":`)
	for i, t := range p.threads() {
		if o.err != nil {
			break
		}
		o.next()
		p.writeThread(o, t, i)
	}
	o.close()
	o.raw(`,"counters":[`)
	p.writeSpansInFlight(o)
	o.raw(`],"shared":`)
	p.tables.write(o)
	o.raw("}\n")
	return o.flush()
}
