package backoff_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

func TestPausesGrowToTheirBoundAndVary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b backoff.Backoff
		seen := map[time.Duration]bool{}
		for try := range 30 {
			b.Note(errors.New("down"))
			if want := min(backoff.MinPause<<try, backoff.MaxPause); b.Left() > want || b.Left() < want/2 {
				t.Fatalf("pause %d is %v, want between half and all of %v", try, b.Left(), want)
			}
			seen[b.Left()] = true
		}
		if len(seen) < 20 {
			t.Errorf("only %d of 30 pauses differ", len(seen))
		}
		if b.Note(nil); b.Left() != 0 {
			t.Errorf("after a success the pause is %v", b.Left())
		}
	})
}
