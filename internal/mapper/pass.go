package mapper

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// A passage gives passing ordinary spans their events: the instants that were
// recorded under them, and in no interval. It looks at the held markers and at
// those that arrive with the spans, which are not held yet.
type passage struct {
	*engine
	// arrivals maps a span to the arriving markers under it.
	arrivals map[spanRef][]*record
	// ends maps an arriving or held start to the end that arrivals give it.
	ends map[*record]int64
	// taken are the instants that have become events. They are in no lane.
	taken []*record
}

// takeEvents removes and returns the events of a span, in order of time.
func (p *passage) takeEvents(span spanRef) []*record {
	held, arriving := p.under(span), p.arrivals[span]
	if len(held) == 0 && len(arriving) == 0 {
		return nil
	}
	from := len(p.taken)
	var groups map[laneKey][]*record
	if len(arriving) > 0 {
		groups = map[laneKey][]*record{}
		for _, r := range arriving {
			groups[r.ties.lane.laneKey] = append(groups[r.ties.lane.laneKey], r)
		}
	}
	for _, l := range held {
		before := len(p.taken)
		p.takeLoose(l.records, groups[l.laneKey])
		delete(groups, l.laneKey)
		if len(p.taken) > before {
			l.records = slices.DeleteFunc(l.records, func(r *record) bool { return r.is(done) })
		}
	}
	for _, group := range groups {
		p.takeLoose(nil, group)
	}
	events := p.taken[from:]
	slices.SortFunc(events, outerFirst)
	// What does not fit goes on carriers in due course.
	fit := eventsThatFit(events)
	p.giveBack(events[fit:])
	p.taken = p.taken[:from+fit]
	return events[:fit]
}

// takeLoose takes the instants of one lane that no interval contains. It nests
// stand-ins, since an open start is to have the end that it would get now.
func (p *passage) takeLoose(held, arriving []*record) {
	isInstant := func(r *record) bool { return r.phase == marker.Instant }
	if !slices.ContainsFunc(held, isInstant) && !slices.ContainsFunc(arriving, isInstant) {
		return
	}
	all := slices.Concat(held, arriving)
	standIns, order := make([]record, len(all)), make([]*record, 0, len(all))
	for i, r := range all {
		standIns[i] = *r
		if r.is(done) {
			continue
		}
		if r.phase == marker.Start {
			standIns[i].end = p.endOf(r)
		}
		order = append(order, &standIns[i])
	}
	p.stairs.nest(order)
	for i, r := range all {
		if isInstant(r) && !r.is(done) && standIns[i].parent == nil {
			r.flags |= done
			p.taken = append(p.taken, r)
		}
	}
}

func (p *passage) endOf(start *record) int64 {
	if end, ok := p.ends[start]; ok {
		return end
	}
	if t := start.ties.track; t != nil && t.hasMate(start) {
		return start.ties.mate.end
	}
	return forever
}

// giveBack undoes the taking of instants.
func (e *engine) giveBack(instants []*record) {
	for _, r := range instants {
		r.flags &^= done
		if l := r.ties.lane; !r.is(unheld) {
			r.ties.lane = e.laneFor(l.laneKey, l.origin)
			r.ties.lane.insert(r)
		}
	}
}

// settle books that the instants taken are events now.
func (p *passage) settle() {
	for _, r := range p.taken {
		p.stats.Events++
		if !r.is(unheld) {
			p.release(r)
		}
	}
}

// addEvents gives the spans of td their events, and adds the events' schemas.
func (p *passage) addEvents(td ptrace.Traces) {
	var out renderer
	for _, rs := range td.ResourceSpans().All() {
		var schemas []*scope
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				for _, r := range p.takeEvents(refOf(span)) {
					out.event(span, r, p.resolveLinks(r.links()))
					if s := r.content.shape.scope; s.schema != nil && !slices.Contains(schemas, s) {
						schemas = append(schemas, s)
					}
				}
			}
		}
		for _, s := range schemas {
			s.appendTo(rs)
		}
	}
}
