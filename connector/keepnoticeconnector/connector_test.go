package keepnoticeconnector

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/spanmark/spanmark/connector/keepnoticeconnector/internal/metadatatest"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
)

// A rig is a started connector, with the host and the pipeline around it.
type rig struct {
	component.Host
	consumertest.LogsSink
	t         *testing.T
	connector *noticeConnector
	telemetry *componenttest.Telemetry

	mu sync.Mutex
	// answer, if set, is called for each batch, and refuses it by returning an error.
	answer func() error
	fault  error
}

// withRig runs a test on a clock of its own.
func withRig(t *testing.T, maxWaiting int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Host: componenttest.NewNopHost(), t: t, telemetry: componenttest.NewTelemetry()}
		cfg := &Config{MaxWaiting: maxWaiting, ShutdownTimeout: 5 * time.Second}
		var err error
		r.connector, err = newConnector(metadatatest.NewSettings(r.telemetry), cfg, r)
		require.NoError(t, err)
		require.NoError(t, r.connector.Start(t.Context(), r))
		test(t, r)
		require.NoError(t, r.connector.Shutdown(t.Context()))
	})
}

func (r *rig) Report(event *componentstatus.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = event.Err()
}

func (r *rig) status() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func (r *rig) answerWith(answer func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		if err := answer(); err != nil {
			return err
		}
	}
	return r.LogsSink.ConsumeLogs(ctx, logs)
}

// sendKept sends one request with a kept span of each trace, and sees that it neither fails nor waits.
func (r *rig) sendKept(traces ...int) {
	require.Zero(r.t, r.timeKept(traces...))
	synctest.Wait()
}

// timeKept returns how long such a request took.
func (r *rig) timeKept(traces ...int) time.Duration {
	td := ptrace.NewTraces()
	for _, n := range traces {
		addSpan(td, n, 7, keptFor("slow"))
	}
	td.MarkReadOnly()
	began := time.Now()
	assert.NoError(r.t, r.connector.ConsumeTraces(r.t.Context(), td))
	return time.Since(began)
}

func (r *rig) noticed() (traces []int) {
	for _, logs := range r.AllLogs() {
		entries, _ := noticelog.Decode(logs)
		for _, e := range entries {
			traces = append(traces, int(e.TraceID[14])<<8|int(e.TraceID[15]))
		}
	}
	return traces
}

func (r *rig) count(name string) (sum int) {
	found, err := r.telemetry.GetMetric("otelcol_connector_keep_notice_" + name)
	require.NoError(r.t, err)
	for _, point := range found.Data.(metricdata.Sum[int64]).DataPoints {
		sum += int(point.Value)
	}
	return sum
}

func TestANoticeCarriesNothingOfTheUsers(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		r.sendKept(1)
		text, err := new(plog.JSONMarshaler).MarshalLogs(r.AllLogs()[0])
		require.NoError(t, err)
		assert.JSONEq(t, `{"resourceLogs": [{"resource": {}, "scopeLogs": [{"scope": {}, "logRecords": [{
			"eventName": "spanmark.keep_notice", "traceId": "00000000000000000000000000000001", "body": {},
			"timeUnixNano": "7", "observedTimeUnixNano": "946684800000000000",
			"attributes": [{"key": "spanmark.kept.reason", "value": {"stringValue": "slow"}}]}]}]}]}`, string(text))
	})
}

func TestATraceCausesOneNotice(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		r.sendKept(1, 2, 1)
		r.sendKept(2)
		r.sendKept(2, 3)
		assert.Equal(t, []int{1, 2, 3}, r.noticed())
		assert.Equal(t, []int{3, 3, 0}, []int{r.count("made"), r.count("sent"), r.count("lost")})
	})
}

func TestManyNoticesLeaveInBatchesThatKafkaTakes(t *testing.T) {
	withRig(t, 20_000, func(t *testing.T, r *rig) {
		var traces []int
		for n := range 20_000 {
			traces = append(traces, n+1)
		}
		r.sendKept(traces...)
		assert.Equal(t, traces, r.noticed())
		for _, logs := range r.AllLogs() {
			assert.Less(t, new(plog.ProtoMarshaler).LogsSize(logs), 1_000_000)
		}
	})
}

func TestRefusedNoticesWaitAndShowInTheStatus(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		r.answerWith(func() error { return errors.New("the broker is down") })
		r.sendKept(1)
		time.Sleep(time.Hour)
		require.ErrorContains(t, r.status(), "the broker is down")
		r.sendKept(2, 3, 4)
		require.ErrorContains(t, r.status(), "max_waiting")

		r.answerWith(nil)
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Equal(t, []int{1, 3, 4}, r.noticed())
		assert.Equal(t, 1, r.count("lost"))
		assert.NoError(t, r.status())
	})
}

func TestNoticesThatAreRefusedForGoodAreCounted(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		r.answerWith(func() error { return consumererror.NewPermanent(errors.New("no such topic")) })
		r.sendKept(1, 2)
		require.ErrorContains(t, r.status(), "no such topic")
		r.answerWith(nil)
		r.sendKept(3)
		assert.Equal(t, []int{3}, r.noticed())
		assert.Equal(t, 2, r.count("lost"))
	})
}

// Otherwise a kill would lose the notice of a span whose sender has forgotten it.
func TestARequestIsAnsweredOnceThePipelineHasItsNotices(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		const write = 30 * time.Millisecond
		r.answerWith(func() error { return errors.New("busy") })
		r.sendKept(1)
		r.answerWith(func() error { time.Sleep(write); return nil })
		time.Sleep(2 * time.Second)

		var requests sync.WaitGroup
		requests.Go(func() { assert.Equal(t, write, r.timeKept(2)) })
		synctest.Wait()
		requests.Go(func() { assert.Equal(t, write, r.timeKept(2), "its notice is on the way") })
		synctest.Wait()
		assert.Equal(t, 2*write, r.timeKept(3))
		assert.Equal(t, []int{1, 2, 3}, r.noticed())
		requests.Wait()
	})
}

func TestAPipelineThatHangsDelaysOneRequestAndNotShutdown(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		release := make(chan error)
		defer close(release)
		r.answerWith(func() error { return <-release })
		assert.Equal(t, time.Second, r.timeKept(1))
		r.sendKept(2, 3)
		time.Sleep(11 * time.Second)
		require.ErrorContains(t, r.status(), "does not answer")

		began := time.Now()
		require.NoError(t, r.connector.Shutdown(t.Context()))
		assert.Equal(t, 5*time.Second, time.Since(began))
		assert.Equal(t, 3, r.count("lost"))
	})
}

func TestShutdownPassesOnWhatWaits(t *testing.T) {
	withRig(t, 10, func(t *testing.T, r *rig) {
		r.answerWith(func() error { return errors.New("busy") })
		r.sendKept(1)
		r.sendKept(2)
		time.AfterFunc(2*time.Second, func() { r.answerWith(nil) })
		require.NoError(t, r.connector.Shutdown(t.Context()))
		assert.Equal(t, []int{1, 2}, r.noticed())
	})
}
