package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/filter"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/termtext"
)

// inputs holds the flags that the commands share, and reads by them.
type inputs struct {
	app       *app
	options   input.Options
	ruleFiles []string
	headers   []string
	strict    bool
	filter    filter.Filter
	redact    []string
	keepSkew  bool

	// redactor is set while inputs are read under --redact.
	redactor *output.Redactor

	// analysed says that a tree is built of what [inputs.source] yields.
	analysed bool

	// observe, if set, is given each batch before the filters are.
	observe func(ptrace.Traces)

	// ownRules has the rules of each of ruleFiles.
	ownRules []rules.List

	// annotate, if set, is given the tree of all spans, and returns a function
	// that may change each batch on its way out of [inputs.source].
	annotate func(*spantree.Tree) func(ptrace.Traces)
	// spans counts those that source has yielded.
	spans int
	// sawDamage says that a part of some input could not be read.
	sawDamage bool
}

// newInputs adds the flags for reading and filtering to cmd.
func (a *app) newInputs(cmd *cobra.Command) *inputs {
	in := &inputs{app: a}
	in.readFlags(cmd)
	in.filterFlags(cmd)
	cmd.Flags().StringSliceVar(&in.redact, "redact", nil,
		"hide the values of attributes with this `key`, and their copies; * matches any text "+
			"(repeatable, or with commas)")
	return in
}

// read yields the spans of every input that have a wanted trace id, and tells
// the user what became of the inputs.
func (in *inputs) read(ctx context.Context, names []string, yield func(otlpdata.Batch) error) error {
	entries, err := in.prepare(names)
	if err != nil {
		return err
	}
	defer in.app.stopProgress()
	var (
		reader         = input.NewReader(in.options)
		found, matched bool
		markers        int64
		stopped        error
	)
	choose := func(b otlpdata.Batch) error {
		found = true
		b, stopped = in.wanted(b)
		if stopped == nil && b.SpanCount() > 0 {
			matched = true
			stopped = yield(b)
		}
		return stopped
	}
	for _, entry := range entries {
		sum, err := reader.Read(ctx, entry.Name, choose)
		switch {
		case err == nil:
			in.report(sum)
			markers += sum.Markers()
		case len(entries) > 1 && isIdleRun(sum, err):
		case stopped != nil || ctx.Err() != nil || !in.passOver(entry, sum, err):
			return err
		}
	}
	switch {
	case !found:
		return noSpans(names)
	case !matched:
		return errNoMatch
	}
	in.warnOfIdleRules(markers)
	return nil
}

// wanted shows a batch to in.redactor and in.observe, and returns its spans that have a
// wanted trace id.
func (in *inputs) wanted(b otlpdata.Batch) (otlpdata.Batch, error) {
	// A trace that is kept may have a copy of a value in one that is dropped.
	if in.redactor != nil && (len(in.filter.IDs) > 0 || in.filter.NeedsTree()) {
		if err := in.redactor.Learn(b); err != nil {
			return b, err
		}
	}
	if in.observe == nil {
		return in.filter.Batch(b)
	}
	td, err := b.Traces()
	if err != nil {
		return b, err
	}
	in.observe(td)
	if len(in.filter.IDs) == 0 {
		return otlpdata.Decoded(td), nil
	}
	return in.filter.Batch(b)
}

// warnOfIdleRules follows the reading of all inputs, which held so many markers.
func (in *inputs) warnOfIdleRules(markers int64) {
	if markers == 0 && len(in.ruleFiles) > 0 {
		in.app.warn("--rules changed nothing: rules apply to markers, and the inputs hold only spans; " +
			"--redact hides values in spans too")
		return
	}
	for i, list := range in.ownRules {
		for _, sentence := range list.Idle() {
			in.app.warn("%s: %s", in.ruleFiles[i], sentence)
		}
	}
}

// isIdleRun reports whether an input is the recording of a run that recorded nothing, as
// many in a folder are.
func isIdleRun(sum input.Summary, err error) bool {
	return errors.Is(err, input.ErrNoSpans) && sum.Format.Name == input.Recording && !sum.Damaged
}

func noSpans(folders []string) error {
	return fmt.Errorf("%s: %w", strings.Join(folders, ", "), input.ErrNoSpans)
}

// prepare loads the rules, lists the inputs and starts the progress bar.
func (in *inputs) prepare(names []string) ([]input.Entry, error) {
	if i := slices.Index(names, "-"); i >= 0 && slices.Contains(names[i+1:], "-") {
		return nil, usagef("standard input can be read only once")
	}
	header, err := parseHeader(in.headers, names)
	if err != nil {
		return nil, err
	}
	in.options.Header = header
	for _, name := range in.ruleFiles {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("--rules: %w", err)
		}
		list, err := ruleyaml.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		list.Watch()
		in.ownRules = append(in.ownRules, list)
		in.options.Rules = append(in.options.Rules, list...)
	}
	entries, err := input.Expand(names)
	if err != nil {
		return nil, err
	}
	in.options.Alone = len(entries) == 1
	var total int64
	for _, entry := range entries {
		if total += entry.Size; entry.Size < 0 {
			total = -1
			break
		}
	}
	in.app.startProgress("reading", total)
	in.options.Stdin, in.options.Progress = in.app.stdin, in.app.bar.add
	return entries, nil
}

// passOver reports whether the work goes on without an input that failed. It
// does for a file that the user did not name, unless some of it was yielded.
func (in *inputs) passOver(entry input.Entry, sum input.Summary, err error) bool {
	if !entry.InFolder || sum.Spans > 0 {
		return false
	}
	holdsNothing := errors.Is(err, input.ErrUnknownFormat) || errors.Is(err, input.ErrEmpty) ||
		errors.Is(err, input.ErrNoSpans)
	if sum.Damaged || !holdsNothing {
		in.damaged(sum.Name)
	}
	in.app.warn("skipped %v", err)
	return true
}

func (in *inputs) damaged(name string) {
	in.sawDamage = true
	if in.strict && in.app.failure == nil {
		in.app.failure = fmt.Errorf("%s is damaged, and --strict is set", name)
	}
}

func (in *inputs) report(sum input.Summary) {
	const maxDamage = 10
	damage, omitted := 0, sum.Omitted
	for _, w := range sum.Warnings {
		if !w.Damage {
			in.app.say("%s: %s", sum.Name, w)
		} else if damage++; damage <= maxDamage {
			in.app.warn("%s: %s", sum.Name, w)
		} else {
			omitted++
		}
	}
	if omitted > 0 {
		in.app.warn("%s: and %s", sum.Name, termtext.Count(omitted, "more warning"))
	}
	for _, note := range sum.Losses() {
		in.app.say("%s: %s", sum.Name, note)
	}
	if sum.Damaged {
		in.damaged(sum.Name)
	}
}
