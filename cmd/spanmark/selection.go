package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/filter"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// This file has the ways in which a command gets the spans that the filters keep.

var errNoMatch = errors.New("no trace matches the filters")

// source yields the spans that the filters keep. It holds them in memory only
// if a filter, in.annotate or the numbering of hosts needs whole traces.
func (in *inputs) source(ctx context.Context, names []string) output.Source {
	return func(yield func(otlpdata.Batch) error) error {
		counted := func(b otlpdata.Batch) error {
			in.spans += b.SpanCount()
			return yield(b)
		}
		// Hosts whose names are hidden would count as one, with one clock.
		numbersHosts := in.analysed && in.redactor != nil && !in.keepSkew
		if !in.filter.NeedsTree() && in.annotate == nil && !numbersHosts {
			return in.read(ctx, names, counted)
		}
		tree, traces, err := in.hold(ctx, names)
		if err != nil {
			return err
		}
		if numbersHosts {
			tree.NumberHosts()
		}
		annotate := func(ptrace.Traces) {}
		if in.annotate != nil {
			annotate = in.annotate(tree)
		}
		for td := range filter.Batches(traces) {
			annotate(td)
			if err := errors.Join(ctx.Err(), counted(otlpdata.Decoded(td))); err != nil {
				return err
			}
		}
		return nil
	}
}

// redacted returns src without what --redact hides.
func (in *inputs) redacted(ctx context.Context, src output.Source) output.Source {
	if len(in.redact) == 0 {
		return src
	}
	in.redactor = output.NewRedactor(in.redact)
	hidden := in.redactor.Redact(src, func(pattern string) {
		in.app.warn("--redact %q hid nothing: no attribute has such a key", pattern)
	})
	return func(yield func(otlpdata.Batch) error) error {
		return hidden(func(b otlpdata.Batch) error { return cmp.Or(yield(b), ctx.Err()) })
	}
}

// tree returns the tree of the spans that the filters keep, redacted.
func (in *inputs) tree(ctx context.Context, names []string) (*spantree.Tree, error) {
	if len(in.redact) > 0 {
		in.analysed = true
		kept := spantree.Builder{KeepSkew: in.keepSkew}
		err := in.redacted(ctx, in.source(ctx, names))(otlpdata.Decoding(func(td ptrace.Traces) error {
			kept.Add(td)
			return nil
		}))
		return kept.Build(), err
	}
	tree, traces, err := in.hold(ctx, names)
	if err != nil || len(traces) == len(tree.Traces()) {
		return tree, err
	}
	kept := spantree.Builder{KeepSkew: in.keepSkew}
	for td := range filter.Batches(traces) {
		kept.Add(td)
	}
	return kept.Build(), nil
}

// hold returns the tree of all spans, and those of its traces that the filters keep.
func (in *inputs) hold(ctx context.Context, names []string) (*spantree.Tree, []spantree.Trace, error) {
	all := spantree.Builder{KeepSkew: in.keepSkew}
	err := in.read(ctx, names, otlpdata.Decoding(func(td ptrace.Traces) error {
		all.Add(td)
		return nil
	}))
	if err != nil {
		return nil, nil, err
	}
	tree := all.Build()
	traces := in.filter.Traces(tree)
	if len(traces) == 0 {
		return nil, nil, in.noMatch(tree)
	}
	return tree, traces, nil
}

// noMatch names a key that no attribute has, or lists the services if the user named none of them.
func (in *inputs) noMatch(tree *spantree.Tree) error {
	for _, condition := range in.filter.Where {
		if !tree.HasKey(condition.Key) {
			return fmt.Errorf("%w; no attribute has the key %q", errNoMatch, condition.Key)
		}
	}
	var services []string
	for _, r := range tree.Resources() {
		services = append(services, r.Service)
	}
	named := func(service string) bool { return slices.Contains(in.filter.Services, service) }
	if len(in.filter.Services) == 0 || slices.ContainsFunc(services, named) || in.hidesServices() {
		return errNoMatch
	}
	slices.Sort(services)
	const most = 20
	services = slices.Compact(services)
	if len(services) > most {
		services = append(services[:most], "…")
	}
	return fmt.Errorf("%w; the services are %s", errNoMatch, strings.Join(services, ", "))
}

func (in *inputs) hidesServices() bool {
	return len(in.redact) > 0 && redact.Keys(in.redact)("service.name")
}
