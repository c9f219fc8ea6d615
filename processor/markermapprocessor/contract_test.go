package markermapprocessor

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/metric/metricdata/metricdatatest"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/processor/markermapprocessor/internal/metadatatest"
)

func TestMetricsNameTheProcessorAndIncludeTheStandardOnes(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.send(request, jobOpen, jobEnd)
		r.wait(due)
		name := attribute.String("processor", "marker_map")
		labels := attribute.NewSet(name, attribute.String("otel.signal", "traces"))
		items := func(n int64) []metricdata.DataPoint[int64] {
			return []metricdata.DataPoint[int64]{{Value: n, Attributes: labels}}
		}
		metadatatest.AssertEqualProcessorIncomingItems(r.T, r.telemetry, items(3), metricdatatest.IgnoreTimestamp())
		metadatatest.AssertEqualProcessorOutgoingItems(r.T, r.telemetry, items(2), metricdatatest.IgnoreTimestamp())
		r.send(query)
		assert.Equal(r, []int64{3, 1}, []int64{r.metric("received", name), r.metric("held", name)})
	})
}

func TestWhatIsHeldSharesNothingWithItsRequest(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		td := traces(span{name: "load", phase: "interval", id: 1, attrs: map[string]any{"list": []any{"a"}}})
		resource, attrs := td.ResourceSpans().At(0).Resource().Attributes(), spantest.Spans(td)[0].Attributes()
		resource.PutStr("service.name", "shop")
		require.NoError(r, r.ConsumeTraces(r.Context(), td))
		list, _ := attrs.Get("list")
		list.Slice().At(0).SetStr("changed")
		resource.PutStr("service.name", "changed")
		r.wait(due)
		assert.Equal(r, "shop", r.spans()[0].Service())
		assert.Equal(r, map[string]any{"list": []any{"a"}}, r.spans()[0].Attributes().AsRaw())
	})
}

func TestAReadOnlyRequestIsLeftAsItIs(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		for _, td := range []ptrace.Traces{traces(miss, query), traces(request)} {
			td.MarkReadOnly()
			require.NoError(r, r.ConsumeTraces(r.Context(), td))
		}
		r.wait(due)
		assert.Equal(r, []string{"request*miss", "query"}, r.names())
	})
}

func TestRetryingOnlyThePartThatFailedLosesNoMarker(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answer(consumererror.NewTraces(errDown, traces(request)))
		failed, ok := errors.AsType[consumererror.Traces](r.ConsumeTraces(r.Context(), traces(request, query)))
		require.True(r, ok)
		r.answer(nil)
		require.NoError(r, r.ConsumeTraces(r.Context(), failed.Data()))
		r.wait(due)
		assert.Equal(r, []string{"request", "query"}, r.names())
	})
}

func TestMarkersThatNestTooDeepAreRefusedAndHarmNoOthers(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answer(errDown)
		assert.True(r, consumererror.IsPermanent(r.ConsumeTraces(r.Context(), tracegen.TooDeep(traces(miss)))))
		r.send(query)
		r.wait(due)
		r.answer(nil)
		r.wait(backoff.MaxPause)
		assert.Equal(r, []string{"query"}, r.names())
	})
}

func TestShutdownKeepsToItsContextThoughTheConsumerDoesNot(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.answerWith(func(context.Context) error { time.Sleep(time.Hour); return errDown })
		r.send(query)
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		start := time.Now()
		require.ErrorIs(r, r.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(r, time.Second+relay.Grace, time.Since(start))
		require.ErrorIs(r, r.ConsumeTraces(r.Context(), traces(request)), relay.ErrClosed)
		r.wait(time.Hour)
		assert.EqualValues(r, 1, r.metric("lost"))
	})
}
