package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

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
	// noNewKeys makes the disk so full that not even a deletion gives room for another key.
	noNewKeys bool
	// noDeletions makes each batch fail that has a deletion.
	noDeletions bool
	logger      *zap.Logger
}

const queueSize = 10

var diskID = component.MustNewID("disk")

func (d *disk) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{diskID: queueStorage{d, cmp.Or(d.logger, zap.NewNop())}}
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

func (d *disk) setNoNewKeys(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noNewKeys = full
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
			if d.noNewKeys && d.values[op.Key] == nil {
				return storage.ErrStorageFull
			}
			values[op.Key] = op.Value
		case storage.Delete:
			if d.noDeletions {
				return storage.ErrStorageFull
			}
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
func runQueue(t *testing.T, d *disk, up bool, offer ...string) []string {
	return useQueue(t, d, up, func(e exporter.Traces) error { return offerSpans(t, e, offer) })
}

// useQueue is runQueue for any use of the exporter.
func useQueue(t *testing.T, d *disk, up bool, use func(exporter.Traces) error) (got []string) {
	var mu sync.Mutex
	send := func(_ context.Context, td ptrace.Traces) error {
		if !up {
			return errors.New("the backend is down")
		}
		if td.SpanCount() == 0 {
			t.Error("the backend gets an empty request")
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
	queue.Sizer, queue.QueueSize = exporterhelper.RequestSizerTypeItems, queueSize
	queue.Batch = configoptional.None[exporterhelper.BatchConfig]()
	settings := exportertest.NewNopSettings(exportertest.NopType)
	e, err := exporterhelper.NewTraces(t.Context(), settings, &struct{}{}, send,
		withQueueOnDisk(queue),
		exporterhelper.WithRetry(configretry.NewDefaultBackOffConfig()))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(e.Start(t.Context(), d), use(wakingExporter{e}), stopSoon(t, e)); err != nil {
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
		synctest.Wait() // So the next write notes that this request is being sent.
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

func TestAStartOnAFullDiskLosesNothingOfTheQueue(t *testing.T) {
	for name, staysFull := range map[string]bool{"the disk stays full": true, "the disk gets room": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &disk{values: map[string][]byte{}}
				runQueue(t, d, false, queued...)
				d.setNoNewKeys(true)
				runQueue(t, d, false)
				d.setNoNewKeys(staysFull)
				if got := runQueue(t, d, true); !slices.Equal(got, queued) {
					t.Errorf("the backend gets %q, want %q", got, queued)
				}
				if got := runQueue(t, d, true); len(got) > 0 {
					t.Errorf("the next start repeats %q", got)
				}
			})
		})
	}
}

func TestTheQueueTakesSpansAgainOnceAFullDiskHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{values: map[string][]byte{}}
		got := useQueue(t, d, true, func(e exporter.Traces) error {
			d.setNoNewKeys(true)
			for range 2 * queueSize {
				synctest.Wait()
				if offerSpans(t, e, []string{"refused"}) == nil {
					t.Error("a span that is not stored is acknowledged")
				}
			}
			d.setNoNewKeys(false)
			synctest.Wait()
			return offerSpans(t, e, queued)
		})
		if !slices.Equal(got, queued) {
			t.Errorf("the backend gets %q, want %q", got, queued)
		}
	})
}

func TestASecondCollectorOnOneFolderIsToldTheCause(t *testing.T) {
	factory := fileStorageFactory()
	config := factory.CreateDefaultConfig().(*filestorage.Config)
	config.Directory, config.Timeout = t.TempDir(), time.Millisecond
	settings := extension.Settings{
		ID: component.NewID(factory.Type()), TelemetrySettings: component.TelemetrySettings{Logger: zap.NewNop()},
	}
	open := func() (storage.Client, error) {
		e, err := factory.Create(t.Context(), settings, config)
		if err != nil {
			t.Fatal(err)
		}
		return e.(storage.Extension).GetClient(t.Context(), component.KindExporter, diskID, "traces")
	}
	first, err := open()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "another Collector on that folder") {
		t.Errorf("the second gets %v", err)
	}
	if err := first.Close(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestTheRequestsThatAreSentTogetherLeaveTheDiskInOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{values: map[string][]byte{}}
		runQueue(t, d, false, queued...)
		d.history = nil
		runQueue(t, d, true)
		var left []int
		for _, values := range d.history {
			left = append(left, len(values)-1)
		}
		if left = slices.Compact(left); !slices.Equal(left, []int{len(queued), 0}) {
			t.Errorf("the disk had %v requests, one number after the other", left)
		}
	})
}

func TestARemovalThatFailsIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		d := &disk{values: map[string][]byte{}, logger: zap.New(core)}
		useQueue(t, d, true, func(e exporter.Traces) error {
			err := offerSpans(t, e, []string{"a"})
			d.mu.Lock()
			defer d.mu.Unlock()
			d.noDeletions = true
			return err
		})
		if logs.FilterMessageSnippet("a restart may send them again").Len() == 0 {
			t.Errorf("the log has %v", logs.All())
		}
	})
}
