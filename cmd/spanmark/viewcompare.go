package main

import (
	"context"
	"io"
	"path/filepath"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/filter"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/termtext"
)

// writeComparison writes a profile of each of two inputs into dir.
func (out *outputs) writeComparison(ctx context.Context, dir string, names []string) (views, error) {
	trees, err := out.bothTrees(ctx, names)
	if err != nil {
		return views{}, err
	}
	traces := compare.Balanced(trees)
	if len(traces[0]) < len(trees[0].Traces()) || len(traces[1]) < len(trees[1].Traces()) {
		out.app.say("the viewer subtracts totals, so each kind of request is thinned to the same number: "+
			"%s of %s before, and %s of %s after", termtext.Number(len(traces[0])),
			termtext.Count(len(trees[0].Traces()), "trace"),
			termtext.Number(len(traces[1])), termtext.Number(len(trees[1].Traces())))
	}
	v := views{paths: []string{filepath.Join(dir, "before.json.gz"), filepath.Join(dir, "after.json.gz")}}
	for i, path := range v.paths {
		profile, err := output.Collect(out.sourceOf(traces[i]), out.profileOptions(names[i:i+1])...)
		if err != nil {
			return views{}, err
		}
		err = atomicfile.Write(path, 0o666, func(w io.Writer) error {
			_, err := profile.WriteTo(watched{ctx, w, func(int) {}})
			return err
		})
		if err != nil {
			return views{}, err
		}
	}
	return v, nil
}

func (out *outputs) sourceOf(traces []spantree.Trace) output.Source {
	return func(yield func(otlpdata.Batch) error) error {
		for td := range filter.Batches(traces) {
			out.spans += td.SpanCount()
			if err := yield(otlpdata.Decoded(td)); err != nil {
				return err
			}
		}
		return nil
	}
}
