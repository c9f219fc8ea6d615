package mapper

import (
	"cmp"
	"sort"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/marker"
)

// pair makes intervals of the starts and ends that have waited long enough.
func (e *engine) pair(due dueNumbers) {
	n := sort.Search(len(e.pairGroups), func(i int) bool { return e.pairGroups[i].madeAt > due.markers })
	e.pairGroups = deleteAmongFirst(e.pairGroups, n, func(p *pairGroup) bool {
		if p.oldestEnd > due.markers && p.oldestStart > due.openStarts {
			e.leftByLastFlush++
			return false
		}
		p.match()
		for _, half := range p.halves {
			e.pairHalf(half, due)
		}
		p.removePaired()
		e.leftByLastFlush += len(p.halves)
		if len(p.halves) > 0 {
			return false
		}
		e.removePairGroup(p)
		e.stats.Held.Bytes -= pairGroupSize
		return true
	})
}

func (e *engine) pairHalf(half *node, due dueNumbers) {
	mate := half.relations.mate
	isOverdueStart := half.phase == marker.Start && half.number <= due.openStarts
	switch {
	case !half.isHalf() || half.isLeaving():
		// Its mate came first in the group.
	case half.phase == marker.Start && mate != nil && (mate.number <= due.markers || isOverdueStart):
		e.join(half, mate)
	case isOverdueStart:
		e.giveUpStart(half)
	case half.phase == marker.End && mate == nil && half.number <= due.loneEnds:
		e.giveUpEnd(half)
	}
}

// join makes a start the interval that it forms with an end.
func (e *engine) join(start, end *node) {
	e.stats.Paired++
	start.end = end.end
	start.number = max(start.number, end.number)

	joined, added := start.relations, end.relations
	joined.firstNumber = min(joined.firstNumber, end.number)
	joined.group.lastTime = max(joined.group.lastTime, end.end)
	joined.delivered = joined.delivered && added.delivered
	if added.rare != nil {
		rare := joined.ensureRare()
		rare.links = append(rare.links, added.rare.links...)
		rare.extras = rare.extras.plus(added.rare.extras)
	}
	joined.size += added.size
	added.size = 0

	added.group.waitingEnds--
	e.release(end)
	e.complete(start, end.content)
}

// giveUpStart makes an interval of a start whose end has not come.
func (e *engine) giveUpStart(start *node) {
	e.stats.Unfinished++
	e.stats.Held.OpenIntervals--
	e.complete(start, nil)
}

// giveUpEnd makes an interval of an end whose start has not come.
func (e *engine) giveUpEnd(end *node) {
	e.stats.StartUnknown++
	e.stats.Held.OpenIntervals++
	r := end.relations
	r.group.waitingEnds--
	r.group.insert(end)
	if kept := e.nearestKept(r.group.parent); kept != r.group.parent {
		// The parent was dropped while the end waited outside the group.
		e.toReparent = append(e.toReparent, droppedInterval{r.group.parent, kept})
	}
	// The start may have been written as unfinished, with the id that this end has too.
	r.self.id = end.content.shape.digest.WithSpan(end.id()).SpanID()
	e.complete(end, nil)
}

// complete makes a half an interval, and runs the rules on it. end is the content
// of a start's end, and nil for a half that was given up.
func (e *engine) complete(n *node, end *content) {
	n.phase = marker.Interval
	n.relations.mate, n.relations.pairGroup = nil, nil
	n.relations.group.dueBy(n.number)
	if end == nil && n.relations.delivered {
		e.stats.Delivered++
		e.drop(n)
		return
	}

	d, c := &e.draft, n.content
	d.reset(c.shape, c.Traits)
	duration := rules.UnknownDuration
	if end != nil {
		duration = time.Duration(n.end - n.start)
		e.mergeIntoDraft(end.traits)
	}
	if !e.isFile && d.Plan.Empty() && (end == nil || end.shape == c.shape) {
		// No rule needs the fields, so they stay packed.
		c.traits = d.sharedTraits()
		if end != nil {
			c.appendPacked(end)
		}
		return
	}

	d.Fields = c.appendFields(d.Fields)
	if end != nil && !c.hasFieldsOf(end) {
		d.Fields = end.appendFields(d.Fields)
	}
	verdict := d.Apply(duration)
	verdict.Dropped = verdict.Dropped && n.relations.promise != getsWritten
	e.countVerdict(verdict)
	switch {
	case verdict.Dropped:
		e.drop(n)
	case e.isFile:
		n.content = e.sharedContent()
	default:
		e.storeDraft(n.content)
	}
}

// drop lets go of a held interval. Its children go to its parent.
func (e *engine) drop(n *node) {
	if e.unregisterID(n) {
		e.noteDropped(n.relations.self, n.relations.group.parent)
	}
	e.release(n)
	if e.log == nil {
		return
	}
	e.log.After.Dropped = append(e.log.After.Dropped, n.number)
	if n.relations.firstNumber != n.number {
		e.log.After.Dropped = append(e.log.After.Dropped, n.relations.firstNumber)
	}
}

// hasFieldsOf reports whether an end only repeats its start's fields.
func (c *content) hasFieldsOf(end *content) bool {
	return end.shape == c.shape && end.packed == c.packed
}

// appendPacked adds the fields of an end of the same shape. They go last, where they win.
func (c *content) appendPacked(end *content) {
	if !c.hasFieldsOf(end) {
		c.packed += end.packed
	}
	c.size += end.size
}

// mergeIntoDraft adds an end's traits to the draft of its start. The end's status
// wins, and the end supplies what the start lacks.
func (e *engine) mergeIntoDraft(end *traits) {
	d := &e.draft
	d.Stack = cmp.Or(d.Stack, end.Stack)
	d.Window = cmp.Or(d.Window, end.Window)
	if end.Status != tracepb.Status_STATUS_CODE_UNSET {
		d.Status, d.StatusMessage = end.Status, end.StatusMessage
	}
	if d.shape == end.shape {
		return
	}
	key := shapeKey{d.Plan.Labels, d.shape.inputScope}
	endLabels := end.shape.plan.Labels
	if key.Type == "" && endLabels.Type != "" {
		key.Type, key.scope = endLabels.Type, end.shape.inputScope
	}
	if key.Category == "" {
		key.Category = endLabels.Category
		key.Subcategory = cmp.Or(key.Subcategory, endLabels.Subcategory)
	}
	d.setShape(e.shapes.get(key))
}
