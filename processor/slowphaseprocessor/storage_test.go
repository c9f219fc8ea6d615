package slowphaseprocessor

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/spanmark/spanmark/internal/testkit/storetest"
)

func withStorage(c *Config) { c.Storage = new(component.MustNewID("file_storage")) }

// restart stops the processor, and starts another on a store.
func (r *rig) restart(store *storetest.Store) {
	require.NoError(r, r.Shutdown(r.Context()))
	r.start()
	require.NoError(r, r.Traces.(*phaseProcessor).restore(r.Context(), store))
}

// kill returns what a store has at this moment, and starts another processor on that.
func (r *rig) kill(store *storetest.Store) *storetest.Store {
	left := store.Copy()
	r.failWith(errDown)
	require.NoError(r, r.Shutdown(r.Context()))
	r.failWith(nil)
	r.restart(left)
	return left
}

var judged = []string{"query", "request query 0.12"}

func TestATraceThatAKillPartsIsJudgedWholeAndSentOnce(t *testing.T) {
	byTenant := func(c *Config) { withStorage(c); c.MetadataKeys = []string{"x-tenant"} }
	inBubble(t, byTenant, func(r *rig) {
		store := storetest.New()
		r.restart(store)
		require.NoError(r, r.offer("a", trace(1, query)))
		store = r.kill(store)
		require.NoError(r, r.offer("a", trace(1, request)))
		store = r.kill(store)
		pass(settle)
		store = r.kill(store)
		pass(time.Hour)
		assert.Equal(r, judged, r.lines("a"))
		assert.Zero(r, store.Size())
	})
}

func TestOnlyTheTracesOfARequestThatHaveNotLeftComeBack(t *testing.T) {
	inBubble(t, withStorage, func(r *rig) {
		store := storetest.New()
		r.restart(store)
		both := trace(1, query, request)
		trace(2, query).ResourceSpans().MoveAndAppendTo(both.ResourceSpans())
		r.send(both)
		pass(settle)
		r.kill(store)
		r.send(trace(2, request))
		pass(settle)
		assert.Equal(r, append(judged, judged...), r.lines(""))
	})
}

func TestShutdownKeepsATraceWithoutItsRootUnlessToldToFlush(t *testing.T) {
	for flush, want := range map[bool][]string{false: {"request"}, true: {"request", "query"}} {
		inBubble(t, func(c *Config) { withStorage(c); c.FlushOnShutdown = flush }, func(r *rig) {
			store := storetest.New()
			r.restart(store)
			r.send(trace(1, query))
			quick := request
			quick.End = ms
			r.send(trace(2, quick))
			r.restart(store)
			assert.Equal(r, want, r.lines(""))
			pass(2 * time.Minute)
			assert.Equal(r, []string{"request", "query"}, r.lines(""))
		})
	}
}

func TestFailuresOfTheStorageAndOfTheNextConsumerShowInTheStatus(t *testing.T) {
	inBubble(t, withStorage, func(r *rig) {
		store := storetest.New()
		r.restart(store)
		store.Fail(errors.New("no space left"))
		err := r.offer("", trace(1, query, request))
		require.ErrorContains(r, err, "no space left")
		assert.False(r, consumererror.IsPermanent(err))
		store.Fail(nil)
		r.failWith(errDown)
		r.send(trace(1, query, request))
		pass(time.Hour)
		r.failWith(nil)
		pass(settle)
		assert.Equal(r, judged, r.lines(""))
		r.mu.Lock()
		defer r.mu.Unlock()
		bad, good := componentstatus.StatusRecoverableError, componentstatus.StatusOK
		assert.Equal(r, []componentstatus.Status{bad, good, bad, good}, r.statuses)
	})
}
