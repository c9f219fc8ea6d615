// Package inspect says what an input is and holds, and where it is damaged.
package inspect

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// A Report describes one input. Its JSON form is the command's output.
type Report struct {
	Name        string   `json:"name"`
	Format      string   `json:"format"`
	Compression []string `json:"compression"`
	Bytes       int64    `json:"bytes"`

	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`

	Spans      int `json:"spans"`
	Traces     int `json:"traces"`
	Events     int `json:"events"`
	Links      int `json:"links"`
	ErrorSpans int `json:"error_spans"`
	Unfinished int `json:"unfinished"`
	Incomplete int `json:"incomplete"`
	// Roots name no parent, and Orphans one that is not there.
	Roots    int            `json:"roots"`
	Orphans  int            `json:"orphans"`
	Repeats  int            `json:"repeats"`
	Services map[string]int `json:"services"`

	Markers   *Markers   `json:"markers,omitempty"`
	Recording *Recording `json:"recording,omitempty"`

	Damaged         bool      `json:"damaged"`
	Warnings        []Warning `json:"warnings"`
	OmittedWarnings int       `json:"omitted_warnings,omitzero"`

	title string
}

// Markers says what became of an input's markers.
type Markers struct {
	Total     int64  `json:"total"`
	Instants  int64  `json:"instants"`
	Intervals int64  `json:"intervals"`
	Starts    int64  `json:"starts"`
	Ends      int64  `json:"ends"`
	Paired    int64  `json:"paired"`
	Dropped   int64  `json:"dropped"`
	Rules     []Rule `json:"rules"`
}

// A Rule counts what one mapping rule took away.
type Rule struct {
	ID       string `json:"id"`
	Dropped  int64  `json:"dropped"`
	Redacted int64  `json:"redacted"`
}

// A Warning is damage or a note. Its offset is -1 if it is about the whole.
type Warning struct {
	Offset  int64  `json:"offset"`
	Damage  bool   `json:"damage"`
	Message string `json:"message"`
}

// Read reads f to its end. An input without spans gets a report and an error.
func Read(f *input.File, opt input.Options) (*Report, error) {
	rec, err := summarize(f)
	if err != nil {
		return nil, err
	}
	var spans spantree.Builder
	opt.Alone = true
	sum, err := input.NewReader(opt).ReadFile(f, otlpdata.Decoding(func(td ptrace.Traces) error {
		spans.Add(td)
		return nil
	}))
	if err != nil && !errors.Is(err, input.ErrNoSpans) {
		return nil, err
	}
	r := &Report{
		Name: sum.Name, Format: sum.Format.Name, title: sum.Format.Title,
		Compression: sum.Compression, Bytes: sum.Bytes,
		Repeats: sum.Repeats, Services: map[string]int{}, Markers: markers(&sum), Recording: rec,
		Damaged: sum.Damaged, OmittedWarnings: sum.Omitted,
	}
	for _, w := range sum.Warnings {
		r.Warnings = append(r.Warnings, Warning{Offset: w.Offset, Damage: w.Damage, Message: w.Message})
	}
	r.count(spans.Build())
	return r, err
}

func markers(sum *input.Summary) *Markers {
	if sum.Markers() == 0 {
		return nil
	}
	s := sum.Mapping
	m := &Markers{
		Total: sum.Markers(), Instants: s.Instants, Intervals: s.Intervals, Starts: s.Starts, Ends: s.Ends,
		Paired: s.Paired, Dropped: s.Dropped,
	}
	for _, rule := range s.Rules {
		m.Rules = append(m.Rules, Rule(rule))
	}
	return m
}

func (r *Report) count(tree *spantree.Tree) {
	if r.Spans, r.Traces = tree.Len(), len(tree.Traces()); r.Spans > 0 {
		r.Start, r.End = time.Unix(0, tree.Interval().Start).UTC(), time.Unix(0, tree.Interval().End).UTC()
	}
	for s := range tree.Spans() {
		r.Services[s.Service()]++
		for range s.Events() {
			r.Events++
		}
		for range s.Links() {
			r.Links++
		}
		if s.Failed() {
			r.ErrorSpans++
		}
		if s.Flag(marker.KeyUnfinished) {
			r.Unfinished++
		}
		if s.Flag(marker.KeyIncomplete) {
			r.Incomplete++
		}
	}
	for s := range tree.Roots() {
		if s.ParentID().IsEmpty() {
			r.Roots++
		} else {
			r.Orphans++
		}
	}
}
