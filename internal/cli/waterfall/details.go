package waterfall

import (
	"cmp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Detail is one entry in the list of all that a span or a resource holds. Its Key and
// Text are neither cut nor escaped.
type Detail struct {
	Kind DetailKind
	// Nested says that it belongs to the event or the link before it.
	Nested bool
	Facts  []page.Text
	Key    string
	Text   string
	Style  page.Style
	Trace  string
}

// A DetailKind says which fields a [Detail] uses.
type DetailKind int

// The kinds of details.
const (
	Facts     DetailKind = iota // Short Facts for one line.
	Remark                      // Text in a Style, such as a status or the name of an event.
	Attribute                   // A Key, and its value as Text.
	Link                        // Text in a Style, and the id of another Trace if it leads to one.
)

// A detailList takes details, in order.
type detailList struct {
	add    func(Detail)
	nested bool
}

// ResourceDetails calls add for all that a resource holds.
func ResourceDetails(r *spantree.Resource, add func(Detail)) {
	detailList{add: add}.attributes(r.Attributes, r.DroppedAttributes)
}

// SpanDetails calls add for all that a span of the chart holds. It names the span's
// resource by the given number.
func (c *Chart) SpanDetails(s spantree.Span, resource int, add func(Detail)) {
	list, nested := detailList{add: add}, detailList{add: add, nested: true}
	ids := []string{"span " + s.ID().String()}
	if !s.ParentID().IsEmpty() {
		ids = append(ids, "parent "+s.ParentID().String())
	}
	if s.Kind() != ptrace.SpanKindUnspecified && s.Kind().String() != "" {
		ids = append(ids, strings.ToLower(s.Kind().String()))
	}
	list.facts(append(ids, "resource "+termtext.Number(resource)))

	times := []string{
		"starts at " + page.Offset(time.Duration(s.Interval().Start-c.When.Start)),
		"lasts " + page.Duration(s.Duration()),
		"self " + page.Duration(s.SelfTime()),
		"critical " + page.Duration(s.CriticalTime()),
	}
	if shift := s.Shift(); shift != 0 {
		times = append(times, "shifted "+page.Shift(shift, shift))
	}
	list.facts(times)

	rest := s.Details()
	if scope := s.Scope(); scope.Name != "" {
		list.remark(page.Dim, "scope "+scope.Name+" "+scope.Version)
	}
	list.traceState(rest.TraceState)
	list.status(s.Status(), rest.StatusMessage)
	list.attributes(s.Attributes(), rest.DroppedAttributes)
	for e := range s.Events() {
		offset := time.Duration(s.TimeOf(e) - s.Interval().Start)
		list.remark(page.Cyan, page.Offset(offset)+" "+e.Name)
		nested.attributes(e.Attributes, e.DroppedAttributes)
	}
	list.dropped(rest.DroppedEvents, "event")
	for link := range s.Links() {
		add(c.link(link))
		nested.traceState(link.TraceState)
		nested.attributes(link.Attributes, link.DroppedAttributes)
	}
	list.dropped(rest.DroppedLinks, "link")
}

func (l detailList) facts(facts []string) {
	var items []page.Text
	for _, fact := range facts {
		items = append(items, page.Dim.Text(fact))
	}
	l.add(Detail{Kind: Facts, Nested: l.nested, Facts: items})
}

func (l detailList) remark(style page.Style, text string) {
	l.add(Detail{Kind: Remark, Nested: l.nested, Style: style, Text: text})
}

func (l detailList) traceState(state string) {
	if state != "" {
		l.remark(page.Dim, "trace state "+state)
	}
}

func (l detailList) status(code ptrace.StatusCode, message string) {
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
	l.remark(style, text)
}

func (l detailList) attributes(attributes spantree.Attributes, dropped uint32) {
	for key, v := range attributes.All() {
		l.add(Detail{Kind: Attribute, Nested: l.nested, Key: key, Text: strings.TrimRight(v.String(), "\r\n")})
	}
	l.dropped(dropped, "attribute")
}

func (l detailList) dropped(count uint32, noun string) {
	if count > 0 {
		l.remark(page.Yellow, "the tracer dropped "+termtext.Count(int64(count), noun))
	}
}

func (c *Chart) link(link spantree.Link) Detail {
	detail := Detail{Kind: Link, Style: page.Cyan, Text: "link to span " + link.SpanID.String() + " of "}
	if link.TraceID == c.Trace.ID() {
		detail.Text += "this trace"
	} else {
		detail.Text += traceName(c.options.Links.Describe(link.TraceID))
		detail.Trace = spantree.HexID(link.TraceID)
	}
	return detail
}

// maxLinked is how many linked traces are named without --details.
const maxLinked = 5

// LinkedTraces names the traces that this one links to, and those that link to it.
func (c *Chart) LinkedTraces() (paragraphs []page.Paragraph) {
	linked := c.options.Links.Linked(c.Trace)
	shown := linked
	if c.options.Details == nil {
		shown = linked[:min(len(linked), maxLinked)]
	}
	for _, other := range shown {
		via := cmp.Or(other.Via, "this trace")
		words := "→ " + via + " links to " + traceName(other)
		if other.Incoming {
			words = "← " + via + " is linked from " + traceName(other)
		}
		paragraphs = append(paragraphs, page.Paragraph{Words: words, Style: page.Cyan, Trace: spantree.HexID(other.ID)})
	}
	if more := len(linked) - len(shown); more > 0 {
		words := termtext.Count(more, "more linked trace") + c.options.seeDetails
		paragraphs = append(paragraphs, page.Paragraph{Words: words, Style: page.Dim})
	}
	return paragraphs
}

func traceName(t explain.LinkedTrace) string {
	if !t.InInput {
		return "trace " + t.ID.String() + ", which is not in the input"
	}
	return "trace " + t.ID.String() + ": " + t.Service + " " + t.Name
}
