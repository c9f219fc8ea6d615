package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/termtext"
)

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	b, err := json.Marshal(r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = w.Write(append(termtext.EscapeJSON(b), '\n'))
	return err
}

// A page is rows of text under labels.
type page struct {
	strings.Builder
	label string
}

func (p *page) row(label, text string, args ...any) {
	shown := label
	if label == p.label {
		shown = ""
	}
	p.label = label
	fmt.Fprintf(&p.Builder, "  %-10s%s\n", shown, termtext.Escape(fmt.Sprintf(text, args...)))
}

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	var p page
	p.WriteString(termtext.Escape(r.Name) + "\n")
	kind := slices.Concat([]string{r.title}, r.Compression, []string{termtext.Count(r.Bytes, "byte")})
	p.row("format", "%s", strings.Join(kind, ", "))
	if r.Spans > 0 {
		p.row("time", "%s to %s (%s)",
			r.Start.Format(time.RFC3339Nano), r.End.Format(time.RFC3339Nano), r.End.Sub(r.Start))
	}
	r.spanRows(&p)
	r.markerRows(&p)
	r.Recording.rows(&p)
	for _, damage := range []bool{false, true} {
		for _, warning := range r.Warnings {
			if warning.Damage == damage {
				located := format.Warning{Offset: warning.Offset, Message: warning.Message}
				p.row(map[bool]string{false: "notes", true: "damage"}[damage], "%s", located)
			}
		}
	}
	if r.OmittedWarnings > 0 {
		p.row("damage", "and %s", termtext.Count(r.OmittedWarnings, "more warning"))
	}
	if !r.Damaged {
		p.row("damage", "none")
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (r *Report) spanRows(p *page) {
	count := termtext.Count[int]
	p.row("spans", "%s in %s, with %s and %s",
		count(r.Spans, "span"), count(r.Traces, "trace"), count(r.Events, "event"), count(r.Links, "link"))
	for _, odd := range []struct {
		n    int
		what string
	}{
		{r.ErrorSpans, "with an error"}, {r.Unfinished, "unfinished"}, {r.Incomplete, "incomplete"},
		{r.Orphans, "whose parent is missing"}, {r.Repeats, "dropped as exact repeats"},
	} {
		if odd.n > 0 {
			p.row("spans", "%s %s", count(odd.n, "span"), odd.what)
		}
	}
	const most = 20
	services := slices.SortedFunc(maps.Keys(r.Services), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.Services[b], r.Services[a]), cmp.Compare(a, b))
	})
	for _, name := range services[:min(len(services), most)] {
		p.row("services", "%s: %s", name, count(r.Services[name], "span"))
	}
	if len(services) > most {
		p.row("services", "and %d more", len(services)-most)
	}
}

func (r *Report) markerRows(p *page) {
	m, count := r.Markers, termtext.Count[int64]
	if m == nil {
		return
	}
	p.row("markers", "%s: %s, %s, %s, %s", count(m.Total, "marker"),
		count(m.Instants, "instant"), count(m.Intervals, "interval"), count(m.Starts, "start"), count(m.Ends, "end"))
	for _, rule := range m.Rules {
		if rule.Dropped > 0 {
			p.row("rules", "%s dropped %s", rule.ID, count(rule.Dropped, "marker"))
		}
		if rule.Redacted > 0 {
			p.row("rules", "%s redacted %s", rule.ID, count(rule.Redacted, "value"))
		}
	}
}
