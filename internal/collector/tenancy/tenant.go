package tenancy

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// A Tenant is a worker's link to its [Table].
type Tenant struct {
	table    *shared
	name     string
	metadata map[string][]string
	ctx      context.Context
	wake     chan struct{}

	// The table's mutex guards the rest.
	requests int    // Those between Enter and Leave.
	remove   func() // Takes the tenant out of the table.
}

// nameOf returns a text that is equal for the requests that agree in the
// metadata of the given keys.
func nameOf(keys []string, metadata Metadata) string {
	var name []byte
	for _, key := range keys {
		name = fmt.Appendf(name, "%q", metadata(key))
	}
	return string(name)
}

// keptMetadata returns the metadata that a tenant's batches carry.
func keptMetadata(keys []string, metadata Metadata) map[string][]string {
	kept := map[string][]string{}
	for _, key := range keys {
		if values := metadata(key); len(values) > 0 {
			kept[strings.ToLower(key)] = values
		}
	}
	return kept
}

// Name tells the tenant from all others. A tenant that retires and comes back has the same name.
func (t *Tenant) Name() string { return t.name }

// Metadata returns what the tenant's requests agree in. The caller must not change it.
func (t *Tenant) Metadata() map[string][]string { return t.metadata }

// Context is for the worker's sends. It carries the tenant's metadata and nothing
// else of its requests, and ends when shutdown has run out of time.
func (t *Tenant) Context() context.Context { return t.ctx }

// enter counts a request. The caller holds the table's mutex.
func (t *Tenant) enter() {
	t.requests++
	t.table.requests.Add(1)
}

// Leave ends a request that has entered. Until then the tenant neither retires nor stops.
func (t *Tenant) Leave() {
	t.table.mu.Lock()
	t.requests--
	t.table.mu.Unlock()
	t.table.requests.Done()
}

// Wake tells the worker that there is work before its next tick. It never blocks.
func (t *Tenant) Wake() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Woken yields one value for all the calls of [Tenant.Wake] since the last value.
func (t *Tenant) Woken() <-chan struct{} { return t.wake }

// Stopping is closed at shutdown, once no request can add to what the worker holds.
func (t *Tenant) Stopping() <-chan struct{} { return t.table.stopping }

// Retire takes the tenant out of the table if no request is under way and idle
// returns true. It reports whether it did, and the worker must then return.
//
// It calls idle with the table locked, so that no request enters meanwhile. So idle
// must neither use the table nor wait for a lock.
func (t *Tenant) Retire(idle func() bool) bool {
	t.table.mu.Lock()
	defer t.table.mu.Unlock()
	if t.requests > 0 || !idle() {
		return false
	}
	t.remove()
	return true
}

// AddLostAtShutdown adds to the loss that [Table.Shutdown] reports.
func (t *Tenant) AddLostAtShutdown(n int64) { t.table.lostAtShutdown.Add(n) }

// Tick returns how often a worker that holds things for wait looks for those that are due.
func Tick(wait time.Duration) time.Duration { return min(wait/4, time.Second) }
