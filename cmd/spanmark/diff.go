package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/diff"
	"github.com/spanmark/spanmark/internal/cli/gate"
	"github.com/spanmark/spanmark/internal/cli/htmlpage"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/input"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Say what changed between two inputs",
		Long: `Diff compares the requests of two inputs. For each kind it gives the change in rate,
errors and percentiles, and says which calls are slower, made more often, new, gone
or failing, and which services are to blame. It leaves out what chance explains.

An input can be a folder of files. The filters apply to each of the two, and -o
chooses the format as it does for report.`,
		Example: `  spanmark diff before.jsonl after.jsonl
  spanmark diff -o diff.html main/ branch/
  spanmark diff --fail-on 'p95>10%' --fail-on 'errors>1%' main/ branch/
  spanmark diff --json before.jsonl after.jsonl | jq -r '.suspects[0].service'`,
		Args: needTwoInputs,
	}
	ans := a.newPlainAnswers(cmd)
	doc := ans.newDocument(cmd)
	conditions := gateFlag(cmd, gate.ParseForDiff,
		"exit with 1 if a figure surely grows by more, as in 'p95>10%', 'GET /cart:p99>50ms' or 'errors>1%'")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		var comparison *compare.Comparison
		err := doc.write(cmd, names, func(format output.ReportFormat, w io.Writer, textPage *termpage.Page) error {
			trees, err := ans.bothTrees(cmd.Context(), names)
			if err != nil {
				return err
			}
			var paths compare.Paths
			comparison = compare.Diff(compare.NewSide(trees[0], &paths), compare.NewSide(trees[1], &paths))
			switch d := diff.New(comparison); format {
			case output.JSON:
				return d.WriteJSON(w)
			case output.HTML:
				return htmlpage.WriteDiff(w, d, doc.pageOptions(cmd, fileNames(names[:1])+" → "+fileNames(names[1:])))
			default:
				return d.WriteText(textPage, doc.rows())
			}
		})
		if !mayJudge(err) {
			return err
		}
		return a.enforce(gate.JudgeDiff(*conditions, comparison))
	}
	return cmd
}

func needTwoInputs(_ *cobra.Command, args []string) error {
	switch {
	case len(args) != 2:
		return fmt.Errorf("name two inputs, BEFORE and AFTER, not %d; a folder can hold several files", len(args))
	case args[0] == "-" && args[1] == "-":
		return errors.New("standard input can be read only once")
	}
	return nil
}

// bothTrees reads two inputs, each as if it were the only one.
func (in *inputs) bothTrees(ctx context.Context, names []string) (trees [2]*spantree.Tree, err error) {
	// This keeps a credential from going to two origins.
	if _, err := parseHeader(in.headers, names); err != nil {
		return trees, err
	}
	for i, name := range names {
		side := *in
		if !input.IsURL(name) {
			side.headers = nil
		}
		trees[i], err = side.tree(ctx, []string{name})
		if errors.Is(err, errNoMatch) {
			err = fmt.Errorf("%s: %w", fileNames([]string{name}), err)
		}
		if err != nil {
			return trees, err
		}
		in.sawDamage = side.sawDamage
	}
	return trees, nil
}
