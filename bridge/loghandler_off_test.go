//go:build spanmark_off

package bridge_test

import (
	"log/slog"
	"strings"
	"testing"
)

func TestLinesAreOnlyPassedOnWhenMarkersAreCompiledAway(t *testing.T) {
	rec := newRecorder(t)
	var printed strings.Builder
	logger := newLogger(slog.NewTextHandler(&printed, nil)).With("k", "v")
	logger.Info("line")
	equal(t, "printed", strings.HasSuffix(printed.String(), "msg=line k=v\n"), true)
	equal(t, "debug is enabled", logger.Enabled(t.Context(), slog.LevelDebug), false)
	equal(t, "spans", len(snapshot(t, rec)), 0)
}
