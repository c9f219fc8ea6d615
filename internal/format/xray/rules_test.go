package xray

import (
	"bytes"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/maptest"
)

func TestCallsNestAndTheShortestAreDroppedByDefault(t *testing.T) {
	// A coarse clock gives outer and inner the same times. Main has no entry.
	log := fdrLog(buffer(1, 0, enter(2, 0), enter(3, 0), enter(4, 1), custom(1, "x"),
		exit(4, 998), exit(3, 0), exit(2, 0), exit(1, 5), enter(5, 5)))
	opt := withSymbols(t, "[{id: 1, function-name: main}, {id: 2, function-name: outer}, "+
		"{id: 3, function-name: inner}, {id: 4, function-name: short}, {id: 5, function-name: hung}]")
	read := func(r io.Reader, _ format.Options, sink format.Sink) error { return Read(r, opt, sink) }
	for keepAll, want := range map[bool][]string{
		false: {"main", "  outer", "    inner", "      * custom event"},
		true:  {"main", "  outer", "    inner", "      short", "        * custom event"},
	} {
		got := maptest.Map(t, "xray", read, bytes.NewReader(log), keepAll)
		if diff := cmp.Diff(want, got.Outline(got.One("main"))); diff != "" {
			t.Errorf("keepAll %v (-want +got):\n%s", keepAll, diff)
		}
		if got.One("main").Attr("spanmark.start_unknown") != "true" ||
			got.One("hung").Attr("spanmark.unfinished") != "true" {
			t.Errorf("keepAll %v: the calls that the log holds in part are not flagged: %s", keepAll, got.JSON())
		}
	}
}
