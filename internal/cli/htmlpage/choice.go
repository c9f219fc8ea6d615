package htmlpage

import (
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/report"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// wantedTraces returns the traces that deserve a waterfall, the most deserving first: those
// that the findings name, and then in turns the slowest that failed and those that each section
// names. So no long list takes the room of the others.
func wantedTraces(
	t *spantree.Tree, r *report.Report, mostFailed int, findings []report.Finding, sections []termpage.Section,
) (wanted []spantree.Trace) {
	var ids []string
	for _, f := range findings {
		ids = append(ids, mentions(f.Sentence)...)
	}
	lists := [][]string{r.SlowestFailed(mostFailed)}
	for _, s := range sections {
		lists = append(lists, mentionsIn(s))
	}
	ids = append(ids, inTurns(lists)...)

	byID := make(map[string]spantree.Trace, len(ids))
	for _, id := range ids {
		byID[id] = spantree.Trace{}
	}
	for _, trace := range t.Traces() {
		id := spantree.HexID(trace.ID())
		if _, isWanted := byID[id]; isWanted {
			byID[id] = trace
		}
	}
	for _, id := range ids {
		if trace, isNew := byID[id]; isNew {
			wanted = append(wanted, trace)
			delete(byID, id)
		}
	}
	return wanted
}

// mentions returns the ids of the traces that some texts name.
func mentions(texts ...termpage.Text) (ids []string) {
	for _, p := range slices.Concat(texts...) {
		if p.Trace() != "" {
			ids = append(ids, p.Trace())
		}
	}
	return ids
}

func mentionsIn(s termpage.Section) (ids []string) {
	if s.Table != nil {
		for _, row := range s.Table.Rows {
			ids = append(ids, mentions(row.Cells...)...)
		}
	}
	for _, p := range s.Paragraphs {
		ids = append(ids, mentions(p.Items...)...)
		if p.Trace != "" {
			ids = append(ids, p.Trace)
		}
	}
	return ids
}

// inTurns returns the first item of each list, then the second of each, and so on.
func inTurns[T any](lists [][]T) (items []T) {
	for turn, more := 0, true; more; turn++ {
		more = false
		for _, list := range lists {
			if turn < len(list) {
				items = append(items, list[turn])
				more = true
			}
		}
	}
	return items
}
