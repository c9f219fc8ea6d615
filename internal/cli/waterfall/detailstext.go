package waterfall

import (
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// details writes all that the chosen spans of the trace hold, and then their
// resources. Nothing is cut short.
func (d drawing) details() {
	var resources []*spantree.Resource
	numbers := map[*spantree.Resource]int{}
	for s := range d.Trace.Spans() {
		if !d.options.Details(s) {
			continue
		}
		if numbers[s.Resource()] == 0 {
			resources = append(resources, s.Resource())
			numbers[s.Resource()] = len(resources)
		}
		d.page.Line()
		d.page.Fold(0, page.Bold, s.Service()+" "+s.Name())
		d.SpanDetails(s, numbers[s.Resource()], d.detail)
	}
	for i, r := range resources {
		d.page.Line()
		d.page.Fold(0, page.Bold, "Resource "+termtext.Number(i+1)+": "+r.Service)
		ResourceDetails(r, d.detail)
	}
}

func (d drawing) detail(detail Detail) {
	indent := 2
	if detail.Nested {
		indent = 6
	}
	switch detail.Kind {
	case Facts:
		for _, line := range page.Pack(d.page.Width()-indent, " · ", detail.Facts...) {
			d.page.Line(page.Space(indent), line)
		}
	case Remark:
		d.page.Fold(indent, detail.Style, detail.Text)
	case Link:
		d.page.Wrap("  ", detail.Style, detail.Text)
	case Attribute:
		// A value of several lines, such as a stack, gets the lines below its key.
		if strings.Contains(detail.Text, "\n") {
			d.page.Fold(indent, page.Plain, detail.Key+" =")
			d.page.Fold(indent+4, page.Plain, detail.Text)
		} else {
			d.page.Fold(indent, page.Plain, detail.Key+" = "+detail.Text)
		}
	}
}
