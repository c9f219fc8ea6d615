package waterfall

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// details writes all that the chosen spans of the trace hold, and then their
// resources. Nothing is cut short.
func (d *drawing) details() {
	var resources []*spantree.Resource
	numbers := map[*spantree.Resource]int{}
	for s := range d.trace.Spans() {
		if !d.Details(s) {
			continue
		}
		if numbers[s.Resource()] == 0 {
			resources = append(resources, s.Resource())
			numbers[s.Resource()] = len(resources)
		}
		d.page.Line()
		d.spanDetails(s, numbers[s.Resource()])
	}
	for i, r := range resources {
		d.page.Line()
		d.page.Fold(0, page.Bold, "Resource "+termtext.Number(i+1)+": "+r.Service)
		d.attributes(2, r.Attributes, r.DroppedAttributes)
	}
}

func (d *drawing) spanDetails(s spantree.Span, resource int) {
	d.page.Fold(0, page.Bold, s.Service()+" "+s.Name())
	ids := []string{"span " + s.ID().String()}
	if !s.ParentID().IsEmpty() {
		ids = append(ids, "parent "+s.ParentID().String())
	}
	if s.Kind() != ptrace.SpanKindUnspecified && s.Kind().String() != "" {
		ids = append(ids, strings.ToLower(s.Kind().String()))
	}
	d.facts(append(ids, "resource "+termtext.Number(resource)))

	times := []string{
		"starts at " + page.Offset(time.Duration(s.Interval().Start-d.when.Start)),
		"lasts " + page.Duration(s.Duration()),
		"self " + page.Duration(s.SelfTime()),
		"critical " + page.Duration(s.CriticalTime()),
	}
	if shift := s.Shift(); shift != 0 {
		times = append(times, "shifted "+page.Shift(shift, shift))
	}
	d.facts(times)

	rest := s.Details()
	if scope := s.Scope(); scope.Name != "" {
		d.page.Fold(2, page.Dim, "scope "+scope.Name+" "+scope.Version)
	}
	if rest.TraceState != "" {
		d.page.Fold(2, page.Dim, "trace state "+rest.TraceState)
	}
	d.status(s.Status(), rest.StatusMessage)
	d.attributes(2, s.Attributes(), rest.DroppedAttributes)
	for e := range s.Events() {
		offset := time.Duration(s.TimeOf(e) - s.Interval().Start)
		d.page.Fold(2, page.Cyan, page.Offset(offset)+" "+e.Name)
		d.attributes(6, e.Attributes, e.DroppedAttributes)
	}
	d.dropped(2, rest.DroppedEvents, "event")
	for link := range s.Links() {
		d.link(link)
	}
	d.dropped(2, rest.DroppedLinks, "link")
}

func (d *drawing) facts(facts []string) {
	var items []page.Text
	for _, fact := range facts {
		items = append(items, page.Dim.Text(fact))
	}
	for _, line := range page.Pack(d.page.Width()-2, " · ", items...) {
		d.page.Line(page.Space(2), line)
	}
}

func (d *drawing) status(code ptrace.StatusCode, message string) {
	if code == ptrace.StatusCodeUnset && message == "" {
		return
	}
	text, style := "status "+strings.ToLower(code.String()), page.Plain
	if code == ptrace.StatusCodeError {
		style = page.Red
	}
	if message != "" {
		text += ": " + message
	}
	d.page.Fold(2, style, text)
}

// attributes gives a value of several lines, such as a stack, the lines below its key.
func (d *drawing) attributes(indent int, attributes spantree.Attributes, dropped uint32) {
	for key, v := range attributes.All() {
		value := strings.TrimRight(v.String(), "\r\n")
		if strings.Contains(value, "\n") {
			d.page.Fold(indent, page.Plain, key+" =")
			d.page.Fold(indent+4, page.Plain, value)
		} else {
			d.page.Fold(indent, page.Plain, key+" = "+value)
		}
	}
	d.dropped(indent, dropped, "attribute")
}

func (d *drawing) dropped(indent int, count uint32, noun string) {
	if count > 0 {
		d.page.Fold(indent, page.Yellow, "the tracer dropped "+termtext.Count(int64(count), noun))
	}
}

func (d *drawing) link(link spantree.Link) {
	text := "link to span " + link.SpanID.String() + " of this trace"
	if link.TraceID != d.trace.ID() {
		text = "link to span " + link.SpanID.String() + " of " + traceName(d.Links.Describe(link.TraceID))
	}
	d.page.Wrap("  ", page.Cyan, text)
	if link.TraceState != "" {
		d.page.Fold(6, page.Dim, "trace state "+link.TraceState)
	}
	d.attributes(6, link.Attributes, link.DroppedAttributes)
}

// maxLinked is how many linked traces are named without --details.
const maxLinked = 5

// linkedTraces names the traces that this one links to, and those that link to it.
func (d *drawing) linkedTraces() {
	linked := d.Links.Linked(d.trace)
	shown := linked
	if d.Details == nil {
		shown = linked[:min(len(linked), maxLinked)]
	}
	for _, other := range shown {
		words := []string{"→", other.Via, "links to", traceName(other)}
		if other.Incoming {
			words = []string{"←", other.Via, "is linked from", traceName(other)}
		}
		if other.Via == "" {
			words = slices.Replace(words, 1, 2, "this trace")
		}
		d.page.Wrap("", page.Cyan, strings.Join(words, " "))
	}
	if more := len(linked) - len(shown); more > 0 {
		d.page.Wrap("", page.Dim, termtext.Count(more, "more linked trace")+"; see --details")
	}
}

func traceName(t explain.LinkedTrace) string {
	if !t.InInput {
		return "trace " + t.ID.String() + ", which is not in the input"
	}
	return "trace " + t.ID.String() + ": " + t.Service + " " + t.Name
}
