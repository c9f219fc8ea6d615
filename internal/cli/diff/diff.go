// Package diff says what changed between two inputs.
//
// The fields of [Diff] are the keys of `spanmark diff --json`. Scripts rely on them, so add keys but
// never rename one. Durations are nanoseconds, shares are parts of one, and lists are ranked and never null.
package diff

import (
	"io"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/report"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
)

// A Diff is a comparison as it is reported.
type Diff struct {
	// Answer is the first lines of the text.
	Answer   string    `json:"answer"`
	Findings []Finding `json:"findings"`
	Suspects []Suspect `json:"suspects"`
	Kinds    []Kind    `json:"kinds"`
	// Tests counts those that the findings allow for.
	Tests int `json:"tests"`

	Comparison *compare.Comparison `json:"-"`
	// idDigits is how many digits tell the traces of either side apart.
	idDigits int
}

// A Finding is a difference that chance does not explain. See [compare.Finding].
type Finding struct {
	// Name is that of the kind of request.
	compare.Name
	// CallPath is empty if the finding is about the kind as a whole.
	report.CallPath
	Change   compare.Change `json:"change"`
	Sentence string         `json:"sentence"`
	P        float64        `json:"p"`
	Before   float64        `json:"before"`
	After    float64        `json:"after"`
	InTail   bool           `json:"in_tail"`
	Typical  time.Duration  `json:"typical_ns"`
	Tail     time.Duration  `json:"tail_ns"`
	Traits   []report.Trait `json:"traits"`
	// A trace id is empty only if that side lacks the kind.
	BeforeTraceID string `json:"before_trace_id"`
	AfterTraceID  string `json:"after_trace_id"`

	found *compare.Finding
}

// A Suspect is a service with what speaks against it.
type Suspect struct {
	Service string `json:"service"`
	// Sure says that chance does not explain some of the evidence.
	Sure     bool       `json:"sure"`
	Evidence []Evidence `json:"evidence"`
}

// Evidence is one change that may be a suspect's fault.
type Evidence struct {
	Change   compare.Change `json:"change"`
	Sentence string         `json:"sentence"`
	Sure     bool           `json:"sure"`
	// Caller and Callee are set for an edge. Extra and Factor are set if the change is "slower".
	Caller string        `json:"caller,omitempty"`
	Callee string        `json:"callee,omitempty"`
	Extra  time.Duration `json:"extra_ns,omitzero"`
	Factor float64       `json:"factor,omitzero"`
}

// A Kind has the figures of the requests whose roots share a service and a name.
type Kind struct {
	compare.Name
	Before compare.Figures `json:"before"`
	After  compare.Figures `json:"after"`
	// Typical and Tail are the changes in the mean time of the middle half of the requests, and of
	// the slowest twentieth. Those of the Paths add up to them.
	Typical time.Duration `json:"typical_ns"`
	Tail    time.Duration `json:"tail_ns"`
	Paths   []Share       `json:"paths"`

	change *compare.KindChange
}

// A Share is one path's part in the change of its kind.
type Share struct {
	report.CallPath
	Typical time.Duration `json:"typical_ns"`
	Tail    time.Duration `json:"tail_ns"`
}

// mostShares bounds the paths of a kind. The rest are summed in one share without a path.
const mostShares = 100

// New describes a comparison.
func New(c *compare.Comparison) *Diff {
	d := &Diff{Comparison: c, Tests: c.Tests()}
	d.idDigits = max(report.IDDigits(c.Before.Tree), report.IDDigits(c.After.Tree))
	for _, f := range c.Findings {
		d.Findings = append(d.Findings, newFinding(f))
	}
	for _, s := range c.Suspects {
		suspect := Suspect{Service: s.Service, Sure: s.IsSure()}
		for _, e := range s.Evidence {
			suspect.Evidence = append(suspect.Evidence, newEvidence(e))
		}
		d.Suspects = append(d.Suspects, suspect)
	}
	for _, k := range c.Kinds {
		d.Kinds = append(d.Kinds, Kind{k.Path.Name, k.Before, k.After, k.Typical, k.Tail, sharesOf(k, mostShares), k})
	}
	var lines []string
	for _, line := range d.Headlines() {
		lines = append(lines, plain(line))
	}
	d.Answer = strings.Join(lines, " ")
	return d
}

func newFinding(f *compare.Finding) Finding {
	finding := Finding{
		Name: f.Kind.Path.Name, CallPath: report.NewCallPath(f.Path), Change: f.Change, P: f.P,
		Before: f.Before, After: f.After, InTail: f.InTail, Typical: f.Typical, Tail: f.Tail,
		Traits: report.NewTraits(f.Traits), BeforeTraceID: idOf(f.Examples[0]), AfterTraceID: idOf(f.Examples[1]),
		found: f,
	}
	finding.Sentence = plain(finding.sentence())
	return finding
}

func newEvidence(e compare.Evidence) Evidence {
	if e.Finding != nil {
		sentence := "In " + e.Finding.Kind.Path.Name.Name + ", " + newFinding(e.Finding).Sentence
		return Evidence{Change: e.Finding.Change, Sentence: sentence, Sure: e.IsSure}
	}
	evidence := Evidence{
		Change: compare.Slower, Sentence: placeSentence(e), Sure: e.IsSure, Extra: e.Extra, Factor: e.Factor,
	}
	if e.Place.Callee != "" {
		evidence.Caller, evidence.Callee = e.Place.Service, e.Place.Callee
	}
	return evidence
}

func sharesOf(k *compare.KindChange, most int) (shares []Share) {
	var rest Share
	for i, s := range k.Shares {
		if i < most {
			shares = append(shares, Share{report.NewCallPath(s.Path), s.Typical, s.Tail})
		} else {
			rest.Typical, rest.Tail = rest.Typical+s.Typical, rest.Tail+s.Tail
		}
	}
	if len(k.Shares) > most {
		shares = append(shares, rest)
	}
	return shares
}

func idOf(r *compare.Request) string {
	if r == nil {
		return ""
	}
	return spantree.HexID(r.Trace.ID())
}

func plain(t page.Text) string {
	var b strings.Builder
	for _, piece := range t {
		b.WriteString(piece.String())
	}
	return b.String()
}

// WriteJSON writes the diff as one JSON object.
func (d *Diff) WriteJSON(w io.Writer) error { return report.WriteJSON(w, d) }

// WriteText writes the answer and the [Diff.Sections].
func (d *Diff) WriteText(p *page.Page, top int) error {
	for _, line := range d.Headlines() {
		p.Prose("", line)
	}
	p.Line()
	p.Flow(" · ", d.Overview()...)
	for _, section := range d.Sections(top) {
		p.Section(section)
	}
	return p.Flush()
}
