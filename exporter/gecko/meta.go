package gecko

import (
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// The versions of the Firefox Profiler's formats that are written. The viewer
// upgrades older ones by itself.
const (
	geckoVersion     = 34
	processedVersion = 70
)

// visibleLanes is how many lanes of a process the viewer shows at first, beside those that are real threads.
const visibleLanes = 3

func (p *profile) meta(threads []thread) *geckofile.Meta {
	const interval = 0.001
	first, last := float64(p.whole.Start-p.zero)/1e6, float64(p.whole.End-p.zero)/1e6
	m := &geckofile.Meta{
		ImportedFrom: geckofile.Origin, Layout: geckofile.Layout,
		GeckoVersion: geckoVersion, ProcessedVersion: processedVersion,
		Product: p.title, Interval: interval,
		// The viewer leaves out what happens at the very end.
		StartTime: p.zero / 1e6, ProfilingStart: first, ProfilingEnd: last + max(interval, (last-first)/1000),
		Symbolicated: true, NoSymbolication: true, OneStackType: true, NotOnSearchfox: true, KeepThreadOrder: true,
		Categories: p.categories.meta(), Schemas: p.types.schemas,
		// With more than one thread selected, the viewer ignores weights.
		SelectedThreads: []int{0},
	}
	for i, t := range threads {
		if !t.hidden {
			m.VisibleThreads = append(m.VisibleThreads, i)
		}
	}
	if shifts := p.tree.Shifts(); len(shifts) > 0 {
		m.Sections = append(m.Sections, skewSection(shifts))
	}
	for _, r := range p.tree.Resources() {
		m.Sections = append(m.Sections, resourceSection(r))
	}
	for _, s := range p.tree.Scopes() {
		m.Sections = append(m.Sections, scopeSection(s))
	}
	return m
}

// skewSection tells the person at the viewer which clocks were corrected.
func skewSection(shifts []spantree.Shift) geckofile.Section {
	section := geckofile.Section{Label: "Clock skew", Kind: geckofile.KindNote}
	for _, shift := range shifts {
		text := "Spans are shifted by " + shift.Least.String()
		if shift.Most != shift.Least {
			text += " to " + shift.Most.String()
		}
		section.Entries = appendEntry(section.Entries, shift.Host, text, geckofile.HoldsString)
	}
	return section
}

func resourceSection(r *spantree.Resource) geckofile.Section {
	return geckofile.Section{
		Label: "Resource " + strconv.Itoa(r.Index+1) + ": " + r.Service, Kind: geckofile.KindResource,
		Entries: appendEntries(nil, r.Attributes, r.DroppedAttributes, r.SchemaURL),
	}
}

func scopeSection(s *spantree.Scope) geckofile.Section {
	entries := appendEntry(nil, "Name", s.Name, geckofile.HoldsName)
	entries = appendEntry(entries, "Version", s.Version, geckofile.HoldsVersion)
	return geckofile.Section{
		Label: "Scope " + strconv.Itoa(s.Index+1), Kind: geckofile.KindScope,
		Entries: appendEntries(entries, s.Attributes, s.DroppedAttributes, s.SchemaURL),
	}
}

func appendEntries(
	entries []geckofile.Entry, attrs spantree.Attributes, dropped uint32, schemaURL string,
) []geckofile.Entry {
	for k, v := range attrs.All() {
		e := geckofile.Entry{Label: k, Format: "string", Value: v.Str()}
		if v.Type() != pcommon.ValueTypeStr {
			e.Value, e.Holds = string(geckofile.AppendLiteral(nil, v)), geckofile.HoldsLiteral
		}
		entries = append(entries, e)
	}
	if dropped > 0 {
		count := strconv.FormatUint(uint64(dropped), 10)
		entries = appendEntry(entries, "Dropped attributes", count, geckofile.HoldsDropped)
	}
	return appendEntry(entries, "Schema URL", schemaURL, geckofile.HoldsSchemaURL)
}

func appendEntry(entries []geckofile.Entry, label, value, holds string) []geckofile.Entry {
	if value == "" {
		return entries
	}
	return append(entries, geckofile.Entry{Label: label, Format: "string", Value: value, Holds: holds})
}
