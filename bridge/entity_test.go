package bridge_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

type checkoutFields struct {
	Pool bridge.Entity `marker:"pool"`
}

var checkout = bridge.Define[checkoutFields]("checkout", marker.Database)

func TestEntitiesStayApartAndOutliveTheirRelease(t *testing.T) {
	tenant := bridge.NewEntity("tenant", "acme")
	defer tenant.Release()
	eachWayOut(t, func(ctx context.Context, _ func()) {
		for name, e := range map[string]bridge.Entity{
			"tenant":  tenant,
			"first":   tenant.NewChild("pool", "main"),
			"second":  tenant.NewChild("pool", "main"),
			"unnamed": bridge.NewEntity("pool", ""),
			"none":    {},
		} {
			checkout.Begin(ctx, checkoutFields{e}, bridge.Named(name)).End()
			if e != tenant {
				e.Release()
				e.Release()
			}
		}
	}, func(t *testing.T, spans []spantest.Span) {
		ids := map[string]bool{}
		tenantID := one(t, spans, "tenant").Attr("pool.id")
		for name, want := range map[string]string{
			"tenant":  "tenant/acme/",
			"first":   "pool/main/" + tenantID,
			"second":  "pool/main/" + tenantID,
			"unnamed": "pool//",
			"none":    "//",
		} {
			s := one(t, spans, name)
			equal(t, name, s.Attr("pool.type")+"/"+s.Attr("pool.name")+"/"+s.Attr("pool.parent.id"), want)
			ids[s.Attr("pool.id")] = true
		}
		equal(t, "distinct ids", len(ids), 5)
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// staysFlat fails if ten more runs of churn keep memory that the first did not.
func staysFlat(t *testing.T, churn func()) {
	t.Helper()
	churn()
	before := liveHeap()
	for range 10 {
		churn()
	}
	if grown := liveHeap() - before; grown > 512<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestReleasedEntitiesAndRunTimeNamesTakeNoMemory(t *testing.T) {
	rec := newRecorder(t)
	n := 0
	staysFlat(t, func() {
		for range 2000 {
			n++
			name := fmt.Sprint("a name that is made at run time, number ", n)
			e := bridge.NewEntity("tenant", name)
			track := bridge.OnTrack("track " + name)
			checkout.Begin(t.Context(), checkoutFields{e}, bridge.Named(name), track, bridge.Window(name)).End()
			e.Release()
		}
	})
	last := fmt.Sprint("a name that is made at run time, number ", n)
	equal(t, "the last entity", one(t, snapshot(t, rec), last).Attr("pool.name"), last)
}

func TestEntitiesCrowdOutNoHungSpan(t *testing.T) {
	rec := newRecorder(t)
	for i := range 400 {
		defer bridge.NewEntity("tenant", fmt.Sprint(i)).Release()
	}
	tracer := rec.TracerProvider().Tracer("test")
	ctx, _ := tracer.Start(t.Context(), "hung")
	for range 1000 {
		tracer.Start(t.Context(), "burst")
	}
	last := bridge.NewEntity("tenant", "last")
	defer last.Release()
	checkout.Begin(ctx, checkoutFields{last}).End()
	spans := snapshot(t, rec)
	one(t, spans, "hung")
	equal(t, "an entity without a cell", one(t, spans, "checkout").Attr("pool.name"), "last")
}
