package output

import (
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/scrub"
)

// A Redactor hides the values of some attributes, and their copies too, in one source.
type Redactor struct {
	scrubber *scrub.Scrubber
	matches  func(key string) bool
	// unused has the patterns that have hidden nothing yet.
	unused []string
	// verdicts says for each key of one batch whether it is hidden.
	verdicts map[string]bool
}

// NewRedactor takes one or more patterns of [redact.Keys].
func NewRedactor(patterns []string) *Redactor {
	r := &Redactor{matches: redact.Keys(patterns), unused: slices.Clone(patterns), verdicts: map[string]bool{}}
	r.scrubber = scrub.New(r.hides)
	return r
}

// Learn notes the values to hide in a batch that may be no part of the source, since
// the source may have copies of them. It can be called until the source has ended.
func (r *Redactor) Learn(b otlpdata.Batch) error {
	request, err := b.Request()
	r.scrubber.Learn(request)
	clear(r.verdicts)
	return err
}

// Redact returns src without the values. It yields nothing until all is read. Then
// idle is given each pattern that hid nothing.
func (r *Redactor) Redact(src Source, idle func(pattern string)) Source {
	return func(yield func(otlpdata.Batch) error) error {
		var spanCounts []int
		err := src(func(b otlpdata.Batch) error {
			request, err := b.Request()
			r.scrubber.Add(request)
			spanCounts = append(spanCounts, b.SpanCount())
			clear(r.verdicts)
			return err
		})
		if err != nil {
			return err
		}
		for _, pattern := range r.unused {
			idle(pattern)
		}
		return r.scrubber.Each(func(request []byte) error {
			spans := spanCounts[0]
			spanCounts = spanCounts[1:]
			return yield(otlpdata.Encoded(request, spans))
		})
	}
}

// HideInName returns the name of a span, of the source or a learnt batch, without the values.
func (r *Redactor) HideInName(name string, at redact.Place) string {
	return r.scrubber.HideInName(name, at)
}

func (r *Redactor) hides(encodedKey []byte) bool {
	if hide, known := r.verdicts[string(encodedKey)]; known {
		return hide
	}
	key := string(encodedKey)
	// The analysis needs these two, and neither holds anything of the user's.
	isStructure := key == spantree.KeyHostNumber || key == spantree.KeyRefType
	hide := key != "" && !isStructure && r.matches(key)
	r.verdicts[key] = hide
	if hide {
		r.unused = slices.DeleteFunc(r.unused, func(p string) bool { return redact.Keys([]string{p})(key) })
	}
	return hide
}
