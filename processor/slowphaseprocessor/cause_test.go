package slowphaseprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestAVerdictNamesTheWaitInItsPhase(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.send(tracegen.Table(`
			1 0 web server 0 150 request
			2 1 web -     10 130 query
			3 2 web -     20 120 waiting for sync.Mutex | code.stacktrace=main.get\n\tstore.go:41 | ` + tracegen.Wait))
		pass(settle)
		assert.Contains(r, r.lines(""), "request query 0.12")
		judged := spantest.Named(spantest.Spans(r.batches("")...), "request")[0]
		assert.Equal(r, "waiting for sync.Mutex at store.go:41", judged.Attr("spanmark.slow_phase.cause"))
		assert.Equal(r, "0.1", judged.Attr("spanmark.slow_phase.cause.duration"))
	})
}
