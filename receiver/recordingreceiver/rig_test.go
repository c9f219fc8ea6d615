package recordingreceiver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/metadatatest"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

// A rig is a receiver with a folder, a storage and a pipeline, all of which
// outlast a restart. Tests run it in a synctest bubble, where sleeping takes
// no time.
type rig struct {
	t         *testing.T
	dir       string
	cfg       *Config
	storage   *memoryStorage
	receiver  receiver.Traces
	telemetry *componenttest.Telemetry
	logs      *observer.ObservedLogs

	mu       sync.Mutex
	accepted []ptrace.Traces
	statuses []componentstatus.Status
	fault    error
	// refuse, if set, decides on each batch. It is told how many were accepted.
	refuse func(accepted int) error
	// answer, if set, takes the place of confirm for a batch that is not refused.
	answer func(context.Context, ptrace.Traces) error
	// exporters is how many the receiver has to hear from.
	exporters int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), cfg: defaultConfig().(*Config), exporters: 1}
	r.storage = &memoryStorage{values: map[string][]byte{}}
	r.cfg.Directories, r.cfg.Storage = []string{r.dir}, &storageID
	t.Cleanup(r.stop)
	return r
}

func (r *rig) start() {
	r.t.Helper()
	next, err := consumer.NewTraces(r.consume)
	require.NoError(r.t, err)
	r.telemetry = componenttest.NewTelemetry()
	set := metadatatest.NewSettings(r.telemetry)
	core, logs := observer.New(zap.InfoLevel)
	set.ID, set.Logger, r.logs = component.NewID(typ), zap.New(core), logs
	r.receiver, err = NewFactory().CreateTraces(r.t.Context(), set, r.cfg, next)
	require.NoError(r.t, err)
	require.NoError(r.t, r.receiver.Start(r.t.Context(), r))
	synctest.Wait()
}

func (r *rig) stop() {
	if r.receiver != nil {
		assert.NoError(r.t, r.receiver.Shutdown(context.WithoutCancel(r.t.Context())))
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// GetExtensions makes the rig the receiver's host.
func (r *rig) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{
		storageID:                               r.storage,
		component.MustNewID("delivery_receipt"): fixedIssuer{exporters: r.exporters},
	}
}

type fixedIssuer struct {
	component.Component
	exporters int
}

func (i fixedIssuer) CountExporters(component.ID) int { return i.exporters }

// confirm has one more exporter note that its backend has the spans.
func confirm(ctx context.Context, td ptrace.Traces) error {
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	receipt.FromContext(ctx).NoteTaken(receipt.NewExporter(), request)
	return err
}

func (r *rig) setAnswer(answer func(context.Context, ptrace.Traces) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// health returns the error in the receiver's status.
func (r *rig) health() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

// Report takes the receiver's status.
func (r *rig) Report(e *componentstatus.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses = append(r.statuses, e.Status())
	r.fault = e.Err()
}

func (r *rig) consume(ctx context.Context, td ptrace.Traces) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	mine := ptrace.NewTraces()
	td.MoveTo(mine) // as a pipeline may, even if it then fails
	if r.refuse != nil {
		if err := r.refuse(len(r.accepted)); err != nil {
			return err
		}
	}
	answer := confirm
	if r.answer != nil {
		answer = r.answer
	}
	if err := answer(ctx, mine); err != nil {
		return err
	}
	r.accepted = append(r.accepted, mine)
	return nil
}

func (r *rig) setRefuse(refuse func(accepted int) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settled lets enough time pass for any file to be sent, and returns all the
// spans accepted so far.
func (r *rig) settled() []spantest.Span {
	pass(time.Minute)
	r.mu.Lock()
	defer r.mu.Unlock()
	return spantest.Spans(r.accepted...)
}

// expect checks the names of the spans that [rig.settled] returns.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.settled() {
		got = append(got, s.Name())
	}
	assert.Equal(r.t, want, got)
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, filepath.FromSlash(name)) }

// write adds text to the end of a file, which it creates if need be.
func (r *rig) write(name, text string) {
	r.t.Helper()
	require.NoError(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o750))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(r.t, err)
	_, err = f.WriteString(text)
	require.NoError(r.t, err)
	require.NoError(r.t, f.Close())
}

// lines returns OTLP JSON with one request, of one span, for each name.
func lines(names ...string) (text string) {
	for _, name := range names {
		text += line(name, "")
	}
	return text
}

func line(name, attributes string) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016x","name":%q,`+
		`"startTimeUnixNano":"1000","endTimeUnixNano":"9000","attributes":[%s]}]}]}]}`+"\n", 1, name, name, attributes)
}

// metric returns one of the receiver's metrics, over the series that have the
// label's value or else over all.
func (r *rig) metric(name string, value ...string) (sum int64) {
	m, err := r.telemetry.GetMetric("otelcol_receiver_recording_" + name)
	if err != nil {
		return 0
	}
	var points []metricdata.DataPoint[int64]
	switch data := m.Data.(type) {
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	}
	for _, point := range points {
		for _, label := range point.Attributes.ToSlice() {
			if value == nil || label.Value.AsString() == value[0] {
				sum += point.Value
				break
			}
		}
	}
	return sum
}

// warnings returns each warning and error that was logged, with its fields.
func (r *rig) warnings() (all []string) {
	for _, entry := range r.logs.All() {
		if entry.Level >= zap.WarnLevel {
			all = append(all, fmt.Sprint(entry.Message, entry.ContextMap()))
		}
	}
	return all
}

var storageID = component.MustNewID("memory_storage")

// memoryStorage is a storage extension, and its own client.
type memoryStorage struct {
	component.StartFunc
	component.ShutdownFunc
	storage.Client
	values map[string][]byte
	isFull atomic.Bool
}

func (m *memoryStorage) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return m, nil
}

func (m *memoryStorage) Get(_ context.Context, key string) ([]byte, error) { return m.values[key], nil }

func (m *memoryStorage) Set(_ context.Context, key string, value []byte) error {
	if m.isFull.Load() {
		return storage.ErrStorageFull
	}
	m.values[key] = value
	return nil
}

func (m *memoryStorage) Delete(_ context.Context, key string) error {
	delete(m.values, key)
	return nil
}

func (m *memoryStorage) Walk(_ context.Context, visit storage.WalkFunc) error {
	for key, value := range m.values {
		operations, err := visit(key, value)
		if err != nil {
			return err
		}
		for _, op := range operations {
			if op.Type == storage.Delete {
				delete(m.values, op.Key)
			}
		}
	}
	return nil
}

func (*memoryStorage) Close(context.Context) error { return nil }
