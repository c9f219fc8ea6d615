package gecko

import (
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// findThreadNames returns the names of the traces that each stand for a thread of a program.
func findThreadNames(tree *spantree.Tree) map[pcommon.TraceID]string {
	names := map[pcommon.TraceID]string{}
	if !tree.HasKey(marker.KeySynthetic) {
		return names
	}
	for _, t := range tree.Traces() {
		if name := threadName(t.Root()); name != "" && isTrack(t) {
			names[t.ID()] = name
		}
	}
	return names
}

func threadName(s spantree.Span) string {
	v, _ := s.Attributes().Get(marker.KeyThreadName)
	return v.Str()
}

// nameLanes names each lane whose spans all ran on threads of one name. A name that
// comes again gets a number.
func (p *profile) nameLanes(proc *process) {
	counts := map[string]int{}
	for i := range proc.lanes {
		l := &proc.lanes[i]
		if len(l.spans) == 0 {
			continue
		}
		name := p.threadOf(l.spans[0])
		if name == "" || slices.ContainsFunc(l.spans, func(span int32) bool { return p.threadOf(span) != name }) {
			continue
		}
		l.name = name
		counts[name]++
		if counts[name] > 1 {
			l.name += " #" + strconv.Itoa(counts[name])
		}
	}
}

// threadOf returns the name of the thread that a span ran on, or nothing.
func (p *profile) threadOf(span int32) string {
	s := p.tree.Span(int(span))
	if name, ok := p.threadNames[s.TraceID()]; ok {
		return name
	}
	return threadName(s)
}
