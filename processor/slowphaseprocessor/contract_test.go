package slowphaseprocessor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/metric/metricdata/metricdatatest"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/processor/slowphaseprocessor/internal/metadatatest"
)

func TestTheStandardMetricsCountSpansInAndOut(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.send(trace(1, request, query))
		pass(settle)
		r.send(trace(2, request))
		name := attribute.NewSet(attribute.String("processor", "slow_phase"), attribute.String("otel.signal", "traces"))
		items := func(n int64) []metricdata.DataPoint[int64] {
			return []metricdata.DataPoint[int64]{{Value: n, Attributes: name}}
		}
		metadatatest.AssertEqualProcessorIncomingItems(r.T, r.telemetry, items(3), metricdatatest.IgnoreTimestamp())
		metadatatest.AssertEqualProcessorOutgoingItems(r.T, r.telemetry, items(2), metricdatatest.IgnoreTimestamp())
	})
}

func TestARequestThatNestsTooDeepIsRefusedAndHarmsNoOthers(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		assert.True(r, consumererror.IsPermanent(r.offer("", tracegen.TooDeep(trace(1, request)))))
		r.send(trace(2, request, query))
		pass(settle)
		assert.Equal(r, []string{"request query 0.12", "query"}, r.lines(""))
	})
}

func TestShutdownKeepsToItsContextThoughTheConsumerDoesNot(t *testing.T) {
	inBubble(t, defaults, func(r *rig) {
		r.answerBy(func(context.Context, string) error { time.Sleep(time.Hour); return errDown })
		r.send(trace(1, request))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		start := time.Now()
		require.ErrorIs(r, r.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(r, time.Second+relay.Grace, time.Since(start))
		pass(time.Hour)
		assert.EqualValues(r, 1, r.sum("lost"))
	})
}
