package markermapprocessor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

var badThenGood = []componentstatus.Status{componentstatus.StatusRecoverableError, componentstatus.StatusOK}

func TestAfterAKillEachMarkerComesOutOnce(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.send(miss, query, jobOpen)
		r.kill()
		r.send(request)
		r.kill()
		r.wait(due)
		r.kill()
		r.send(jobEnd)
		r.kill()
		r.wait(due)
		r.kill()
		r.wait(time.Hour)
		assert.Equal(r, []string{"request*miss", "query", "job"}, r.names())
		job := r.spans()[2]
		assert.EqualValues(r, 800, job.EndTimestamp()-job.StartTimestamp())
		assert.Zero(r, r.store.Size())
	})
}

func TestARequestThatIsSentAgainAfterAKillIsARepeat(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.send(query, jobOpen, jobEnd)
		r.kill()
		r.send(query, jobOpen, jobEnd)
		r.wait(due)
		assert.ElementsMatch(r, []string{"query", "job"}, r.names())
		r.wait(2 * r.config.MaxOpen)
		assert.Zero(r, r.store.Size())
	})
}

func TestAnOpenStartStaysInTheTraceOfItsChildrenThatHaveLeft(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		// The first marker keeps the trace that all came in, so the job gets another.
		r.send(span{name: "before", phase: "interval", id: 8, start: 1, end: 2})
		r.send(jobOpen, span{name: "step", phase: "interval", id: 9, start: 200, end: 300})
		r.wait(due)
		r.kill()
		r.send(jobEnd)
		r.wait(due)
		require.Equal(r, []string{"before", "step", "job"}, r.names())
		step, job := r.spans()[1], r.spans()[2]
		assert.Equal(r, job.SpanID(), step.ParentSpanID())
		assert.Equal(r, job.TraceID(), step.TraceID())
	})
}

func TestTheChildOfADroppedIntervalStillFindsItsParentAfterAKill(t *testing.T) {
	dropQueries := func(c *Config) {
		withStorage(c)
		c.Rules = []map[string]any{{"match": map[string]any{"name": "query"}, "drop": true}}
	}
	withRig(t, dropQueries, func(r *rig) {
		r.send(span{name: "lock", phase: "interval", id: 9, parent: query.id, start: 21, end: 22})
		r.send(query)
		r.wait(time.Second)
		r.kill()
		r.wait(2 * due)
		require.Equal(r, []string{"lock"}, r.names())
		assert.Equal(r, spanID(request.id), r.spans()[0].ParentSpanID())
		r.wait(2 * r.config.MaxOpen)
		assert.Zero(r, r.store.Size())
	})
}

// jobs returns the requests of jobs on several threads, each with a step, and an instant in that.
func jobs(random *rand.Rand) [][]span {
	requests := make([][]span, 30)
	for job := range uint64(40) {
		at, thread := time.Duration(job)*1000, map[string]any{"thread.id": int64(job)}
		first := random.IntN(len(requests))
		last := first + random.IntN(len(requests)-first)
		middle := first + random.IntN(last-first+1)
		id, parent := 10*job+10, 1+job%3
		requests[first] = append(requests[first], span{"job", "start", id, parent, at, at, thread})
		requests[middle] = append(requests[middle],
			span{"tick", "instant", id + 1, parent, at + 15, at + 15, thread},
			span{"step", "interval", id + 2, parent, at + 10, at + 20, thread})
		requests[last] = append(requests[last], span{"job", "end", id + 3, parent, at + 90, at + 90, thread})
	}
	return slices.DeleteFunc(requests, func(spans []span) bool { return len(spans) == 0 })
}

func TestKillsAndOutagesAtRandomChangeNoSpan(t *testing.T) {
	run := func(seed uint64, disturb func(*rig, *rand.Rand)) (lines []string) {
		withRig(t, withStorage, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			for _, spans := range jobs(random) {
				r.send(spans...)
				r.wait(700 * time.Millisecond)
				disturb(r, random)
			}
			r.answer(nil)
			r.wait(time.Minute)
			for _, s := range r.spans() {
				lines = append(lines, fmt.Sprint(s.Name(), s.TraceID(), s.SpanID(), s.ParentSpanID(),
					s.StartTimestamp(), s.EndTimestamp(), s.Events().Len(), s.Attributes().AsRaw()))
			}
			assert.Zero(r, r.store.Size())
		})
		slices.Sort(lines)
		return lines
	}
	for seed := range uint64(20) {
		want := run(seed, func(*rig, *rand.Rand) {})
		require.Len(t, want, 80)
		got := run(seed, func(r *rig, random *rand.Rand) {
			switch random.IntN(8) {
			case 0, 1:
				r.kill()
			case 2:
				r.answer(errDown)
			case 3:
				r.answer(nil)
			}
		})
		require.Equal(t, want, got, "seed %d", seed)
	}
}

func TestShutdownKeepsOpenStartsForTheNextRunUnlessToldToFlush(t *testing.T) {
	for _, flush := range []bool{false, true} {
		withRig(t, func(c *Config) { withStorage(c); c.FlushOnShutdown = flush }, func(r *rig) {
			r.send(query, jobOpen)
			require.NoError(r, r.Shutdown(r.Context()))
			assert.Len(r, spantest.Named(r.spans(), "query"), 1)
			before := r.metric("held")
			r.start()
			assert.Equal(r, flush, r.metric("held") == before)
			r.send(jobEnd)
			r.wait(due)
			found := spantest.Named(r.spans(), "job")
			assert.Equal(r, flush, len(found) == 2)
			assert.Equal(r, flush, found[0].Attr(marker.KeyUnfinished) != "")
		})
	}
}

