package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A disk is a storage extension, its one client, and the host that has it.
type disk struct {
	component.StartFunc
	component.ShutdownFunc

	mu     sync.Mutex
	values map[string][]byte
	// history has the values after each batch, which is what a kill could leave.
	history []map[string][]byte
	// maxKeys, if it is set, makes the disk full. It then also fails a read that comes with a write.
	maxKeys int
}

var diskID = component.MustNewID("disk")

func (d *disk) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{diskID: queueStorage{d}}
}

func (d *disk) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return d, nil
}

func (d *disk) Get(ctx context.Context, key string) ([]byte, error) {
	op := storage.GetOperation(key)
	err := d.Batch(ctx, op)
	return op.Value, err
}

func (d *disk) Set(ctx context.Context, key string, value []byte) error {
	return d.Batch(ctx, storage.SetOperation(key, value))
}

func (d *disk) Delete(ctx context.Context, key string) error {
	return d.Batch(ctx, storage.DeleteOperation(key))
}

func (*disk) Close(context.Context) error { return nil }

func (d *disk) Batch(_ context.Context, ops ...*storage.Operation) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	values := maps.Clone(d.values)
	for _, op := range ops {
		switch op.Type {
		case storage.Get:
			op.Value = values[op.Key]
		case storage.Set:
			values[op.Key] = op.Value
		case storage.Delete:
			delete(values, op.Key)
		}
	}
	readsAndWrites := len(ofType(ops, storage.Get)) > 0 && len(ofType(ops, storage.Set)) > 0
	if d.maxKeys > 0 && (len(values) > d.maxKeys || readsAndWrites) {
		return storage.ErrStorageFull
	}
	d.values = values
	d.history = append(d.history, values)
	return nil
}

// runQueue runs the standard queue on a disk, offers it spans of the given names, and
// returns the names that reach a backend that is up or down, without repeats.
func runQueue(t *testing.T, d *disk, up bool, offer ...string) (got []string) {
	var mu sync.Mutex
	send := func(_ context.Context, td ptrace.Traces) error {
		if !up {
			return errors.New("the backend is down")
		}
		mu.Lock()
		defer mu.Unlock()
		for _, s := range spantest.Spans(td) {
			got = append(got, s.Name())
		}
		return nil
	}
	queue := exporterhelper.NewDefaultQueueConfig()
	queue.StorageID, queue.NumConsumers = &diskID, 2
	queue.Batch = configoptional.None[exporterhelper.BatchConfig]()
	settings := exportertest.NewNopSettings(exportertest.NopType)
	e, err := exporterhelper.NewTraces(t.Context(), settings, &struct{}{}, send,
		exporterhelper.WithQueue(configoptional.Some(queue)),
		exporterhelper.WithRetry(configretry.NewDefaultBackOffConfig()))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(e.Start(t.Context(), d), offerSpans(t, e, offer), stopSoon(t, e)); err != nil {
		t.Fatal(err)
	}
	slices.Sort(got)
	return slices.Compact(got)
}

func offerSpans(t *testing.T, e exporter.Traces, names []string) (err error) {
	for _, name := range names {
		td := ptrace.NewTraces()
		td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty().SetName(name)
		err = errors.Join(err, e.ConsumeTraces(t.Context(), td))
	}
	return err
}

func stopSoon(t *testing.T, e exporter.Traces) error {
	time.Sleep(time.Second)
	return e.Shutdown(t.Context())
}

var queued = []string{"a", "b", "c", "d"}

func TestAKillAtAnyMomentOfAStartLosesNothingOfTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{values: map[string][]byte{}}
		runQueue(t, d, false, queued...)
		d.history = nil
		runQueue(t, d, false)
		for moment, values := range d.history {
			if got := runQueue(t, &disk{values: values}, true); !slices.Equal(got, queued) {
				t.Errorf("after a kill at batch %d, the backend gets %q, want %q", moment, got, queued)
			}
		}
		if runQueue(t, d, true); len(d.values) != 1 {
			t.Errorf("the empty queue has the keys %q, want only its state", slices.Collect(maps.Keys(d.values)))
		}
	})
}

func TestAQueueOnAFullDiskIsStillSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{values: map[string][]byte{}}
		runQueue(t, d, false, queued...)
		d.maxKeys = len(d.values)
		if got := runQueue(t, d, true); !slices.Equal(got, queued) {
			t.Errorf("the backend gets %q, want %q", got, queued)
		}
	})
}
