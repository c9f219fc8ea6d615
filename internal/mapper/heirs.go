package mapper

// bequeath gives the children of a dropped interval to its parent.
func (e *engine) bequeath(dropped, parent spanRef) {
	if !dropped.id.IsValid() {
		return
	}
	if parent = e.heir(parent); parent == dropped {
		parent = spanRef{}
	}
	e.heirs.put(dropped, parent)
	if len(e.under(dropped)) > 0 {
		e.bereft = append(e.bereft, [2]spanRef{dropped, parent})
	}
}

// heir returns the nearest of a span and its ancestors that was not dropped.
func (e *engine) heir(span spanRef) spanRef {
	var path []spanRef
	// Reused ids can form a cycle, which no path without one is as long as.
	for range len(e.heirs.young) + len(e.heirs.old) {
		next, dropped := e.heirs.get(span)
		if !dropped {
			break
		}
		path, span = append(path, span), next
	}
	for i := 0; i < len(path)-1; i++ {
		e.heirs.put(path[i], span)
	}
	return span
}

// moveBereft moves what was recorded under dropped intervals to their heirs.
func (e *engine) moveBereft() {
	for _, pair := range e.bereft {
		heir := e.heir(pair[1])
		for _, l := range e.under(pair[0]) {
			e.move(l, heir)
		}
	}
	e.bereft = e.bereft[:0]
}

// move puts a lane's records under another span, and returns their new lane.
func (e *engine) move(from *lane, parent spanRef) *lane {
	to := e.laneFor(laneKey{parent, from.process, from.thread}, from.origin)
	to.first, to.last = min(to.first, from.first), max(to.last, from.last)
	records := from.records
	from.records, from.next = nil, forever
	for _, r := range records {
		if r.ties != nil {
			r.ties.lane = to
		}
		to.insert(r)
	}
	return to
}