func TestWhatShutdownCannotSendWaitsForTheNextRun(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.answer(errDown)
		r.send(query)
		require.NoError(r, r.Shutdown(r.Context()))
		r.answer(nil)
		r.start()
		r.wait(due)
		assert.Equal(r, []string{"query"}, r.names())
		assert.Zero(r, r.metric("lost"))
	})
}

func TestStoredMarkersKeepTheirTenants(t *testing.T) {
	withRig(t, func(c *Config) { withStorage(c); c.MetadataKeys = []string{"X-Tenant"} }, func(r *rig) {
		require.NoError(r, r.sendAs("a", jobOpen))
		require.NoError(r, r.sendAs("b", jobOpen))
		r.config.MetadataCardinalityLimit = 1
		r.kill()
		require.NoError(r, r.sendAs("b", jobEnd))
		r.wait(due)
		require.Equal(r, []string{"job"}, r.names())
		assert.Equal(r, []string{"b"}, r.deliveries()[0].metadata.Get("x-tenant"))
		assert.Empty(r, r.deliveries()[0].metadata.Get("authorization"))
	})
}

func TestARequestThatCannotBeStoredIsRefusedWholeAndShownInTheStatus(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.store.Fail(errors.New("no space left"))
		err := r.ConsumeTraces(r.Context(), traces(request, miss))
		require.ErrorContains(r, err, "no space left")
		assert.False(r, consumererror.IsPermanent(err))
		r.store.Fail(nil)
		r.send(request, miss)
		r.wait(due)
		assert.Equal(r, []string{"request*miss"}, r.names())
		assert.Equal(r, badThenGood, r.reported())
	})
}

func TestARequestThatTheNextConsumerRefusesIsNotKept(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.answer(errDown)
		require.ErrorIs(r, r.ConsumeTraces(r.Context(), traces(request, query)), errDown)
		assert.Zero(r, r.store.Size())
	})
}

func TestTheStatusIsBadWhileTheNextConsumerRefuses(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answer(errDown)
		r.send(query)
		r.wait(time.Minute)
		assert.Equal(r, badThenGood[:1], r.reported())
		r.answer(nil)
		r.wait(backoff.MaxPause + time.Second)
		assert.Equal(r, badThenGood, r.reported())
	})
}

func TestTheStatusIsBadWhileTheNextConsumerRefusesOrdinarySpans(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answer(consumererror.NewPermanent(errDown))
		require.Error(r, r.ConsumeTraces(r.Context(), traces(request)))
		assert.Empty(r, r.reported())
		r.answer(errDown)
		require.Error(r, r.ConsumeTraces(r.Context(), traces(request)))
		assert.Equal(r, badThenGood[:1], r.reported())
		r.answer(nil)
		r.send(request)
		assert.Equal(r, badThenGood, r.reported())
	})
}

func TestAStorageThatIsNotThereStopsTheStart(t *testing.T) {
	config := defaultConfig().(*Config)
	withStorage(config)
	p, err := NewFactory().CreateTraces(t.Context(), processortest.NewNopSettings(typ), config, consumertest.NewNop())
	require.NoError(t, err)
	assert.ErrorContains(t, p.Start(t.Context(), componenttest.NewNopHost()),
		"storage: file_storage is not a storage extension listed in service::extensions")
	assert.NoError(t, p.Shutdown(t.Context()))
}

func TestWithStorageOrdinarySpansThatNoQueueCouldReadBackAreRefused(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		td := traces(request)
		attrs := spantest.Spans(td)[0].Attributes()
		for range 40 {
			attrs = attrs.PutEmptyMap("in")
		}
		assert.True(r, consumererror.IsPermanent(r.ConsumeTraces(r.Context(), td)))
		assert.Empty(r, r.names())
	})
}

func (r *rig) sendFromKafka(partition, offset int, spans ...span) {
	md := client.NewMetadata(map[string][]string{
		"kafka.topic":     {"spanmark"},
		"kafka.partition": {strconv.Itoa(partition)},
		"kafka.offset":    {strconv.Itoa(offset)},
	})
	require.NoError(r, r.ConsumeTraces(client.NewContext(r.Context(), client.Info{Metadata: md}), traces(spans...)))
}

func TestAStartDoesNotPairAcrossAGapInItsPartition(t *testing.T) {
	for _, gap := range []int{0, 1} {
		withRig(t, func(c *Config) { withStorage(c); c.KafkaOffsets = true }, func(r *rig) {
			r.sendFromKafka(0, 10, jobOpen)
			r.sendFromKafka(1, 500, request)
			r.sendFromKafka(1, 600, request)
			r.sendFromKafka(0, 11, request)
			r.kill()
			r.sendFromKafka(0, 12+gap, jobEnd)
			r.kill()
			r.wait(time.Hour)
			var flags []string
			for _, job := range spantest.Named(r.spans(), "job") {
				flags = append(flags, job.Attr(marker.KeyStartUnknown)+"/"+job.Attr(marker.KeyUnfinished))
			}
			assert.Equal(r, [][]string{{"/"}, {"true/", "/true"}}[gap], flags)
		})
	}
}
