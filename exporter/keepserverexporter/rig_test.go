package keepserverexporter

import (
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/exporter/keepserverexporter/internal/metadatatest"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A rig is an exporter that has not been started. Its polls need no network.
type rig struct {
	*serverExporter
	t       *testing.T
	metrics *componenttest.Telemetry
}

func newRig(t *testing.T, maxNotices int) *rig {
	cfg := defaultConfig().(*Config)
	cfg.MaxNotices = maxNotices
	metrics := componenttest.NewTelemetry()
	e, err := newExporter(metadatatest.NewSettings(metrics), cfg)
	require.NoError(t, err)
	return &rig{serverExporter: e, t: t, metrics: metrics}
}

func noticeOf(number int) keep.Notice {
	var id trace.TraceID
	binary.BigEndian.PutUint64(id[8:], uint64(number))
	return keep.Notice{TraceID: id, Reason: keep.Slow, Time: 7}
}

// numbers returns those from first to last.
func numbers(first, last int) (all []int) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

func (r *rig) add(traces ...int) { r.addMadeAt(time.Now(), traces...) }

func (r *rig) addMadeAt(made time.Time, traces ...int) {
	var entries []noticelog.Entry
	for _, n := range traces {
		entries = append(entries, noticelog.Entry{Notice: noticeOf(n), Made: made})
	}
	require.NoError(r.t, r.consume(r.t.Context(), noticelog.Encode(entries)))
}

// An answer is that to a poll, with the time that it took.
type answer struct {
	traces         []int
	cursor, missed string
	took           time.Duration
}

func (r *rig) request(cursor string) *http.Request {
	return httptest.NewRequestWithContext(r.t.Context(), http.MethodGet, "/v1/notices?cursor="+cursor, nil)
}

func (r *rig) poll(cursor string) answer {
	began, w := time.Now(), httptest.NewRecorder()
	r.answerPoll(w, r.request(cursor))
	a := answer{cursor: w.Header().Get("Spanmark-Cursor"), missed: w.Header().Get("Spanmark-Missed")}
	a.took = time.Since(began)
	for line := range strings.Lines(w.Body.String()) {
		number, _ := strconv.ParseInt(strings.TrimSuffix(line, " 7 slow\n"), 16, 64) // Another line gives zero.
		a.traces = append(a.traces, int(number))
	}
	return a
}

// count returns a metric's value. The outcome is empty for one that has none.
func (r *rig) count(name, outcome string) int {
	found, err := r.metrics.GetMetric("otelcol_exporter_keep_server_" + name)
	if err != nil {
		return 0 // It has not been recorded.
	}
	for _, point := range found.Data.(metricdata.Sum[int64]).DataPoints {
		if label, _ := point.Attributes.Value(attribute.Key("outcome")); label.AsString() == outcome {
			return int(point.Value)
		}
	}
	return 0
}
