package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

type service struct {
	name    string
	steps   int
	callees []string
	client  *http.Client
	tracer  trace.Tracer
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	ctx, span := s.tracer.Start(ctx, "serve", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("http.request.method", r.Method),
		attribute.String("url.path", r.URL.Path),
		attribute.String("client.address", r.RemoteAddr),
		attribute.String("user_agent.original", r.UserAgent()),
	))
	defer span.End()
	traceID := span.SpanContext().TraceID()

	for range s.steps {
		_, step := s.tracer.Start(ctx, "step", trace.WithAttributes(
			attribute.String("db.system.name", "postgresql"),
			attribute.String("db.query.text", "SELECT id, price FROM items WHERE id = $1"),
		))
		step.End()
	}
	for _, callee := range s.callees {
		s.call(ctx, callee+"/?"+r.URL.RawQuery)
	}

	query := r.URL.Query()
	if wait, err := time.ParseDuration(query.Get("for")); err == nil && query.Get("slow") == s.name {
		fmt.Println("waiting in trace", traceID)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	status := http.StatusOK
	if query.Get("fail") == s.name {
		status = http.StatusInternalServerError
		span.SetStatus(codes.Error, "told to fail")
	}
	span.SetAttributes(attribute.Int("http.response.status_code", status))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, traceID.String()) // It fails only if the caller has gone.
}

// call notes a failure on its own span, and the request goes on.
func (s *service) call(ctx context.Context, url string) {
	ctx, span := s.tracer.Start(ctx, "call", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("http.request.method", http.MethodGet),
		attribute.String("url.full", url),
	))
	defer span.End()
	status, err := s.get(ctx, url)
	span.SetAttributes(attribute.Int("http.response.status_code", status))
	if err != nil || status != http.StatusOK {
		span.SetStatus(codes.Error, "the call failed")
	}
}

func (s *service) get(ctx context.Context, url string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	answer, err := s.client.Do(request)
	if err != nil {
		return 0, err
	}
	_, err = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode, errors.Join(err, answer.Body.Close())
}
