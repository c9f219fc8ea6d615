package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/marker"
)

type queryFields struct {
	Text string        `marker:"db.query.text,label"`
	Rows int           `marker:"db.response.returned_rows"`
	Pool bridge.Entity `marker:"db.pool"`
}

type lookupFields struct {
	Key string `marker:"cache.key,label"`
	Hit bool   `marker:"cache.hit"`
}

type chargeFields struct {
	Cents int `marker:"charge.cents,label"`
}

var (
	query  = bridge.Define[queryFields]("query", marker.Database)
	lookup = bridge.Define[lookupFields]("cache lookup", marker.Cache)
	charge = bridge.Define[chargeFields]("charge card", marker.NewCategory("Payments"))

	stockPool = bridge.NewEntity("connection pool", "stock")
)

// A shop is a frontend that asks an inventory and then a payments service.
type shop struct {
	frontend, inventory, payments *service
	services                      []*service
}

func openShop(options func() []bridge.Option) (*shop, error) {
	s := new(shop)
	var errs [3]error
	s.frontend, errs[0] = startService("frontend", "POST /checkout/{order}", s.checkout, options())
	s.inventory, errs[1] = startService("inventory", "GET /stock/{order}", stock, options())
	s.payments, errs[2] = startService("payments", "POST /charge/{order}", pay, options())
	s.services = []*service{s.frontend, s.inventory, s.payments}
	return s, errors.Join(errs[:]...)
}

// close flushes all services before it shuts any down, as they share an exporter.
func (s *shop) close(ctx context.Context) (err error) {
	for _, service := range s.services {
		service.server.Close()
		err = errors.Join(err, service.recorder.ForceFlush(ctx))
	}
	for _, service := range s.services {
		err = errors.Join(err, service.recorder.Shutdown(ctx))
	}
	return err
}

func (s *shop) buy(ctx context.Context, order int) error {
	_, err := call(ctx, http.DefaultClient, http.MethodPost, fmt.Sprint(s.frontend.server.URL, "/checkout/", order))
	return err
}

func (s *shop) checkout(w http.ResponseWriter, r *http.Request) {
	ctx, order := r.Context(), r.PathValue("order")
	status, err := call(ctx, s.frontend.client, http.MethodGet, s.inventory.server.URL+"/stock/"+order)
	if err == nil && status == http.StatusOK {
		status, err = call(ctx, s.frontend.client, http.MethodPost, s.payments.server.URL+"/charge/"+order)
	}
	if err != nil || status != http.StatusOK {
		http.Error(w, "the checkout failed", http.StatusBadGateway)
		return
	}
	defer bridge.Begin(ctx, "render receipt").End()
	time.Sleep(time.Millisecond)
}

func stock(_ http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	order, _ := strconv.Atoi(r.PathValue("order"))
	lookup.Instant(ctx, lookupFields{Key: "stock:" + r.PathValue("order")})

	q := query.Begin(ctx, queryFields{Text: "SELECT count FROM stock WHERE item = ?", Pool: stockPool})
	waiting := bridge.Begin(ctx, "wait for connection", bridge.In(marker.Lock))
	if time.Sleep(200 * time.Microsecond); order%4 == 3 {
		time.Sleep(25 * time.Millisecond) // The slow request to look for.
	}
	waiting.End()
	time.Sleep(2 * time.Millisecond)
	q.EndWith(queryFields{Rows: 3})
}

func pay(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	order, _ := strconv.Atoi(r.PathValue("order"))

	// A start and its end may come from different goroutines, if they share a key.
	charge.Mark(ctx, chargeFields{Cents: 1250 * order}, bridge.AsStart(), bridge.Key(r.PathValue("order")))
	settled := make(chan struct{})
	time.AfterFunc(4*time.Millisecond, func() {
		charge.Mark(ctx, chargeFields{}, bridge.AsEnd(), bridge.Key(r.PathValue("order")))
		close(settled)
	})
	<-settled

	if order%6 == 0 {
		bridge.Log.Instant(ctx, bridge.LogLine{Level: "error", Message: "the card network is down"})
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	}
}
