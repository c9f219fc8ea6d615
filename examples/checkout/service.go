package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/bridge"
)

// A service stands for a process. A real one has a single recorder, and gives
// its provider to otel.SetTracerProvider.
type service struct {
	recorder *bridge.Recorder
	server   *httptest.Server
	client   *http.Client
}

func startService(name, route string, handler http.HandlerFunc, options []bridge.Option) (*service, error) {
	named := bridge.WithResource(resource.NewSchemaless(semconv.ServiceName(name)))
	recorder, err := bridge.New(append(options, named)...)
	if err != nil {
		return nil, err
	}
	tracer := recorder.TracerProvider().Tracer("github.com/spanmark/spanmark/examples/checkout")
	mux := http.NewServeMux()
	mux.Handle(route, tracingHandler{tracer, handler})
	return &service{
		recorder: recorder,
		server:   httptest.NewServer(mux),
		client:   &http.Client{Transport: tracingTransport{tracer}},
	}, nil
}

// call makes a request, and returns the response's status.
func call(ctx context.Context, client *http.Client, method, url string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer func() { _ = resp.Body.Close() }()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}
