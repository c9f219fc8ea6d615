package gecko

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

const (
	// indent is a thin space. It sorts after Latin letters, so deeper spans get lower rows.
	indent    = "\u2009"
	maxIndent = 16
	// maxDepth is the depth from which a large band's spans share their rows.
	maxDepth = 999
	// maxNamedRows bounds the rows of the chart that are named after spans and events.
	// The viewer's chart fails at about 100,000 names.
	maxNamedRows = 20_000
	// moreNames stands for the names past maxNamedRows.
	moreNames = "(see Details)"
)

// A namedRow is a row of the chart that holds the spans or events of one name.
type namedRow struct {
	band  *band // Nil outside the bands.
	depth int   // Or eventDepth.
	name  string
}

const eventDepth = -1

// spanName returns the name of a span's marker.
func (p *profile) spanName(d drawing) stringIndex {
	switch d.style {
	case inWaterfall:
		return p.tables.strings.add(d.row)
	case inTable:
		return p.tables.strings.add(harmless(d.span.Name()))
	case byDepth:
		return p.rowName(namedRow{d.band, min(d.span.Depth(), maxDepth), d.span.Name()})
	default:
		return p.rowName(namedRow{nil, min(d.span.Depth(), maxIndent), d.span.Name()})
	}
}

// eventName returns the name of an event's marker.
func (p *profile) eventName(d drawing, e spantree.Event) stringIndex {
	switch d.style {
	case inWaterfall:
		return p.tables.strings.add(d.band.eventsName())
	case inTable:
		return p.tables.strings.add(harmless(e.Name))
	default:
		return p.rowName(namedRow{d.band, eventDepth, e.Name})
	}
}

// graphName returns the name of a graph's point, which becomes the track's. The
// points of all processes are on one thread, where only names keep them apart.
func (p *profile) graphName(s spantree.Span, name string) stringIndex {
	if len(p.processes) > 1 {
		name += " · " + p.processOf(s).name
	}
	return p.tables.strings.add(harmless(name))
}

func (p *profile) rowName(row namedRow) stringIndex {
	index, ok := p.namedRows[row]
	if !ok && len(p.namedRows) >= maxNamedRows {
		row.name = moreNames
		index, ok = p.namedRows[row]
	}
	if !ok {
		index = p.tables.strings.add(row.String())
		p.namedRows[row] = index
	}
	return index
}

func (r namedRow) String() string {
	switch {
	case r.band == nil:
		return strings.Repeat(indent, max(r.depth, 0)) + harmless(r.name)
	case r.depth == eventDepth:
		return r.band.eventsName() + " " + r.name
	default:
		return fmt.Sprintf("%d.%03d %s", r.band.number, r.depth, r.name)
	}
}

// harmless changes a name under which the viewer would expect Firefox's own data.
func harmless(name string) string {
	if slices.Contains(viewerNames, name) {
		return name + " "
	}
	return name
}
