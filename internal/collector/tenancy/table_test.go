package tenancy_test

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
)

const shutdownTimeout = 10 * time.Second

// A worker holds a count. When it is woken, it retires if that count is zero.
type worker struct {
	*tenancy.Tenant
	rig  *rig
	held atomic.Int64
}

func (w *worker) Run() {
	for {
		select {
		case <-w.Woken():
			if w.Retire(func() bool { return w.held.Load() == 0 }) {
				return
			}
		case <-w.Stopping():
			w.rig.atStop(w)
			return
		}
	}
}

// A rig is a table whose tenants differ in "org" and "team".
type rig struct {
	*testing.T
	*tenancy.Table[*worker]
	outlet *relay.Outlet
	// atStop is what a worker does at shutdown. By default it adds what it holds to flushed.
	atStop  func(*worker)
	flushed atomic.Int64
}

type metadataKey struct{}

func withRig(t *testing.T, limit int, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.atStop = func(w *worker) { r.flushed.Add(w.held.Load()) }
		r.outlet = relay.NewOutlet(func(context.Context, ptrace.Traces) error { return nil }, noop.Int64Counter{})
		r.Table = tenancy.NewTable(tenancy.Options{
			Processor:        "sorter",
			Unit:             "parcels",
			MetadataKeys:     []string{"org", "team"},
			CardinalityLimit: limit,
			ShutdownTimeout:  shutdownTimeout,
			Outlet:           r.outlet,
			WithMetadata: func(ctx context.Context, values map[string][]string) context.Context {
				return context.WithValue(ctx, metadataKey{}, values)
			},
		}, func(tenant *tenancy.Tenant) *worker { return &worker{Tenant: tenant, rig: r} })
		defer func() { r.wantError(r.Shutdown(t.Context()), "") }()
		test(r)
	})
}

type metadata map[string][]string

func (m metadata) get(key string) []string { return m[key] }

func org(name string) metadata { return metadata{"org": {name}} }

func (r *rig) enter(m metadata) *worker {
	r.Helper()
	w, err := r.Enter(m.get)
	if err != nil {
		r.Fatal(err)
	}
	return w
}

// visit enters a tenant and leaves it again.
func (r *rig) visit(m metadata) *worker {
	r.Helper()
	w := r.enter(m)
	w.Leave()
	return w
}

// wantError takes an empty text for no error.
func (r *rig) wantError(err error, want string) {
	r.Helper()
	var got string
	if err != nil {
		got = err.Error()
	}
	if got != want {
		r.Errorf("the error is %q, want %q", got, want)
	}
}

// wantAfterWake wakes a worker, and checks how many tenants there are then.
func (r *rig) wantAfterWake(w *worker, want int) {
	r.Helper()
	w.Wake()
	synctest.Wait()
	if r.Len() != want || len(r.Workers()) != want {
		r.Errorf("there are %d tenants and %d workers, want %d", r.Len(), len(r.Workers()), want)
	}
}

func TestRequestsShareATenantOnlyIfTheyAgreeInTheKeys(t *testing.T) {
	distinct := []metadata{
		{},
		{"org": {""}},
		{"org": {"a"}},
		{"team": {"a"}},
		{"org": {"a", "b"}},
		{"org": {"a b"}},
		{"org": {`a" "b`}},
		{"org": {"a"}, "team": {"b"}},
	}
	withRig(t, len(distinct), func(r *rig) {
		names := map[string]bool{}
		for _, m := range distinct {
			first := r.visit(m)
			names[first.Name()] = true
			m["authorization"] = []string{"secret"}
			if r.visit(m) != first {
				r.Errorf("%q has a new tenant for a key that does not count", m)
			}
		}
		if len(names) != len(distinct) {
			r.Errorf("%d tenants have only the names %v", len(distinct), names)
		}
	})
}

