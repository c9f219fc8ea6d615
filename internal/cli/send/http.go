package send

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

func (c *client) overHTTP(retry otlptracehttp.RetryConfig, config *tls.Config) otlptrace.Client {
	// Given an HTTP client, the official one leaves TLS and the timeout to it.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	options := []otlptracehttp.Option{
		otlptracehttp.WithEndpointURL(c.opt.URL.String()),
		otlptracehttp.WithTLSClientConfig(nil), // It would refuse an http URL for a certificate in the environment.
		otlptracehttp.WithRetry(retry),
		otlptracehttp.WithMaxRequestSize(0), // Options.RequestBytes bounds it.
		otlptracehttp.WithHTTPClient(&http.Client{Transport: watchedTransport{transport, c}, Timeout: c.opt.timeout}),
	}
	if c.opt.Protocol == HTTPJSON {
		return otlptracehttp.NewClient(append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))...)
	}
	return otlphttp.NewClient(options...)
}

type watchedTransport struct {
	http.RoundTripper
	client *client
}

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil {
		t.client.note(attempt{failure: err})
		return nil, err
	}
	a := httpAttempt(resp)
	t.client.note(a)
	if a.failure != nil && resp.StatusCode < http.StatusBadRequest {
		_ = resp.Body.Close() // The client would take it for success, or follow it.
		return nil, a.failure
	}
	return resp, nil
}

func httpAttempt(resp *http.Response) attempt {
	a := attempt{answered: true}
	if resp.StatusCode < http.StatusBadRequest {
		a.failure = upload.FalseSuccess(resp)
		return a
	}
	a.failure = errors.New(strings.TrimSuffix(resp.Status+": "+reason(resp), ": "))
	switch resp.StatusCode {
	case http.StatusRequestEntityTooLarge:
		a.failure = fmt.Errorf("%w; %w", a.failure, errTooLarge)
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		a.busy, a.wait = true, retryAfter(resp.Header.Get("Retry-After"))
	}
	return a
}

// reason consumes the body of a failure, which OTLP makes a Status message.
func reason(resp *http.Response) string {
	const maxBody = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxBody)) // The status says enough without it.
	var s status.Status
	switch mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); mediaType {
	case "text/html":
		return ""
	case "application/x-protobuf":
		_ = proto.Unmarshal(body, &s)
	case "application/json":
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, &s)
	}
	return fmt.Sprintf("%.500s", cmp.Or(s.GetMessage(), string(bytes.TrimSpace(body))))
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date).Round(time.Second)
	}
	wait, _ := time.ParseDuration(header + "s")
	return wait
}
