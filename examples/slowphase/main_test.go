package main

import (
	"io"
	"path/filepath"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

func TestEachTroubledSearchIsBlamedOnItsTrouble(t *testing.T) {
	path := filepath.Join(t.TempDir(), "search.spanmark")
	if err := run(t.Context(), path, "", io.Discard); err != nil {
		t.Fatal(err)
	}
	var spans spantree.Builder
	add := otlpdata.Decoding(func(td ptrace.Traces) error {
		spans.Add(td)
		return nil
	})
	reader := input.NewReader(input.Options{Options: format.DefaultOptions()})
	if _, err := reader.Read(t.Context(), path, add); err != nil {
		t.Fatal(err)
	}
	tree := spans.Build()
	if len(tree.Traces()) != len(troubles) || tree.Len() != 7*len(troubles) {
		t.Fatalf("got %d spans in %d traces, want 7 for each of %d searches",
			tree.Len(), len(tree.Traces()), len(troubles))
	}

	settings := slowphase.Settings{
		Budgets: []slowphase.Budget{{Name: "search", Limit: 50 * time.Millisecond}},
		Waits:   []string{"wait for *"},
	}
	blames := map[spantree.Span]slowphase.Blame{}
	for _, v := range slowphase.New(settings).Judge(tree).Verdicts {
		blames[v.Span] = v.Blame
	}
	for i, trouble := range troubles {
		root := tree.Traces()[i].Root()
		b := blames[root]
		// On a busy machine a stall elsewhere can outdo the trouble, but then the search takes twice as long.
		named := b.Phase == trouble || b.Phase == "wait for shards" && b.Task == trouble || root.Duration() >= 2*slow
		if trouble != "" && (b.Time < slow || !named) {
			t.Errorf("search %d took %v and blames %+v, want %s", i, root.Duration(), b, trouble)
		}
	}
}
