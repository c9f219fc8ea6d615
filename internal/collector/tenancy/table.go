// Package tenancy runs a processor that holds spans: it keeps the spans of
// different tenants apart, and sees to it that all have left at shutdown.
//
// A tenant is the requests that agree in the metadata that the setting
// metadata_keys names. A [Table] starts a tenant at its first request, with a
// goroutine of its own. The processor supplies a [Worker], which holds the tenant's
// spans and sends them on. The [Tenant] is the worker's link to the table.
//
// A tenant ends in one of two ways. Its worker has nothing left and calls
// [Tenant.Retire]. Or [Table.Shutdown] refuses new requests, waits for those under
// way, closes [Tenant.Stopping], and waits for the worker to send what it holds.
//
// The root module may not require the Collector's client package, so request
// metadata comes and goes through functions.
package tenancy

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

// A Worker is a processor's state for one tenant.
type Worker interface {
	// Run is the tenant's goroutine. It returns once [Tenant.Retire] has succeeded,
	// or once [Tenant.Stopping] is closed and nothing is held.
	Run()
}

// Metadata returns a request's values for a key, as the Collector's client.Metadata.Get does.
type Metadata func(key string) []string

// Options configure a [Table].
type Options struct {
	// Processor is the processor's type, and Unit the plural of what it holds. Errors use both.
	Processor, Unit string

	// These are the settings metadata_keys, metadata_cardinality_limit and shutdown_timeout.
	MetadataKeys     []string
	CardinalityLimit int
	ShutdownTimeout  time.Duration

	// HasStorage says that the setting storage is given, and so probably for the exporter's queue too.
	HasStorage bool

	// Outlet is the way to the next consumer. The table closes it at shutdown.
	Outlet *relay.Outlet
	// WithMetadata returns a context from which the next consumer reads the given request metadata.
	WithMetadata func(context.Context, map[string][]string) context.Context
}

// A Table has the tenants of one processor. It is safe for concurrent use, and
// its methods may be called with the processor's own locks held.
type Table[W Worker] struct {
	options   Options
	newWorker func(*Tenant) W
	// These errors are not permanent, so senders retry.
	errClosed, errLimit error

	shared
	entries map[string]entry[W] // By the tenant's name. Guarded by mu.
	workers sync.WaitGroup
}

// shared is the part of a table that its tenants use too.
type shared struct {
	mu sync.Mutex
	// closed is set with mu held, so that no request enters afterwards.
	closed   atomic.Bool
	requests sync.WaitGroup
	// stopping is closed once closed is set and no request is left.
	stopping       chan struct{}
	lostAtShutdown atomic.Int64
}

type entry[W Worker] struct {
	tenant *Tenant
	worker W
}

// NewTable returns an empty table. It calls newWorker with the table locked.
func NewTable[W Worker](options Options, newWorker func(*Tenant) W) *Table[W] {
	return &Table[W]{
		options:   options,
		newWorker: newWorker,
		errClosed: fmt.Errorf("%s is shutting down", options.Processor),
		errLimit:  fmt.Errorf("%s is at metadata_cardinality_limit", options.Processor),
		shared:    shared{stopping: make(chan struct{})},
		entries:   map[string]entry[W]{},
	}
}

// Enter returns the worker of a request's tenant, and starts the tenant if it is
// new. The request must then call [Tenant.Leave]. Enter fails once shutdown has
// begun, and for a new tenant past the limit.
func (t *Table[W]) Enter(metadata Metadata) (worker W, err error) {
	name := nameOf(t.options.MetadataKeys, metadata)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Closed() {
		return worker, t.errClosed
	}
	e, found := t.entries[name]
	if !found {
		if len(t.entries) >= t.options.CardinalityLimit {
			return worker, t.errLimit
		}
		e = t.start(name, keptMetadata(t.options.MetadataKeys, metadata))
	}
	e.tenant.enter()
	return e.worker, nil
}

// Restore is [Table.Enter] for a request that an earlier run stored with its
// [Tenant.Metadata]. It was acknowledged, so no limit refuses it. Call it only before shutdown.
func (t *Table[W]) Restore(stored map[string][]string) W {
	metadata := func(key string) []string { return stored[strings.ToLower(key)] }
	name := nameOf(t.options.MetadataKeys, metadata)
	t.mu.Lock()
	defer t.mu.Unlock()
	e, found := t.entries[name]
	if !found {
		e = t.start(name, keptMetadata(t.options.MetadataKeys, metadata))
	}
	e.tenant.enter()
	return e.worker
}

// EnterExisting is [Table.Enter] for a request that is no reason to start a
// tenant. It reports false if the tenant is not there, or shutdown has begun.
func (t *Table[W]) EnterExisting(metadata Metadata) (worker W, ok bool) {
	name := nameOf(t.options.MetadataKeys, metadata)
	t.mu.Lock()
	defer t.mu.Unlock()
	e, found := t.entries[name]
	if !found || t.Closed() {
		return worker, false
	}
	e.tenant.enter()
	return e.worker, true
}

// start adds a tenant and starts its goroutine. The caller holds t.mu.
func (t *Table[W]) start(name string, metadata map[string][]string) entry[W] {
	tenant := &Tenant{
		table:    &t.shared,
		name:     name,
		metadata: metadata,
		ctx:      t.options.WithMetadata(t.options.Outlet.Context(), metadata),
		wake:     make(chan struct{}, 1),
		remove:   func() { delete(t.entries, name) },
	}
	e := entry[W]{tenant, t.newWorker(tenant)}
	t.entries[name] = e
	t.workers.Go(e.worker.Run)
	return e
}

// Len returns the number of tenants.
func (t *Table[W]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.entries)
}

// Workers returns the workers of all tenants, in no order.
func (t *Table[W]) Workers() []W {
	t.mu.Lock()
	defer t.mu.Unlock()
	workers := make([]W, 0, len(t.entries))
	for _, e := range t.entries {
		workers = append(workers, e.worker)
	}
	return workers
}

// Closed reports whether shutdown has begun.
func (t *Table[W]) Closed() bool { return t.closed.Load() }

// Shutdown waits for the workers to send what they hold, within the bounds that
// [relay.Outlet.Close] sets, and reports what they lost. A second call does nothing.
func (t *Table[W]) Shutdown(ctx context.Context) error {
	t.mu.Lock()
	wasClosed := t.closed.Swap(true)
	t.mu.Unlock()
	if wasClosed {
		return nil
	}
	return t.options.Outlet.Close(ctx, t.options.ShutdownTimeout, t.stopWorkers)
}

func (t *Table[W]) stopWorkers() error {
	began := time.Now()
	t.requests.Wait()
	close(t.stopping)
	t.workers.Wait()
	if t.options.HasStorage {
		t.options.Outlet.Linger(began)
	}
	lost := t.lostAtShutdown.Load()
	if lost == 0 {
		return nil
	}
	return fmt.Errorf("%s lost %d %s, which the next consumer did not take at shutdown",
		t.options.Processor, lost, t.options.Unit)
}
