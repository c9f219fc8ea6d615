package gecko

import (
	"slices"
)

// maxSteps bounds the counter's detail. Past it, time is cut in slots that each
// keep their peak and their last value.
const maxSteps = 100_000

// A step is the number of spans in flight from a time on.
type step struct {
	time  int64
	spans int32
}

func (p *profile) spansInFlight() []step {
	starts, ends := make([]int64, 0, p.tree.Len()), make([]int64, 0, p.tree.Len())
	for s := range p.tree.Spans() {
		if ran := s.Interval(); ran.Start < ran.End && !s.IsPartOfParent() {
			starts, ends = append(starts, ran.Start-p.zero), append(ends, ran.End-p.zero)
		}
	}
	slices.Sort(starts)
	slices.Sort(ends)
	slot := int64(1)
	if len(starts)+len(ends) > p.maxSteps {
		slot += int64(p.whole.Duration()) / int64(p.maxSteps/2)
	}
	var steps []step
	for len(ends) > 0 {
		now := ends[0]
		if len(starts) > 0 {
			now = min(now, starts[0])
		}
		for len(starts) > 0 && starts[0] == now {
			starts = starts[1:]
		}
		for len(ends) > 0 && ends[0] == now {
			ends = ends[1:]
		}
		steps = appendStep(steps, step{now, int32(len(ends) - len(starts))}, slot)
	}
	return steps
}

// appendStep keeps at most two steps in a slot: its highest, and its last.
func appendStep(steps []step, next step, slot int64) []step {
	slotStart := next.time - next.time%slot
	if n := len(steps); n >= 2 && steps[n-2].time >= slotStart {
		if steps[n-1].spans > steps[n-2].spans {
			steps[n-2] = steps[n-1]
		}
		steps = steps[:n-1]
	}
	return append(steps, next)
}

// writeSpansInFlight writes the counter. The viewer adds up its samples and
// joins them with lines, so a step takes two.
func (p *profile) writeSpansInFlight(o *output) {
	steps := p.spansInFlight()
	if len(steps) == 0 {
		return
	}
	o.raw(`{"name":"Spans in flight","category":"Spans","description":"Spans that have started and not ended"`)
	o.raw(`,"pid":"` + overviewPID + `","mainThreadIndex":0`)
	o.raw(`,"display":{"graphType":"line-accumulated","unit":"","color":"purple"`)
	o.raw(`,"markerSchemaLocation":null,"sortWeight":50,"label":"Spans in flight"`)
	o.raw(`,"tooltipRows":[{"type":"value","source":"accumulated"`)
	o.raw(`,"format":{"unit":"number"},"label":"Spans in flight"}]}`)
	o.open(`,"samples":{"time":`)
	for _, s := range steps {
		for range 2 {
			o.next()
			o.millis(s.time)
		}
	}
	o.close()
	o.open(`,"count":`)
	var before int32
	for _, s := range steps {
		o.next()
		o.raw("0,")
		o.int(int64(s.spans - before))
		before = s.spans
	}
	o.close()
	endTable(o, 2*len(steps))
	o.raw("}")
}
