package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

const (
	// slow is when a service keeps a trace, and lockWait how long a slow step takes.
	slow     = 500 * time.Millisecond
	lockWait = 700 * time.Millisecond
)

// slowIn says which service is slow for an order. The other two do nothing wrong.
var slowIn = map[int]string{700: "stock", 1500: "payments", 2300: "frontend"}

// serve runs one service until its standard input ends. The environment has its name and
// the Collector's addresses, as OTEL_SERVICE_NAME, OTEL_EXPORTER_OTLP_ENDPOINT and
// SPANMARK_KEEP_ENDPOINT.
func serve(address string, callees []string) error {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithSampler(sdktrace.TraceIDRatioBased(0.01)),
		bridge.WithFlightMode(bridge.FlightMode{Slow: slow}),
	)
	if err != nil {
		return err
	}
	s := &service{name: os.Getenv("OTEL_SERVICE_NAME"), callees: callees, tracer: rec.TracerProvider().Tracer("shop")}
	server := &http.Server{Addr: address, Handler: s, ReadHeaderTimeout: time.Minute}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = server.Close()
	}()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return rec.Shutdown(context.Background())
}

type service struct {
	name    string
	callees []string
	tracer  trace.Tracer
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order, _ := strconv.Atoi(r.FormValue("order"))
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	ctx, span := s.tracer.Start(ctx, "GET /order",
		trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attribute.Int("order", order)))
	defer span.End()

	for _, callee := range s.callees {
		callCtx, call := s.tracer.Start(ctx, "GET", trace.WithSpanKind(trace.SpanKindClient))
		err := get(callCtx, callee, order)
		call.End()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
	}

	_, query := s.tracer.Start(ctx, "update "+s.name)
	if slowIn[order] == s.name {
		query.AddEvent("waiting for a lock")
		time.Sleep(lockWait)
	}
	query.End()
}

// client keeps a connection for each of the requests that run at once.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: shoppers}}

func get(ctx context.Context, address string, order int) error {
	url := fmt.Sprintf("http://%s/?order=%d", address, order)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	answer, err := client.Do(request)
	if err != nil {
		return err
	}
	_ = answer.Body.Close() // It is empty.
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", address, answer.Status)
	}
	return nil
}