func TestSendsCarryOnlyTheMetadataOfTheKeys(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		w := r.visit(metadata{"org": {"a", "b"}, "authorization": {"secret"}})
		got := w.Context().Value(metadataKey{})
		if want := map[string][]string{"org": {"a", "b"}}; !reflect.DeepEqual(got, want) {
			r.Errorf("the context carries %v, want %v", got, want)
		}
	})
}

func TestATenantPastTheLimitGetsInOnceAnotherRetires(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		a := r.visit(org("a"))
		_, err := r.Enter(org("b").get)
		r.wantError(err, "sorter is at metadata_cardinality_limit")
		r.visit(org("a"))
		r.wantAfterWake(a, 0)
		r.visit(org("b"))
	})
}

func TestATenantRetiresOnlyWhenIdleAndWithoutRequests(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		w := r.enter(org("a"))
		r.wantAfterWake(w, 1)
		w.held.Add(1)
		w.Leave()
		r.wantAfterWake(w, 1)
		w.held.Add(-1)
		r.wantAfterWake(w, 0)
		if next := r.visit(org("a")); next == w || next.Name() != w.Name() {
			r.Errorf("%s came back as %s; want a new worker of the same name", w.Name(), next.Name())
		}
	})
}

func TestEnterExistingStartsNoTenantAndKeepsOneFromRetiring(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		if _, ok := r.EnterExisting(org("a").get); ok || r.Len() != 0 {
			r.Fatal("a tenant was started")
		}
		want := r.visit(org("a"))
		got, ok := r.EnterExisting(org("a").get)
		if !ok || got != want {
			r.Fatal("the tenant was not found")
		}
		r.wantAfterWake(got, 1)
		got.Leave()
	})
}

func TestShutdownRefusesNewRequestsAndFlushesWhatThoseUnderWayAdd(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		w := r.enter(org("a"))
		done := make(chan error)
		go func() { done <- r.Shutdown(r.Context()) }()
		synctest.Wait()

		_, err := r.Enter(org("a").get)
		r.wantError(err, "sorter is shutting down")
		if _, ok := r.EnterExisting(org("a").get); ok || !r.Closed() {
			r.Error("the table is still open")
		}
		w.held.Add(3)
		w.Leave()
		r.wantError(<-done, "")
		if r.flushed.Load() != 3 {
			r.Errorf("%d were flushed, want 3", r.flushed.Load())
		}
		if err := r.outlet.ConsumeTraces(r.Context(), ptrace.NewTraces()); !errors.Is(err, relay.ErrClosed) {
			r.Errorf("a send after shutdown got %v", err)
		}
	})
}

func TestShutdownEndsSendsAtItsTimeoutAndReportsTheLossOnce(t *testing.T) {
	withRig(t, 2, func(r *rig) {
		r.atStop = func(w *worker) {
			<-w.Context().Done()
			w.AddLostAtShutdown(w.held.Load())
		}
		r.visit(org("a")).held.Add(2)
		r.visit(org("b")).held.Add(5)
		start := time.Now()
		r.wantError(r.Shutdown(r.Context()), "sorter lost 7 parcels, which the next consumer did not take at shutdown")
		if took := time.Since(start); took != shutdownTimeout {
			r.Errorf("shutdown took %v, want %v", took, shutdownTimeout)
		}
		r.wantError(r.Shutdown(r.Context()), "")
	})
}

func TestNoRequestEntersATenantThatHasRetired(t *testing.T) {
	const senders, rounds = 4, 500
	withRig(t, 1, func(r *rig) {
		var running sync.WaitGroup
		for range senders {
			running.Go(func() {
				for range rounds {
					w, err := r.Enter(org("a").get)
					if err != nil {
						r.Error(err)
						return
					}
					w.Wake()
					time.Sleep(time.Millisecond)
					if all := r.Workers(); len(all) != 1 || all[0] != w {
						r.Error("a tenant retired under a request")
					}
					w.Leave()
					w.Wake()
					time.Sleep(time.Millisecond)
				}
			})
		}
		running.Wait()
	})
}
