package keepprocessor

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// fillUp sends failed requests until one is refused, and returns how many were taken.
func (r *rig) fillUp(tenant string) int {
	for n := range 1000 {
		root := failedRoot(n)
		root.name = strings.Repeat("x", 10<<10)
		if err := r.offer(tenant, request(root)); err != nil {
			require.ErrorIs(r, err, errFull)
			require.False(r, consumererror.IsPermanent(err))
			return n
		}
	}
	r.Fatal("no request is refused")
	return 0
}

func TestKeptSpansOutlastAnOutageAndTheRing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.failWith(errDown)
		r.send(span{trace: 5000, name: "early"})
		r.send(failedRoot(5000))
		r.wrap()
		taken := r.fillUp("")
		assert.Less(r, taken*10<<10, 300<<10, "about a quarter of the buffer")
		pass(time.Hour)
		assert.ErrorIs(r, r.fault(), errDown)
		assert.EqualValues(r, 2+taken, r.sum("waiting"))
		assert.EqualValues(r, 1, r.sum("refused"))

		r.failWith(nil)
		pass(5 * time.Second)
		assert.Len(r, r.spans(""), 2+taken)
		assert.NoError(r, r.fault())
		assert.Empty(r, r.series("lost"))
		r.send(failedRoot(5001))
	})
}

func TestARetryRepeatsNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		spans := []span{{trace: -1, name: "head"}, {trace: 1, name: "child"}, failedRoot(1), {trace: 2, name: "held"}}
		r.failWith(errDown)
		require.ErrorIs(r, r.offer("", request(spans...)), errDown)
		r.failWith(nil)
		r.send(spans...)
		r.send(spans[1:]...) // As if the answer had been lost.
		r.notice(1, 2)
		r.expect("child error", "head", "held notice", "root error")
		r.send(spans[1:]...)
		r.expect("child error", "head", "held notice", "root error")
	})
}

func TestATraceThatIsForgottenAndKeptAgainRepeatsNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(span{trace: 1, name: "early"})
		r.notice(1)
		r.expect("early notice")
		r.keeper.packer, r.keeper.traces = newPacker(), keep.NewTraces(r.config.policy())
		r.send(failedRoot(1))
		r.expect("early notice", "root error")
	})
}

func TestAnErrorAboutThePassingSpansLosesNoneToHold(t *testing.T) {
	inBubble(t, func(r *rig) {
		head := span{trace: -1}
		r.failWith(consumererror.NewTraces(errDown, request(head)))
		partial, _ := errors.AsType[consumererror.Traces](r.offer("", request(head, span{trace: 1})))
		assert.Equal(r, 2, partial.Data().SpanCount())

		r.failWith(consumererror.NewPermanent(errDown))
		assert.True(r, consumererror.IsPermanent(r.offer("", request(head, span{trace: 1, name: "held"}))))
		r.failWith(nil)
		r.notice(1)
		r.expect("held notice")
	})
}

func TestWhatIsGivenUpIsCounted(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.failWith(consumererror.NewPermanent(errDown))
		r.send(failedRoot(1), span{trace: 1})
		pass(promptly)
		assert.Equal(r, map[string]int64{"cause=next_consumer": 2}, r.series("lost"))
		r.failWith(errDown)
		r.send(failedRoot(2))
		pass(time.Minute - time.Second)
		assert.EqualValues(r, 1, r.sum("waiting"))
		pass(10 * time.Second)
		assert.Equal(r, map[string]int64{"cause=next_consumer": 3}, r.series("lost"))
		r.failWith(nil)
		r.restart()
		r.expect()
	}, onDisk(t), func(c *Config) { c.RetryFor = time.Minute })
}

func TestShutdownPassesOnWhatIsKept(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(span{trace: 1, name: "noticed"}, span{trace: 2, name: "other"})
		r.failWith(errDown)
		r.send(failedRoot(3))
		pass(time.Minute)
		time.AfterFunc(time.Second, func() { r.failWith(nil) })
		r.notice(1)
		require.NoError(r, r.Shutdown(r.Context()))
		assert.Equal(r, []string{"noticed notice", "root error"}, r.lines(""))
		assert.ErrorIs(r, r.offer("", request(span{trace: -1})), relay.ErrClosed)
		assert.ErrorContains(r, r.offer("", request(span{trace: 1})), "shutting down")
	})
}

func TestShutdownSaysWhatItLost(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.failWith(errDown)
		r.send(failedRoot(1), span{trace: 1})
		began := time.Now()
		require.ErrorContains(r, r.Shutdown(r.Context()), "keep lost 2 kept spans")
		assert.InDelta(r, 10, time.Since(began).Seconds(), 0.2)
	})
}

func TestATenantWhoseSendsFailHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.answerBy(func(tenant string) error { return map[string]error{"a": errDown}[tenant] })
		taken := r.fillUp("a")
		require.NoError(r, r.offer("b", request(failedRoot(5000))))
		assert.ErrorContains(r, r.offer("c", request(span{trace: 1})), "metadata_cardinality_limit")
		pass(promptly)
		assert.Equal(r, []string{"root error"}, r.lines("b"))

		r.failWith(nil)
		pass(time.Minute)
		assert.Len(r, r.spans("a"), taken)
		assert.NoError(r, r.offer("c", request(span{trace: 1})), "the idle tenants have retired")
	}, byTenant, func(c *Config) { c.MetadataCardinalityLimit = 2 })
}

func TestConcurrentSendersAndNoticesGiveEachSpanOnce(t *testing.T) {
	const senders, traces = 4, 300
	r := newRig(t, onDisk(t))
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			for n := range traces {
				assert.NoError(t, r.offer("", request(span{trace: n, name: fmt.Sprint(sender, "/", n)})))
				if n%senders == sender && n%3 == 0 {
					r.notice(n)
				}
			}
		})
	}
	group.Wait()
	require.NoError(t, r.Shutdown(t.Context()))
	var want []string
	for n := 0; n < traces; n += 3 {
		for sender := range senders {
			want = append(want, fmt.Sprint(sender, "/", n, " notice"))
		}
	}
	assert.ElementsMatch(t, want, r.lines(""))
}
