package gecko

import (
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

const (
	nameLabel    = "{marker.data.name}"
	serviceLabel = "{marker.data.service}{marker.data.instance ? ' ' : ''}{marker.data.instance}" +
		"{marker.data.service ? ': ' : ''}"
	unfinishedLabel = "{marker.data.unfinished ? ' (unfinished)' : ''}"
)

// A labelField is a field that a type's label shows after the name.
type labelField struct {
	attribute, key string
	// adds says that it tells some marker's reader more than the name does. It
	// does not where a rule has named every marker after it.
	adds bool
}

// writeLabels gives each schema its label.
func (t *markerTypes) writeLabels(tree *spantree.Tree) {
	open := 0
	for _, typ := range t.all {
		open += len(typ.label)
	}
	for s := range tree.Spans() {
		if open == 0 {
			break
		}
		open -= t.ofSpan(s).observe(s.Name(), s.Attributes())
		for e := range s.Events() {
			open -= t.ofEvent(tree, e).observe(e.Name, e.Attributes)
		}
	}
	for i, typ := range t.all {
		label := []string{nameLabel}
		for _, f := range typ.label {
			if f.adds {
				label = append(label, "{marker.data."+f.key+"}")
			}
		}
		shown := &t.schemas[i]
		shown.ChartLabel = strings.Join(label, " ") + unfinishedLabel
		shown.TooltipLabel = shown.ChartLabel
		shown.TableLabel = serviceLabel + shown.ChartLabel
	}
}

// observe returns how many more fields one marker has shown to add to its name.
func (t *markerType) observe(name string, attributes spantree.Attributes) (found int) {
	for i := range t.label {
		f := &t.label[i]
		if f.adds {
			continue
		}
		v, ok := attributes.Get(f.attribute)
		if ok && !strings.Contains(" "+name+" ", " "+v.String()+" ") {
			f.adds = true
			found++
		}
	}
	return found
}
