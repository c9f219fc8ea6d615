package main

import (
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// A real service uses otelhttp.NewHandler and otelhttp.NewTransport, unchanged, in place of this file. The example
// does without them because it is part of spanmark's module: whoever imports spanmark would inherit their version.

// A tracingHandler serves each request in a server span, which continues the caller's trace.
type tracingHandler struct {
	tracer trace.Tracer
	next   http.Handler
}

func (h tracingHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	route := strings.TrimPrefix(r.Pattern, r.Method+" ")
	ctx, span := h.tracer.Start(ctx, r.Pattern, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		semconv.HTTPRequestMethodKey.String(r.Method),
		semconv.HTTPRoute(route),
		semconv.URLPath(r.URL.Path),
	))
	defer span.End()

	response := &statusWriter{ResponseWriter: w, status: http.StatusOK}
	h.next.ServeHTTP(response, r.WithContext(ctx))
	span.SetAttributes(semconv.HTTPResponseStatusCode(response.status))
	if response.status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, "")
	}
}

// A statusWriter remembers the status that a handler answers with.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// A tracingTransport makes each request in a client span, and passes the trace on to the server.
type tracingTransport struct {
	tracer trace.Tracer
}

func (t tracingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, span := t.tracer.Start(r.Context(), r.Method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		semconv.HTTPRequestMethodKey.String(r.Method),
		semconv.URLFull(r.URL.String()),
	))
	defer span.End()

	r = r.Clone(ctx) // A transport may not change its caller's request.
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(r.Header))
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		return nil, err
	}
	span.SetAttributes(semconv.HTTPResponseStatusCode(response.StatusCode))
	if response.StatusCode >= http.StatusBadRequest {
		span.SetStatus(codes.Error, "")
	}
	return response, nil
}
